"""GripperEnv's observations, rewards and episode ends."""

import math
from itertools import cycle, islice, repeat

import gymnasium
import numpy as np
import pytest

from ier_core.errors import InvalidInputError, StepFault
from ier_gripper.task.env import GripperEnv
from ier_gripper.task.faults import OverloadFault
from support.task_helpers import (
    HOLD_ACTION,
    RELEASE_ACTION,
    RIG,
    FaultInjectingRig,
    build_sweep_actions,
    hide_markers,
    start_episode,
)

REWARD = RIG.reward


def run_step(env, action=HOLD_ACTION):
    """Return the step's row in steps.csv."""
    return env.step(action)[4]["details"]


def fail_next_read(env, fault):
    def raise_fault(_):
        raise fault

    env.rig.frame_filters = iter([raise_fault])


def start_episode_with_far_right_goal():
    env = start_episode("goal", seed=4)
    assert run_step(env)["goal_x"] > 12
    return env


def test_holding_still_gives_only_the_hold_reward_until_truncation():
    env = start_episode()
    results = [env.step(HOLD_ACTION)[1:4] for _ in range(20)]
    assert results == [(REWARD.hold, False, False)] * 19 + [(REWARD.hold, False, True)]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(HOLD_ACTION)


def test_move_reward_matches_the_true_travel_beyond_the_deadband():
    env = start_episode()
    true_xs, actual = [env.rig.simulation.cube_point[0]], 0
    for action in islice(cycle(build_sweep_actions()), 10):
        actual += run_step(env, action)["reward_move"]
        true_xs.append(env.rig.simulation.cube_point[0])
    expected = REWARD.per_mm * (np.abs(np.diff(true_xs)) - REWARD.deadband).sum()
    assert expected > 10
    assert 0.85 * expected < actual <= expected


def test_drop_terminates_with_zero_reward():
    env = start_episode()
    observation, reward, terminated, truncated, info = env.step(RELEASE_ACTION)
    assert (reward, terminated, truncated) == (0, True, False)
    assert info["details"]["unpaid"] == "dropped"
    assert observation in env.observation_space


def test_observation_follows_the_move_and_includes_the_previous_cube_position():
    env = start_episode()
    first, *_ = env.step(build_sweep_actions()[0])
    second, *_, info = env.step(build_sweep_actions()[1])
    row, simulation = info["details"], env.rig.simulation
    assert 0 < row["reading_time"] - row["command_time"] - RIG.step.period <= 1 / RIG.camera.fps
    assert second[14:16] == pytest.approx(first[12:14])
    assert second[12] * 25 == pytest.approx(simulation.cube_point[0], abs=1.5)
    angles = env.observation_builder.action_to_targets(second[:4])
    assert angles == pytest.approx(simulation.positions[:4], abs=0.05)
    assert abs(second[12] - first[12]) * 25 > 10


def test_out_of_range_actions_are_clipped_to_the_joint_limits():
    row = run_step(start_episode(), np.array([9, -9, 9, -9]))
    targets = [row[f"{servo.joint}_target"] for servo in RIG.bus.fingers]
    assert targets == [servo.limits[i % 2 == 0] for i, servo in enumerate(RIG.bus.fingers)]


@pytest.mark.parametrize("action", [[0, 0, 0], [0, 0, math.nan, 0], [[0, 0, 0, 0]]])
def test_malformed_action_moves_nothing(action):
    env = start_episode()
    goals = env.rig.simulation.model.actuator_actrange.copy()
    with pytest.raises(InvalidInputError, match="4 finite numbers"):
        env.step(np.array(action))
    assert (env.rig.simulation.model.actuator_actrange == goals).all()


def test_overload_is_a_harmful_terminal_step_without_servo_readings():
    env = start_episode()
    previous, *_, previous_info = env.step(HOLD_ACTION)
    fail_next_read(env, OverloadFault("left_tip (ID 3) is overloaded."))
    observation, reward, terminated, _, info = env.step(HOLD_ACTION)
    assert (reward, terminated, info["harmful"]) == (0, True, True)
    assert (observation == previous).all()
    assert info["events"] == [("overload", "left_tip (ID 3) is overloaded.")]
    assert list(info["details"]) == list(previous_info["details"])
    assert math.isnan(info["details"]["left_tip_angle"])


def test_fault_ends_the_episode():
    env = start_episode()
    fail_next_read(env, StepFault("the bus is silent."))
    with pytest.raises(StepFault, match="silent"):
        env.step(HOLD_ACTION)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(HOLD_ACTION)


def test_unknown_task_is_rejected():
    with pytest.raises(InvalidInputError, match="sweep or goal"):
        GripperEnv(FaultInjectingRig(), RIG, "juggle")


def test_goal_is_in_the_observation_and_depends_on_the_seed():
    observations = [start_episode("goal", seed=seed).step(HOLD_ACTION)[0] for seed in (0, 0, 1)]
    assert observations[0].shape == (18,)
    assert (observations[0][16:] == observations[1][16:]).all()
    assert (observations[0][16:] != observations[2][16:]).all()


def test_approach_is_rewarded_and_round_trips_cancel():
    env = start_episode_with_far_right_goal()
    actions = islice(cycle(build_sweep_actions()), 12)
    move_rewards = [run_step(env, action)["reward_move"] for action in actions]
    assert min(move_rewards[::2]) > 1
    assert max(move_rewards[1::2]) < -1
    assert sum(move_rewards) < 0.5


def test_retreat_from_the_goal_is_penalized_while_a_marker_is_hidden():
    env = start_episode_with_far_right_goal()
    env.rig.frame_filters = repeat(hide_markers(5), 3)
    _, reward, *_, info = env.step(build_sweep_actions()[1])
    assert info["details"]["unpaid"] == "hidden"
    assert reward < -1


def test_goal_reward_is_given_only_within_goal_radius():
    rows = [run_step(start_episode("goal", seed=seed)) for seed in range(12)]
    distances = [
        math.hypot(row["goal_x"] - row["cube_x"], row["goal_y"] - row["cube_y"]) for row in rows
    ]
    expected = [REWARD.at_goal * (distance <= REWARD.goal_radius) for distance in distances]
    assert [row["reward_goal"] for row in rows] == expected
    assert len(set(expected)) == 2
