"""The Env gripper-twin."""

import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from ier_core.errors import InvalidInputError
from support.task_helpers import HOLD_ACTION, build_sweep_actions

ENV_ID = "ier_twin.env:GripperTwin-v0"


def run_episode(env, seed, actions):
    observations = [env.reset(seed=seed)[0]]
    for action in actions:
        observation, _, terminated, _, _ = env.step(action)
        observations.append(observation)
        if terminated:
            break
    return np.array(observations)


@pytest.mark.parametrize("task", ["sweep", "goal"])
def test_env_passes_the_gymnasium_checker(task):
    env = gymnasium.make(ENV_ID, task=task, render_mode="rgb_array").unwrapped
    check_env(env)
    assert env.render().shape == (480, 640, 3)


@pytest.mark.parametrize("reset", ["quick", "lift"])
def test_episode_depends_only_on_its_seed_and_actions(reset):
    fresh, used = (gymnasium.make(ENV_ID, reset=reset) for _ in range(2))
    run_episode(used, 1, np.random.default_rng(0).uniform(-1, 1, (20, 4)))
    assert np.array_equal(
        run_episode(fresh, 7, build_sweep_actions() * 3),
        run_episode(used, 7, build_sweep_actions() * 3),
    )
    assert not np.array_equal(
        run_episode(fresh, 7, build_sweep_actions()), run_episode(fresh, 8, build_sweep_actions())
    )


def test_quick_and_lift_resets_give_the_same_observation():
    quick, lift = (
        run_episode(gymnasium.make(ENV_ID, reset=reset), 3, []) for reset in ("quick", "lift")
    )
    assert quick == pytest.approx(lift, abs=0.1)


def test_friction_and_delay_differ_between_episodes():
    env, frictions, delays = gymnasium.make(ENV_ID).unwrapped, set(), set()
    for seed in range(3):
        env.reset(seed=seed)
        row = env.step(HOLD_ACTION)[4]["details"]
        frictions.add(env.rig.simulation.model.geom("left_distal_rubber").friction[0])
        delays.add(round(env.rig.now() - row["reading_time"], 3))
    assert len(frictions) == len(delays) == 3


def test_reward_and_termination_agree_with_ground_truth_under_random_actions():
    env, rng, rows = gymnasium.make(ENV_ID), np.random.default_rng(0), []
    for seed in range(40):
        env.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            _, reward, terminated, truncated, info = env.step(np.sign(rng.normal(size=4)))
            rows.append((reward > 0, terminated, info["details"]["true_held"]))
    rewarded, dropped, held = np.array(rows).T
    assert min(rewarded.sum(), dropped.sum()) > 20
    assert held[rewarded].mean() > 0.95  # The rest began to slip within the last frame.
    assert held[dropped].mean() < 0.1


def test_unknown_reset_is_rejected():
    with pytest.raises(InvalidInputError, match="quick or lift"):
        gymnasium.make(ENV_ID, reset="magic")


def test_env_imports_neither_ros_nor_torch():
    code = f"import gymnasium, sys; gymnasium.make('{ENV_ID}').reset(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mujoco" in modules
    assert not {"rclpy", "torch"} & set(modules)
