"""The whole gripper graph on the twin, in real time."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import JointState
from std_msgs.msg import Header

from ier_core.errors import StepFault
from ier_dynamixel.ownership import format_owner
from ier_gripper.joints import JOINTS
from ier_link.client import RosEnv
from support.polling import has_exited, wait_until
from support.runs import read_csv_rows, read_replay_rows, run_ier
from support.task_helpers import HOLD_ACTION, RIG, build_sweep_actions
from support.twin_graph import get_stamp_seconds, start_twin_graph, write_rig_file


@pytest.fixture(scope="class")
def graph(ros):
    with start_twin_graph("agent:=false", stdout=None) as graph:
        yield graph


@pytest.fixture(scope="class")
def env(graph):
    with RosEnv(graph.node.get_namespace()) as env:
        yield env


def reset_env(env):
    """Return the details of the reset's events, by kind."""
    return dict(env.reset()[1]["events"])


@contextmanager
def reset_in_background(graph, env):
    with ThreadPoolExecutor() as pool:
        try:
            yield pool.submit(reset_env, env)
        except BaseException:
            graph.process.terminate()  # Or a paused rig would keep the reset waiting forever.
            raise


def hold_until_episode_ends(env):
    while not any(env.step(HOLD_ACTION)[2:4]):
        pass


def wait_for_lift_to_rise(graph):
    wait_until(lambda: graph.truths[-1].angles[4] > 1)


class TestServedToAClient:
    """These share one graph, and each leaves it working."""

    def test_sweep_is_rewarded_and_matches_the_ground_truth(self, graph, env):
        reset_env(env)
        for action in build_sweep_actions() * 2:
            _, reward, terminated, _, info = env.step(action)
            row = info["details"]
            truth = min(
                graph.truths, key=lambda truth: abs(get_stamp_seconds(truth) - row["reading_time"])
            )
            assert (reward > RIG.reward.hold, terminated) == (True, False)
            assert (row["cube_x"], row["cube_y"]) == pytest.approx(truth.cube_point, abs=4)
            assert row["reading_time"] - row["command_time"] >= RIG.step.period
        nodes = {"camera", "aruco_tracker", "dynamixel_driver", "reward", "reset_manager", "twin"}
        assert set(graph.health) == nodes

    def test_finger_overload_terminates_and_an_overloaded_lift_is_rebooted(self, graph, env):
        graph.inject("overload", "left_tip")
        _, reward, terminated, _, info = env.step(HOLD_ACTION)
        assert (reward, terminated, info["harmful"]) == (0, True, True)
        assert np.isnan(info["details"]["left_tip_angle"])
        with reset_in_background(graph, env) as events:
            wait_for_lift_to_rise(graph)
            graph.inject("overload", "lift")
        assert "lift (ID 5) reports overload" in events.result()["recovered"]
        assert graph.truths[-1].held
        assert graph.truths[-1].torque_limits == pytest.approx([0.2] * 4 + [0.4], abs=0.002)

    def test_operator_reset_aborts_the_episode_and_the_next_reset_joins_it(self, graph, env):
        earlier_ids = {status.reset for status in graph.statuses}
        with ThreadPoolExecutor() as pool:
            response = pool.submit(graph.call, "reset_episode")
            with pytest.raises(StepFault, match="the operator asked for a reset"):
                hold_until_episode_ends(env)
            assert "reset" in reset_env(env)
        assert response.result().success
        assert len({status.reset for status in graph.statuses} - earlier_ids) == 1

    def test_foreign_command_is_rejected_unless_its_lease_is_higher(self, graph, env):
        publisher = graph.node.create_publisher(JointState, "joint_commands", 1)
        wait_until(publisher.get_subscription_count)
        name, _, lease = graph.statuses[-1].command_owner.partition("/")
        assert name == "reward"

        def step_with_foreign_command(owner):
            env.send(HOLD_ACTION)
            header = Header(frame_id=owner)
            publisher.publish(JointState(header=header, name=JOINTS[:1], position=[0.05]))
            return env.receive()

        first_index = len(graph.truths)
        for owner in ("", format_owner("test", int(lease))):
            _, reward, terminated, _, _ = step_with_foreign_command(owner)
            assert reward >= RIG.reward.hold and not terminated
        assert all(abs(truth.goals[0] - 0.05) > 0.02 for truth in graph.truths[first_index:])
        with pytest.raises(StepFault, match="another node commanded the servos, as 'test/"):
            for _ in range(10):
                step_with_foreign_command(format_owner("test", int(lease) + 1))

    def test_reset_request_is_repeated_after_the_manager_is_killed(self, graph, env):
        with reset_in_background(graph, env) as events:
            wait_for_lift_to_rise(graph)
            graph.kill("reset_manager")
        events.result()
        assert graph.truths[-1].held

    def test_step_whose_server_is_killed_is_a_fault_and_is_not_repeated(self, graph, env):
        env.send(build_sweep_actions()[0])
        time.sleep(0.1)
        graph.kill("reward")
        with pytest.raises(StepFault, match="restarted"):
            env.receive()
        wait_until(graph.are_fingers_disabled)

    def test_emergency_stop_outlasts_a_hung_driver_and_clearing_it_moves_nothing(self, graph, env):
        with reset_in_background(graph, env) as events:
            wait_for_lift_to_rise(graph)
            (driver := graph.find_node("dynamixel_driver")).suspend()
            assert graph.call("/emergency_stop").success and has_exited(driver)
            wait_until(
                lambda: graph.statuses[-1].state == "waiting" and graph.are_fingers_disabled()
            )
            stop_index = len(graph.truths) + 10
            code, output = graph.run_control_command("reset")
            assert (code, "`ier clear-emergency-stop`" in output) == (1, True)
            assert graph.run_control_command("clear-emergency-stop")[0] == 0
            wait_until(
                lambda: graph.statuses[-1].state == "paused" and graph.are_fingers_disabled()
            )
            clear_index = len(graph.truths)
            wait_until(lambda: len(graph.truths) > clear_index + 50)
            lift_angles = [truth.angles[4] for truth in graph.truths[stop_index:]]
            assert graph.are_fingers_disabled() and np.ptp(lift_angles) < 0.05
            assert graph.run_control_command("reset") == (0, "The cube is held.\n")
        events.result()
        assert graph.truths[-1].held

    def test_temporarily_unplugged_camera_is_a_fault_that_is_recovered_from(self, graph, env):
        graph.inject("unplugged_camera")
        with pytest.raises(StepFault, match="no fresh images"):
            hold_until_episode_ends(env)
        assert "no fresh images" in reset_env(env)["recovered"]

    def test_moved_camera_pauses_across_a_manager_restart_until_an_operator_reset(self, graph, env):
        graph.inject("bumped_camera")
        with pytest.raises(StepFault, match="the camera has moved"):
            hold_until_episode_ends(env)
        env.on_paused = (reasons := []).append
        with reset_in_background(graph, env) as events:
            graph.wait_for_state("paused")
            graph.call("twin/repair")
            wait_until(lambda: graph.are_fingers_disabled() and reasons)
            status_count, reset_id = len(graph.statuses), graph.statuses[-1].reset
            graph.kill("reset_manager")
            wait_until(lambda: graph.statuses[-1].reset != reset_id)
            assert {status.state for status in graph.statuses[status_count:]} == {"paused"}
            assert graph.call("reset_episode").success
        assert "resumed" in events.result()
        assert any("`ier reset`" in reason for reason in reasons)


