"""sim.launch.py, under the real launch."""

import os
import shutil
import signal
from pathlib import Path

import pytest

pytest.importorskip("launch_pytest", reason="needs a ROS 2 install")

import launch_pytest
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource

from ier_bringup import arguments
from support.polling import wait_until
from support.runs import build_argv, read_csv_rows, read_run_results, run_ier, start_ier, train

FILE = Path(__file__).parents[2] / "launch/sim.launch.py"
ROS2_LAUNCH = ("ros2", "launch", str(FILE))
needs_ros2 = pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")


@launch_pytest.fixture
def included(tmp_path):
    (tmp_path / "parameters.yaml").write_text("/**: {ros__parameters: {gamma: 1, steps: 5}}")
    argv = build_argv(
        tmp_path / "run",
        steps="2e2",
        learning_rate="1e-3",
        env_options="[]",
        params_file=tmp_path / "parameters.yaml",
    )
    source = PythonLaunchDescriptionSource(str(FILE))
    include = IncludeLaunchDescription(
        source, launch_arguments=arguments.parse_arguments(argv).items()
    )
    return LaunchDescription([include, launch_pytest.actions.ReadyToTest()])


@pytest.mark.launch(fixture=included)
def test_it_trains_as_the_direct_transport_does_and_then_shuts_down(launch_context, tmp_path):
    wait_until(lambda: launch_context.is_shutdown, 90)
    yield
    expected = train(tmp_path / "direct", gamma=1.0, learning_rate=0.001)
    assert read_run_results(tmp_path / "run") == read_run_results(expected)


@needs_ros2
@pytest.mark.parametrize("transport", ["topics", "direct"])
def test_ctrl_c_saves(tmp_path, transport):
    argv = build_argv(tmp_path, steps="1e9", transport=transport)
    with start_ier(*argv, program=ROS2_LAUNCH) as process:
        wait_until(lambda: len(read_csv_rows(tmp_path)) > 3, 60)
        os.killpg(process.pid, signal.SIGINT)
        output = process.communicate()[0]
    assert (process.returncode, "Traceback" in output) == (0, False), output
    assert read_csv_rows(tmp_path, "events.csv")[-1]["kind"] == "stopped"


@needs_ros2
def test_sigint_for_launch_alone_stops_the_graph_although_stdin_is_a_terminal(tmp_path):
    terminal = os.openpty()
    with start_ier(
        *build_argv(tmp_path, steps="1e9"), program=ROS2_LAUNCH, stdin=terminal[1]
    ) as process:
        wait_until(lambda: read_csv_rows(tmp_path), 60)
        process.send_signal(signal.SIGINT)
        output = process.communicate()[0]
    for descriptor in terminal:
        os.close(descriptor)
    assert (process.returncode, "escalating" in output) == (0, False), output
    assert read_csv_rows(tmp_path, "events.csv")[-1]["kind"] == "stopped"


@needs_ros2
@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("stepz:=1", "Nearest: steps"),
        ("gamma:=2", "gamma cannot be '2'"),
        ("env:=cheeta-run", "Nearest: cheetah-run"),
    ],
)
def test_bad_input_exits_with_a_failure(tmp_path, argument, cause):
    code, output = run_ier(*build_argv(tmp_path / "run"), argument, program=ROS2_LAUNCH)
    assert (code != 0, cause in output, "Traceback" in output) == (True, True, False), output
    assert not (tmp_path / "run").exists()
