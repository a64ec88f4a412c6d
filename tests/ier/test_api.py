"""`import ier`: training, reading a run, and the units of its policy and replay."""

import os
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import ier
from support import runs
from support.envs import DriftEnv
from support.runs import DRIFT, SMALL, read_csv_rows, read_file_contents, read_run_results


class NestedEnv(gymnasium.Env):
    """Has Dict spaces with unsorted keys, and records its steps. Odd episodes terminate early."""

    observation_space = spaces.Dict(
        [("pose", spaces.Box(-50, 50, (2, 2), np.float64)), ("gear", spaces.Discrete(3, start=1))]
    )
    action_space = spaces.Dict(
        [("torque", spaces.Box(10, 30, (2, 1))), ("grip", spaces.Box(-5, 0, (), np.float64))]
    )

    def __init__(self):
        self.steps, self.episode_count, self.is_closed = [], 0, False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count, self.episode_count = 0, self.episode_count + 1
        return self.observe(), {}

    def step(self, action):
        self.step_count += 1
        observation, next_observation = self.observation, self.observe()
        terminated = self.step_count == 3 and self.episode_count % 2 == 1
        result = next_observation, 7 * float(action["grip"]), terminated, self.step_count == 5
        self.steps.append((observation, action, *result))
        return *result, {}

    def observe(self):
        pose = self.np_random.uniform(-50, 50, (2, 2))
        self.observation = {"pose": pose, "gear": int(self.np_random.integers(1, 4))}
        return self.observation

    def close(self):
        self.is_closed = True


class InterruptAtStep(ier.Callback):
    def __init__(self, step):
        self.step = step

    def on_step(self, step, mode):
        if step == self.step:
            raise KeyboardInterrupt


def train(env, run_directory, **settings):
    return ier.train(env, **SMALL | {"run_dir": run_directory} | settings)


@pytest.fixture(scope="module")
def drift_run(tmp_path_factory):
    return train(DRIFT, tmp_path_factory.mktemp("drift"))


@pytest.fixture(scope="module")
def nested_env():
    return NestedEnv()


@pytest.fixture(scope="module")
def nested_run(nested_env, tmp_path_factory):
    settings = {"steps": 40, "eval_every": 0, "preset": "fast", "action_repeat": 2}
    return train(nested_env, tmp_path_factory.mktemp("nested"), **settings)


def test_examples_of_the_docs_page_run(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/api.md").read_text()
    monkeypatch.chdir(tmp_path)
    variables = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), variables)
    assert len(variables["result"].returns) == 10 and len(variables["recorder"].returns) == 2


def test_training_gives_the_numbers_of_the_direct_transport(drift_run, tmp_path):
    assert read_run_results(drift_run.directory) == read_run_results(runs.train(tmp_path))


def test_run_has_typed_settings_and_log_columns(drift_run):
    run = ier.load_run(str(drift_run.directory))
    config = run.config
    assert (run.label, config["env"], config["hidden_sizes"]) == ("IER-SAC", DRIFT, [8, 8])
    assert (config["gamma"], config["sil"], config["max_episode_steps"]) == (0.99, False, 12)
    for columns, file_name in ((run.episodes, "episodes.csv"), (run.evaluations, "eval.csv")):
        rows = read_csv_rows(run.directory, file_name)
        assert list(columns) == list(rows[0])
        assert columns["return"].tolist() == [float(row["return"]) for row in rows]
        assert columns["step"].dtype == int
    assert run.episodes["mode"][0] == "explore" and run.episodes["fault"].dtype == bool


def test_format_1_run_loads_with_flat_spaces():
    run = ier.load_run(Path(__file__).parents[1] / "data/format_1/pendulum_run")
    contents = read_file_contents(run.directory)
    assert run.load_policy()([1, 0, 0]) in gymnasium.make("Pendulum-v1").action_space
    assert 1 < np.abs(run.load_replay()["actions"]).max() <= 2
    assert run.config["env"] == "Pendulum-v1" and len(run.episodes["return"])
    assert read_file_contents(run.directory) == contents


def test_replay_holds_what_the_env_received_and_returned(nested_run, nested_env):
    observations, actions, next_observations, *scalars = zip(*nested_env.steps, strict=True)
    expected = dict(zip(("rewards", "terminations", "truncations"), scalars, strict=True)) | {
        key: [spaces.flatten(space, value) for value in values]
        for key, space, values in (
            ("observations", nested_env.observation_space, observations),
            ("actions", nested_env.action_space, actions),
            ("next_observations", nested_env.observation_space, next_observations),
        )
    }
    transitions = nested_run.load_replay()
    assert transitions.keys() == expected.keys()
    assert transitions["terminations"].sum() == transitions["truncations"].sum() == 5
    for key, values in expected.items():
        np.testing.assert_allclose(transitions[key], values, rtol=1e-6, err_msg=key)


