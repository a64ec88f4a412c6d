"""Outside learners and strategies. The main ones are the examples of docs/extending.md."""

import os
import shutil
import sys
from collections import defaultdict, deque
from dataclasses import replace

import numpy as np
import pytest
import torch

from ier_core.algorithms.learner import Learner
from ier_core.algorithms.policy import ModulePolicy
from ier_core.algorithms.sac import Sac
from ier_core.callbacks.base import Callback
from ier_core.errors import Failure, InvalidInputError
from ier_core.inference import export, policy_loader, replay_loader
from ier_core.replay.sampler import ReplaySampler
from ier_core.storage import npz_io
from ier_core.storage.state_codec import decode_state, encode_state
from ier_core.storage.stateful import Stateful
from ier_core.training import session
from ier_sim import env_factory
from ier_sim.settings import EnvSettings
from support import extending_examples as examples
from support.runs import (
    DRIFT,
    SMALL,
    build_argv,
    read_csv_rows,
    read_file_contents,
    read_replay_rows,
    read_run_results,
    run_ier,
    train,
)


class MetricsRecorder(Callback):
    def on_metrics(self, step, metrics):
        self.metrics = metrics


@pytest.fixture(scope="module")
def module_directory(tmp_path_factory):
    examples.write_modules(directory := tmp_path_factory.mktemp("modules"))
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.syspath_prepend(directory)
        yield directory


@pytest.fixture(scope="module")
def recorder():
    return MetricsRecorder()


@pytest.fixture(scope="module")
def example_run(module_directory, recorder):
    overrides = SMALL | examples.SETTINGS | {"run_dir": str(module_directory / "run")}
    return session.train(overrides, env_factory.make_env(EnvSettings(DRIFT)), [recorder])


def test_examples_are_short():
    assert len(examples.STRATEGY_SOURCE.splitlines()) < 30
    assert len(examples.LEARNER_SOURCE.splitlines()) < 100


def test_example_learner_learns(module_directory, tmp_path):
    settings = {"algorithm": "mini_sac:MiniSac", "repetition": "none", "entropy_weight": 0.01}
    settings |= {"hidden_sizes": (32, 32), "batch_size": 64, "learning_rate": 0.005, "tau": 0.05}
    settings |= {"gamma": 0.5, "warmup_steps": 200, "eval_every": 200, "eval_episodes": 10}
    train(tmp_path, steps=800, checkpoint_every=0, **settings)
    returns = [float(row["return"]) for row in read_csv_rows(tmp_path, "eval.csv")]
    # 12 steps of reward 1 - distance / 2. Standing still at a random start returns about 9.7.
    assert np.mean(returns[:10]) < 10 and np.mean(returns[-10:]) > 10.7


def test_examples_repeat_and_report_their_metrics(example_run, recorder):
    assert "repeat" in {row["mode"] for row in read_csv_rows(example_run)}
    names = {"critic_loss", "actor_loss", "log_prob", "repetition/mean_return"}
    assert recorder.metrics.keys() == names


def test_examples_resume_exactly_and_leave_torch_settings_unchanged(example_run, tmp_path):
    torch.manual_seed(5)
    rng_state, thread_count = torch.get_rng_state(), torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        train(tmp_path, steps=50, **examples.SETTINGS)
        assert torch.get_num_threads() == 3 and torch.equal(torch.get_rng_state(), rng_state)
    finally:
        torch.set_num_threads(thread_count)
    for steps in (101, 200):
        train(tmp_path, steps=steps, resume=True)
    assert read_run_results(tmp_path) == read_run_results(example_run)


def test_examples_give_the_same_results_over_topics(example_run, module_directory, tmp_path):
    pytest.importorskip("rclpy")
    python_path = os.pathsep.join([str(module_directory), os.environ["PYTHONPATH"]])
    argv = build_argv(tmp_path / "run", **examples.SETTINGS)
    exit_code, output = run_ier("sim", *argv, environment={"PYTHONPATH": python_path})
    assert exit_code == 0, output
    assert read_run_results(tmp_path / "run") == read_run_results(example_run)


