import sys
from importlib.metadata import version

import numpy as np
import pytest

from ier_core.config.run_config import RunConfig
from ier_core.errors import InvalidInputError
from ier_sim.env_factory import make_env
from ier_sim.settings import EnvSettings
from support.runs import read_csv_rows, read_replay_rows, train

PAPER_TASK_SIZES = {  # Of the observation and of the action.
    "Ant-v4": (27, 8),
    "HalfCheetah-v4": (17, 6),
    "Humanoid-v4": (376, 17),
    "Hopper-v4": (11, 3),
    "walker-walk": (24, 6),
    "cheetah-run": (17, 6),
    "cartpole-swingup": (5, 1),
    "finger-turn_hard": (12, 2),
}


def get_initial_record(env, **overrides):
    return RunConfig.resolve(overrides, env.env_metadata).settings.initial_record


def count_steps_until_truncation(env, max_steps):
    env.reset(seed=0)
    return [env.step(np.float32([0]))[3] for _ in range(max_steps)].index(True) + 1


@pytest.mark.parametrize("name", PAPER_TASK_SIZES)
def test_paper_task_trains_and_its_episodes_depend_only_on_the_seed(name, tmp_path):
    observation_size, action_size = PAPER_TASK_SIZES[name]
    run_directory = train(tmp_path, name, steps=30, eval_every=0)
    rows = read_replay_rows(run_directory, 2 * observation_size + action_size + 3)
    assert len(rows) == 30
    assert np.isfinite(rows).all()

    env = make_env(EnvSettings(name))
    assert get_initial_record(env) == 0

    def collect_observations(seed):
        env.reset(seed=seed)
        return [env.step(np.full(action_size, 0.5, np.float32))[0].tolist() for _ in range(5)]

    first, other, second, third = map(collect_observations, (1, 2, 1, 1))
    assert first == second == third != other


def test_replay_marks_a_termination_but_not_a_time_limit_as_terminal(tmp_path):
    random_only = {"warmup_steps": 2000, "eval_every": 0}
    cartpole_run = train(tmp_path / "cartpole", "cartpole-swingup", steps=1001, **random_only)
    assert [episode["length"] for episode in read_csv_rows(cartpole_run)] == ["1000"]
    assert not read_replay_rows(cartpole_run, 14)[:, -2].any()

    hopper_run = train(tmp_path / "hopper", "Hopper-v4", steps=200, **random_only)
    terminal_steps = (np.flatnonzero(read_replay_rows(hopper_run, 28)[:, -2]) + 1).tolist()
    assert terminal_steps == [int(episode["step"]) for episode in read_csv_rows(hopper_run)] != []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Finger-Turn-Hard", "finger-turn_hard"),
        ("ball-in-cup_catch", "ball_in_cup-catch"),
        ("halfcheetah_V4", "HalfCheetah-v4"),
        ("support.envs:drift-v0", "support.envs:Drift-v0"),
    ],
)
def test_name_matching_ignores_case_and_separators(name, expected):
    assert make_env(EnvSettings(name)).env_metadata.settings["env"] == expected


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (EnvSettings("cheeta-run"), "Nearest: cheetah-run"),
        (EnvSettings("Hopper"), "Nearest: Hopper-v"),
        (EnvSettings("CartPole-v1"), "discrete"),
        (EnvSettings("no_such_module:Thing-v0"), "No module named 'no_such_module'"),
        (EnvSettings("Pendulum-v1", ("gravity=3",)), "do not suit Pendulum-v1.*gravity"),
        (EnvSettings("Pendulum-v1", ("g",)), "give name=value"),
    ],
)
def test_invalid_task_is_rejected_with_its_cause(settings, cause):
    with pytest.raises(InvalidInputError, match=cause):
        make_env(settings)


def test_options_and_step_limit_are_applied():
    env = make_env(EnvSettings("Pendulum-v1", ("g=3e-1",), max_episode_steps=250))
    assert env.env.unwrapped.g == 0.3
    assert count_steps_until_truncation(env, 250) == 250


def test_error_without_dm_control_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "dm_control", None)
    with pytest.raises(InvalidInputError, match=f"--no-deps dm_control=={version('dm_control')}"):
        make_env(EnvSettings("cheetah-run"))
    with pytest.raises(InvalidInputError, match="Nearest: Hopper-v4"):
        make_env(EnvSettings("Hoper-v4"))


@pytest.mark.parametrize(
    ("name", "expected"),
    [("gripper-twin", 0), ("hopper_v4", 0), ("Hopper-v5", -np.inf), ("Pendulum-v1", -np.inf)],
)
def test_initial_record_is_zero_only_on_the_paper_tasks(name, expected):
    env = make_env(EnvSettings(name))
    assert get_initial_record(env) == expected
    assert get_initial_record(env, initial_record=5) == 5


def test_dm_control_time_limit_is_the_step_limit():
    env = make_env(EnvSettings("cartpole-swingup", ("time_limit=10.5",)))
    assert count_steps_until_truncation(env, 1050) == env.env_metadata.max_episode_steps == 1050


def test_step_limit_above_the_one_that_the_env_enforces_is_rejected():
    env = make_env(EnvSettings("gripper-twin", (), 21))
    with pytest.raises(InvalidInputError, match="itself truncates episodes at step 20"):
        RunConfig.resolve({}, env.env_metadata).validate()