def test_policy_acts_in_the_envs_spaces_as_evaluation_does(nested_run):
    env, policy = NestedEnv(), ier.load_run(nested_run).load_policy()
    ier.evaluate(nested_run, env, episodes=1)
    select_action = policy.create_actor()
    for index, (observation, expected, *_) in enumerate(env.steps):
        action = select_action(observation)
        assert action in env.action_space
        np.testing.assert_equal(action, expected)
        is_held = index % policy.action_repeat == 1
        assert (policy(observation)["grip"] != expected["grip"]) == is_held
    assert (action["torque"].dtype, action["grip"].dtype) == (np.float32, np.float64)


def test_users_env_is_neither_closed_nor_modified(nested_run, nested_env):
    assert not nested_env.is_closed and nested_env.metadata == {"render_modes": []}


def test_interrupt_saves_and_the_resumed_run_has_the_same_numbers(drift_run, tmp_path):
    with pytest.raises(KeyboardInterrupt, match="resume=True"):
        train(DRIFT, tmp_path, callbacks=[InterruptAtStep(110)])
    assert 110 - 12 <= len(ier.load_run(tmp_path).load_replay()["rewards"]) <= 110
    ier.train(run_dir=tmp_path, resume=True)
    assert read_run_results(tmp_path) == read_run_results(drift_run.directory)


def test_sigint_at_any_time_leaves_a_run_that_resumes_exactly(drift_run, tmp_path):
    class SendSigint(ier.Callback):
        def on_step(self, step, mode):
            if step == 60:
                threading.Timer(0.002, os.kill, (os.getpid(), signal.SIGINT)).start()

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            train(DRIFT, tmp_path, threads=2, callbacks=[SendSigint()])
    finally:
        signal.signal(signal.SIGINT, handler)
    ier.train(run_dir=tmp_path, resume=True)
    assert read_run_results(tmp_path) == read_run_results(drift_run.directory)


def test_runs_in_concurrent_threads_keep_their_numbers(drift_run, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        for run in pool.map(train, [DRIFT] * 2, [tmp_path / "first", tmp_path / "second"]):
            assert read_run_results(run.directory) == read_run_results(drift_run.directory)


def test_evaluation_is_the_same_on_a_name_an_object_and_the_stored_task(drift_run):
    result = ier.evaluate(drift_run, episodes=np.int64(3))
    assert result == ier.evaluate(drift_run, DRIFT, 3)
    assert result == ier.evaluate(drift_run, DriftEnv(), 3, max_episode_steps=12)
    assert result != ier.evaluate(drift_run, episodes=3, env_options={"bonus": 2})
    low, high = result.confidence_interval
    assert result.step == 200 and low < result.mean_return < high


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        (DRIFT, {"step": 5}, "Nearest: steps"),
        (DRIFT, {"gamma": 2}, "gamma cannot be '2'"),
        (DRIFT, {"callbacks": [print]}, "instances of ier.Callback"),
        (DRIFT, {"env_options": {"bonus": np.ones(2)}}, "not a literal"),
        (None, {}, "env is missing"),
        (DriftEnv, {}, "must inherit from gymnasium.Env"),
        (DriftEnv(), {"env_options": {"bonus": 2}}, "needs a task name"),
        (gymnasium.make("Pendulum-v1"), {"max_episode_steps": 201}, "itself truncates"),
    ],
)
def test_bad_input_raises_and_writes_nothing(tmp_path, env, settings, cause):
    with pytest.raises(ier.InvalidInputError, match=cause):
        train(env, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


def test_bad_use_of_a_run_raises(drift_run, tmp_path):
    for function, cause in (
        (lambda: ier.load_run(tmp_path), "holds no run"),
        (lambda: drift_run.load_policy("worst"), "final or best"),
        (lambda: drift_run.load_policy(polcy="best"), "polcy"),
        (lambda: drift_run.load_policy()([1, 2, 3]), r"must have shape \(2,\)"),
        (lambda: drift_run.load_policy()([1, np.nan]), "must be finite"),
        (lambda: ier.evaluate(drift_run, "Pendulum-v1"), "does not fit"),
        (lambda: ier.evaluate(drift_run, episode=3), "Nearest: episodes"),
    ):
        with pytest.raises(ier.InvalidInputError, match=cause):
            function()
