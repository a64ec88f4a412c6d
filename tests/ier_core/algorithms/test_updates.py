import numpy as np
import pytest
import torch

from ier_core.algorithms.torch_context import TorchContext
from ier_core.config.settings import Settings
from ier_core.errors import InvalidInputError
from ier_core.replay.transitions import Batch, SpaceDimensions
from ier_core.training.factories import LEARNERS
from support.reference_learners import ReferenceLearner, flatten_tensors

DIMENSIONS = SpaceDimensions(17, 6)
for_each_algorithm = pytest.mark.parametrize("algorithm", LEARNERS)


@pytest.fixture(autouse=True)
def torch_context():
    with TorchContext(0, "cpu").activate():
        yield


def make_learner(algorithm, **settings):
    learner = LEARNERS[algorithm](Settings(**settings), DIMENSIONS, np.random.default_rng(1))
    learner.prepare()
    return learner


def make_batch(rng, row_count=256):
    fields = (
        rng.normal(size=(row_count, 17)),
        rng.uniform(-1, 1, (row_count, 6)),
        rng.normal(size=(row_count, 1)),
        rng.normal(size=(row_count, 17)),
        rng.choice([0, 0.5, 1], (row_count, 1)),
    )
    return Batch(*(field.astype(np.float32) for field in fields))


def compute_relative_error(actual, expected):
    return np.linalg.norm(actual - expected.numpy()) / np.linalg.norm(expected.numpy())


@for_each_algorithm
@pytest.mark.parametrize(("hidden_sizes", "row_count"), [((256, 256), 256), ((24, 16, 8), 5)])
def test_updates_match_the_reference_learner(algorithm, hidden_sizes, row_count, monkeypatch):
    learner = make_learner(algorithm, hidden_sizes=hidden_sizes, batch_size=row_count)
    rng = np.random.default_rng(2)
    if algorithm == "sac":  # A deviation at which both the noise and the density matter.
        learner.actor.detached.vector[-6:] += 1.3
    weights = learner.get_weights()
    learner.load_weights(weights)
    reference = ReferenceLearner(weights, *DIMENSIONS, hidden_sizes, 6 * learner.outputs_per_action)
    monkeypatch.setattr(learner, "_sample_noise", lambda count, *_: noises[:count])
    for _ in range(2):  # TD3 updates its actor at the second.
        batch = make_batch(rng, row_count)
        noises = 2 * rng.standard_normal((2, row_count, 6), np.float32)
        learner.update(batch)
        tensors = [torch.from_numpy(array).double() for array in (*batch, noises)]
        getattr(reference, f"update_{algorithm}")(tensors[:-1], tensors[-1])

    for name, part in learner.state_dict()["parts"].items():
        adam_states, initial = reference.optimizers[name].state.values(), weights[name]
        for key, torch_key in (("mean", "exp_avg"), ("square", "exp_avg_sq")):
            moment = flatten_tensors(state[torch_key] for state in adam_states)
            assert compute_relative_error(part[key], moment) < 1e-4
        change = flatten_tensors(reference.parameters[name]) - torch.tensor(initial)
        assert compute_relative_error(part["value"] - initial, change) < 1e-2
        if name.startswith("critic") or algorithm == "td3":
            change = flatten_tensors(reference.targets[name].parameters()) - torch.tensor(initial)
            assert compute_relative_error(part["target"] - initial, change) < 2e-2


@for_each_algorithm
def test_weights_do_not_depend_on_the_thread_count(algorithm):
    weights = []
    for thread_count in (1, 2, 5):
        learner, rng = make_learner(algorithm, threads=thread_count), np.random.default_rng(3)
        for _ in range(20):
            learner.update(make_batch(rng))
        weights.append({name: array.tobytes() for name, array in learner.get_weights().items()})
    assert weights[0] == weights[1] == weights[2]


@for_each_algorithm
@pytest.mark.parametrize("mean", [-50, 50])
def test_saturated_actor_and_actions_at_the_bounds_stay_finite(algorithm, mean):
    learner = make_learner(algorithm)
    learner.actor.detached.parameters[-1][:6] = mean
    batch = make_batch(np.random.default_rng(4))
    for _ in range(2):
        metrics = learner.update(batch._replace(action=np.sign(batch.action)))
    assert "actor_loss" in metrics
    assert all(value.isfinite().all() for value in metrics.values())
    for part in learner.state_dict()["parts"].values():
        assert all(np.isfinite(array).all() for array in part.values())


def test_td3_target_noise_differs_by_row_and_by_column(monkeypatch):
    learner, inputs = make_learner("td3"), []
    learner.actor.target.vector.zero_()
    for critic in learner.critics:
        monkeypatch.setattr(critic, "target", lambda pair: inputs.append(pair) or pair[:, :1])
    standard_noise = torch.from_numpy(learner._sample_noise(256, 6))
    learner.compute_target_value(torch.zeros(256, 17), standard_noise)
    noise = inputs[-1][:, 17:]
    assert noise.std(0).min() > 0.15
    assert noise.std(1).mean() > 0.15
    assert noise.abs().max() == 0.5


@for_each_algorithm
def test_policy_snapshot_is_unchanged_by_later_updates(algorithm):
    learner, observation = make_learner(algorithm), np.ones(17, np.float32)
    policy = learner.get_policy()
    action = policy(observation)
    for _ in range(2):
        learner.update(make_batch(np.random.default_rng(6)))
    assert (policy(observation) == action).all()
    assert (learner.get_policy()(observation) != action).all()


@for_each_algorithm
def test_exploring_actions_are_centered_on_the_current_policy(algorithm):
    learner, observation = make_learner(algorithm), np.ones(17, np.float32)
    learner.sample_action(0 * observation)
    bias = learner.actor.detached.parameters[-1]
    bias[:6], bias[6:] = 0.5, 0.7
    actions = np.array([learner.sample_action(observation) for _ in range(200)])
    assert np.median(actions, 0) == pytest.approx(learner.get_policy()(observation), abs=0.05)
    assert (actions.std(0) > 0.01).all()


@pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU is present")
def test_without_a_gpu_cuda_is_rejected_and_auto_selects_the_cpu():
    assert make_learner("sac", device="auto").device == "cpu"
    with pytest.raises(InvalidInputError, match="no GPU"):
        make_learner("sac", device="cuda")
