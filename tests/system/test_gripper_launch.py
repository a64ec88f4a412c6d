"""gripper.launch.py, under the real launch."""

import shutil
import signal
from pathlib import Path

import pytest

pytest.importorskip("launch_pytest", reason="needs a ROS 2 install")

import launch_pytest
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource

from support.polling import wait_until
from support.runs import read_csv_rows, run_ier
from support.twin_graph import start_twin_graph, write_rig_file

FILE = Path(__file__).parents[2] / "launch/gripper.launch.py"


@launch_pytest.fixture
def included(tmp_path):
    short = write_rig_file(tmp_path, ("max_episode_steps: 20", "max_episode_steps: 2"))
    launch_arguments = {"rig": "twin", "twin_rig": str(short), "task": "goal", "steps": "3"}
    launch_arguments |= {"warmup_steps": "1", "run_dir": str(tmp_path / "run")}
    source = PythonLaunchDescriptionSource(str(FILE))
    include = IncludeLaunchDescription(source, launch_arguments=launch_arguments.items())
    return LaunchDescription([include, launch_pytest.actions.ReadyToTest()])


@pytest.mark.launch(fixture=included)
def test_it_trains_on_the_twin_and_then_shuts_down(launch_context, tmp_path):
    wait_until(lambda: launch_context.is_shutdown, 120)
    yield
    assert read_csv_rows(tmp_path / "run", "events.csv")[-1]["kind"] == "finished"
    assert [bool(row["goal_x"]) for row in read_csv_rows(tmp_path / "run", "steps.csv")] == [
        True
    ] * 3


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")
def test_without_hardware_it_fails_and_points_to_the_twin(tmp_path):
    absent = write_rig_file(tmp_path, ("/dev/ttyUSB0", "/dev/no-adapter"))
    code, output = run_ier(f"rig:={absent}", program=("ros2", "launch", str(FILE)))
    assert code != 0
    assert "no serial adapter at /dev/no-adapter" in output and "rig:=twin" in output


@pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")
def test_a_hung_driver_is_replaced_and_unconfirmed_torque_fails_the_launch(ros):
    with start_twin_graph(
        "agent:=false", command=(), program=("ros2", "launch", str(FILE))
    ) as graph:
        assert graph.call("reset_episode").success
        graph.kill("dynamixel_driver", signal.SIGSTOP)
        assert graph.are_fingers_disabled() and graph.call("reset_episode").success
        graph.inject("silent", "left_tip", -1.0)
        graph.process.send_signal(signal.SIGINT)
        output = graph.process.communicate()[0]
    assert (graph.process.returncode, "torque is off. Cut the power" in output) == (1, True), output