def test_crash_loses_only_the_episode_in_progress(ros, tmp_path):
    run = tmp_path / "run"
    rig_path = write_rig_file(tmp_path, ("max_episode_steps: 20", "max_episode_steps: 3"))
    arguments = f"twin_rig:={rig_path}", f"run_dir:={run}", "warmup_steps:=2"
    with start_twin_graph(*arguments, state_directory=os.environ["XDG_STATE_HOME"]) as graph:
        wait_until(lambda: read_csv_rows(run), 60)
        first_episode = read_csv_rows(run)[0]
        wait_for_lift_to_rise(graph)
        os.killpg(graph.process.pid, signal.SIGKILL)
    steps = int(first_episode["step"]) + 2
    code, output = run_ier("gripper", f"run_dir:={run}", "resume:=true", f"steps:={steps}")
    assert (code, "Cut the power" in output) == (0, False), output
    assert read_csv_rows(run)[0] == first_episode
    rows = read_csv_rows(run, "steps.csv")
    assert [int(row["step"]) for row in rows] == list(range(1, steps + 1))
    assert {"lift_load", "left_tip_target", "left_tip_temperature", "marker_5_u"} < set(rows[0])
    rewards = [float(row["reward_hold"]) + float(row["reward_move"]) for row in rows]
    assert read_replay_rows(run, 39)[:, 20] == pytest.approx(rewards, abs=1e-3)
    assert (run / "env/rig.yaml").read_text() == rig_path.read_text()
    assert "camera_matrix" in (run / "env/camera.yaml").read_text()


def test_misspelled_rig_suggests_the_twin():
    code, output = run_ier("gripper", "rig:=twn")
    assert (code, "rig:=twin" in output, "Errno" in output) == (2, True, False)


def test_error_names_the_missing_devices(tmp_path):
    rig_path = write_rig_file(
        tmp_path, ("/dev/ttyUSB0", "/dev/no-adapter"), ("/dev/video0", "/dev/no-camera")
    )
    code, output = run_ier("gripper", f"rig:={rig_path}", f"run_dir:={tmp_path / 'run'}")
    assert code == 2
    assert all(text in output for text in ("/dev/no-adapter", "/dev/no-camera", "rig:=twin"))
    assert not (tmp_path / "run").exists()


def test_untested_rig_file_is_rejected(tmp_path):
    (tmp_path / "device").touch()
    changes = [(name, str(tmp_path / "device")) for name in ("/dev/ttyUSB0", "/dev/video0")]
    code, output = run_ier("gripper", f"rig:={write_rig_file(tmp_path, *changes)}")
    assert (code, "ier rig test" in output) == (2, True)