def test_example_policy_loads_and_exports(example_run, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    weights = policy_loader.load_policy_file(example_run, "final")["networks"]
    observations = np.random.default_rng(0).normal(size=(5, 2)).astype(np.float32)
    features = observations
    for index in (0, 2, 4):
        outputs = features @ weights[f"actor.mean.{index}.weight"].T
        outputs += weights[f"actor.mean.{index}.bias"]
        features = np.maximum(outputs, 0)
    expected = np.tanh(outputs)
    policy = policy_loader.load_policy(example_run)
    assert np.array(list(map(policy, observations))) == pytest.approx(expected, abs=1e-6)

    export.export_policy(example_run, "final", tmp_path / "policy.onnx")
    model = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    (actions,) = model.run(None, {"observation": observations})
    assert actions == pytest.approx(expected * [2, 0.5] + [0, 0.5], abs=1e-5)


def test_policy_of_an_untrusted_learner_imports_nothing(example_run, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.delitem(sys.modules, "mini_sac")
    with pytest.raises(InvalidInputError, match="algorithm:=mini_sac:MiniSac"):
        policy_loader.load_policy(example_run, "best")
    assert "mini_sac" not in sys.modules
    policy = policy_loader.load_policy(example_run, "best", {"algorithm": "mini_sac:MiniSac"})
    assert policy(np.float32([0, 0])).shape == (2,)


def test_init_from_transfers_an_outside_learners_weights(example_run, tmp_path):
    train(tmp_path, init_from=str(example_run), steps=5, seed=1, **examples.SETTINGS)
    assert read_run_results(tmp_path)[2] == read_run_results(example_run)[2]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"sil": True}, "MiniSac does not support sil:=true"),
        ({"preset": "fast"}, "normalise:=true.*preset:=fast"),
        ({"selection": "step"}, "AboveMean does not support selection:=step"),
        ({"backend": "compiled"}, "does not set supports_compilation"),
    ],
)
def test_unsupported_settings_are_rejected(module_directory, tmp_path, overrides, message):
    with pytest.raises(InvalidInputError, match=message):
        train(tmp_path / "run", **examples.SETTINGS | overrides)
    assert not (tmp_path / "run").exists()


class IncompleteLearner(Learner):
    supported_settings = ("hidden_sizes",)

    def update(self, batch):
        pass


class ConstantLearner(IncompleteLearner):
    def sample_action(self, observation):
        return [3, -0.5]

    def get_policy(self):
        return ModulePolicy(torch.nn.Identity(), self.dimensions)


@pytest.mark.parametrize(
    ("base_class", "attributes", "message"),
    [
        (object, {}, "must inherit from ier_core.algorithms.learner.Learner"),
        (IncompleteLearner, {}, "does not implement get_policy, sample_action"),
        (ConstantLearner, {"sample_action": lambda *_: [[0, 0]]}, r"shape \(2,\); got \(1, 2\)"),
        (ConstantLearner, {"get_policy": lambda _: torch.nn.Tanh()}, "must return a Policy"),
        (ConstantLearner, {"update": lambda *_: {"phase": "late"}}, "metric 'phase' must be"),
        (
            ConstantLearner,
            {"prepare": lambda self: setattr(self, "helper", object())},
            "Invalid.attributes.helper cannot be saved",
        ),
    ],
)
def test_invalid_learner_gets_an_error_that_names_the_cause(
    tmp_path, base_class, attributes, message
):
    with pytest.raises(Failure, match=message):
        train(tmp_path, algorithm=type("Invalid", (base_class,), attributes), eval_every=0)


class CyclicSampler(ReplaySampler):
    position = 0

    def sample_indices(self, rng):
        self.position += 1
        return np.array([self.position % len(self.replay)])

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.position = state["position"]


class CyclicSac(Sac):
    def create_sampler(self, replay):
        return CyclicSampler(replay, self.settings)


class AnnealedSac(Sac):
    """Changes Python numbers in its update."""

    pessimism = 1.0

    def compute_update(self, batch, noises, updates_actor):
        self.pessimism *= 0.9
        return super().compute_update(batch, noises, updates_actor)

    def combine_q_values(self, q1, q2):
        self.settings = replace(self.settings, pessimism=min(1, 10 * self.pessimism))
        return super().combine_q_values(q1, q2)


class CompiledSac(Sac):
    supports_compilation = True
    call_count = 0

    def compute_update(self, batch, noises, updates_actor):
        CompiledSac.call_count += 1
        return super().compute_update(batch, noises, updates_actor)


@pytest.fixture(scope="module")
def sac_results(tmp_path_factory):
    return read_run_results(train(tmp_path_factory.mktemp("sac"), steps=70))


@pytest.mark.parametrize("variant", [AnnealedSac, CyclicSac])
def test_sac_variant_takes_effect_and_resumes_exactly(variant, sac_results, tmp_path):
    expected = read_run_results(train(tmp_path / "complete", algorithm=variant, steps=70))
    assert expected[2]["critic_1"] != sac_results[2]["critic_1"]
    train(tmp_path / "resumed", algorithm=variant, steps=45)
    assert read_run_results(train(tmp_path / "resumed", steps=70, resume=True)) == expected


def test_sac_variant_is_compiled_if_it_opts_in(sac_results, tmp_path):
    assert read_run_results(train(tmp_path, algorithm=CompiledSac, steps=70)) == sac_results
    assert CompiledSac.call_count < 5


def test_actions_are_clipped(tmp_path):
    train(tmp_path, algorithm=ConstantLearner, repetition="none", steps=40, warmup_steps=0)
    assert (read_replay_rows(tmp_path, 9)[:, 2:4] == [1, -0.5]).all()


class ManyAttributes(Stateful):
    def __init__(self):
        self.networks = [torch.nn.Linear(2, 1), torch.nn.BatchNorm1d(1)]
        self.log_alpha = torch.zeros(1, requires_grad=True)
        self.optimizer = torch.optim.AdamW([self.log_alpha, *self.networks[0].parameters()])
        self.scheduler = torch.optim.lr_scheduler.MultiStepLR(self.optimizer, [2, 4])
        self.generators = {"torch": torch.Generator(), 1: np.random.default_rng()}
        self.losses, self.counts = deque(maxlen=2), defaultdict(int)
        self.activation = torch.tanh

    def train_step(self):
        inputs = torch.randn(4, 2, generator=self.generators["torch"]) + self.generators[1].random()
        outputs = self.activation(self.networks[1](self.networks[0](inputs)))
        loss = (outputs - self.log_alpha - 1).square().mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.scheduler.step()
        self.losses.append(np.float32(loss.item()))
        self.counts[len(self.counts)] += 1
        self.last = {"array": loss.detach().bfloat16(), "seen": set(self.counts)}


def test_attributes_of_every_supported_type_are_restored(tmp_path):
    original, restored = ManyAttributes(), ManyAttributes()
    for _ in range(3):
        original.train_step()
    snapshot = encode_state(original.state_dict(), "original")
    expected_last = original.last
    for _ in range(3):
        original.train_step()
    npz_io.save_tree(tmp_path / "state.npz", snapshot)
    restored.load_state_dict(decode_state(npz_io.load_tree(tmp_path / "state.npz")))
    assert restored.last == expected_last and restored.last["array"].dtype == torch.bfloat16
    for _ in range(3):
        restored.train_step()
    np.testing.assert_equal(*(encode_state(item.state_dict(), "") for item in (restored, original)))


def test_stored_transitions_match_the_episode_log(example_run):
    transitions = replay_loader.load_transitions(example_run)
    is_last_step = transitions["terminations"] | transitions["truncations"]
    episodes = read_csv_rows(example_run)
    end_steps = np.flatnonzero(is_last_step) + 1
    assert end_steps.tolist() == [int(row["step"]) for row in episodes]
    returns = [rewards.sum() for rewards in np.split(transitions["rewards"], end_steps[:-1])]
    assert returns == pytest.approx([float(row["return"]) for row in episodes], rel=1e-5)
    is_far = np.linalg.norm(transitions["next_observations"], axis=1) > 1
    assert is_far.any() and (transitions["terminations"] == is_far).all()


def test_reading_format_1_transitions_changes_no_file(tmp_path):
    source = examples.PAGE.parents[1] / "tests/data/format_1/pendulum_run"
    run = shutil.copytree(source, tmp_path / "run")
    contents = read_file_contents(run)
    transitions = replay_loader.load_transitions(run)
    assert (transitions["observations"] == read_replay_rows(run, 10)[:120, :3]).all()
    assert read_file_contents(run) == contents
