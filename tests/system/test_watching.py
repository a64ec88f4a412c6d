"""Live runs, monitored and controlled from other processes."""

import csv
import shutil
import uuid
from contextlib import ExitStack

import psutil
import pytest

pytest.importorskip("rclpy")

from ier_interfaces.msg import AgentStatus
from ier_interfaces.srv import History
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from ier_link import qos, services
from ier_link.inbox import Inbox
from ier_link.node import spinning
from support.polling import wait_until
from support.runs import build_argv, read_csv_rows, read_run_results, run_ier, start_ier, train

SLOW = {"env": "support.envs:Counting-v0", "env_options": "[seconds=0.02]", "steps": 10**6}


@pytest.fixture(scope="class")
def runs(ros, tmp_path_factory):
    """Two live runs: child one's run_directory, by its namespace."""
    run_directories = {
        f"/run_{uuid.uuid4().hex[:8]}": tmp_path_factory.mktemp("run") for _ in range(2)
    }
    with ExitStack() as stack:
        for namespace, run_directory in run_directories.items():
            argv = build_argv(run_directory, namespace=namespace, **SLOW)
            stack.enter_context(start_ier("sim", *argv, stdout=None))
        wait_until(lambda: all(map(read_csv_rows, run_directories.values())), 90)
        yield run_directories


def call_service(node, name, service_type=Trigger, /, **request):
    client = node.create_client(service_type, name)
    assert client.wait_for_service(30)
    with spinning(node):
        return services.call_service(client, service_type.Request(**request), 30)


def read_event_kinds(run_directory):
    return [event["kind"] for event in read_csv_rows(run_directory, "events.csv")]


class TestTwoLiveRuns:
    def test_each_call_reaches_only_the_run_that_it_names(self, runs, node):
        (namespace, run_directory), (_, other) = runs.items()
        statuses = Inbox(node, AgentStatus, f"{namespace}/agent_status", qos.LATCHED)
        assert not call_service(node, f"{namespace}/resume").success
        assert call_service(node, f"{namespace}/pause").success
        wait_until(lambda: (status := statuses.take(1)) and status.state == "paused")
        assert "paused since" in run_ier("status", run_directory)[1]
        for service in ("save", "evaluate", "resume"):
            assert call_service(node, f"{namespace}/{service}").success

        def set_rn(value):
            change = [Parameter("rn", value=value).to_parameter_msg()]
            name = f"{namespace}/ier_agent/set_parameters"
            return call_service(node, name, SetParameters, parameters=change).results[0]

        assert "out of range" in set_rn(-1).reason and set_rn(5).successful
        wait_until(lambda: "changed" in read_event_kinds(run_directory))
        wait_until(
            lambda: (
                call_service(node, f"{namespace}/reset_episode")
                and "fault" in read_event_kinds(run_directory)
            )
        )
        assert read_event_kinds(run_directory)[:5] == [
            "paused",
            "saved",
            "evaluated",
            "resumed",
            "changed",
        ]
        wait_until(lambda: {*read_event_kinds(run_directory)[5:]} == {"reset", "fault"})
        assert read_event_kinds(other) == []

    def test_a_late_viewer_gets_the_whole_run_and_then_only_what_is_new(self, runs, node):
        namespace, run_directory = list(runs.items())[1]
        first = call_service(node, f"{namespace}/history", History)
        wait_until(lambda: (run_directory / "episodes.csv").stat().st_size > first.known[0])
        more = call_service(
            node, f"{namespace}/history", History, agent=first.agent, known=first.known
        )
        rows = list(csv.DictReader((first.tables[0] + more.tables[0]).splitlines()))
        assert more.tables[0] and rows == read_csv_rows(run_directory)[: len(rows)]

    @pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")
    def test_the_documented_commands_work_from_a_fresh_shell(self, runs):
        (_, other), (namespace, run_directory) = runs.items()
        before = read_event_kinds(other)
        fresh = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "FASTRTPS_DEFAULT_PROFILES_FILE": ""}
        for service in ("pause", "save", "evaluate", "resume"):
            argv = "service", "call", f"{namespace}/{service}", "std_srvs/srv/Trigger"
            assert "success=True" in run_ier(*argv, program=["ros2"], environment=fresh)[1]
        argv = "param", "set", "--no-daemon", "--spin-time=3", f"{namespace}/ier_agent", "rn", "5"
        assert "successful" in run_ier(*argv, program=["ros2"], environment=fresh)[1]
        wait_until(
            lambda: (
                read_event_kinds(run_directory)
                == ["paused", "saved", "evaluated", "resumed", "changed"]
            )
        )
        assert read_event_kinds(other) == before


def test_images_are_published_to_a_subscriber_and_change_no_result(node, tmp_path):
    settings = {"env": "cheetah-run", "steps": 2500, "eval_every": 0}
    images = Inbox(node, Image, "image", qos.NEWEST)
    code, output = run_ier(
        "sim", *build_argv(tmp_path / "a", namespace=node.get_namespace(), **settings)
    )
    if "cannot draw" in output:
        pytest.skip("needs EGL")
    image = images.take(0)
    assert (code, image.encoding, image.width) == (0, "rgb8", 320) and len(set(image.data)) > 50
    assert read_run_results(tmp_path / "a") == read_run_results(train(tmp_path / "b", **settings))


def test_a_task_that_cannot_be_rendered_still_trains(node, tmp_path):
    Inbox(node, Image, "image", qos.NEWEST)
    argv = build_argv(
        tmp_path, namespace=node.get_namespace(), **SLOW | {"steps": 40, "eval_every": 0}
    )
    code, output = run_ier("sim", *argv)
    assert (code, output.count("cannot draw this task")) == (0, 1)


def test_a_killed_agent_runs_the_notify_command(ros, tmp_path):
    command = f'echo "$IER_EVENT: $IER_DETAIL" > {tmp_path / "notified"}'
    with start_ier("sim", *build_argv(tmp_path / "run", notify=command, **SLOW)) as process:
        wait_until(lambda: read_csv_rows(tmp_path / "run"), 60)
        children = psutil.Process(process.pid).children()
        next(child for child in children if "ier_agent.ier_agent" in child.cmdline()).kill()
        process.communicate()
    assert (tmp_path / "notified").read_text() == "failed: ier_agent was killed by SIGKILL.\n"


@pytest.mark.parametrize("argv", [["sim", "rqt:=true"], ["gripper", "rig:=twin", "rviz:=true"]])
def test_a_viewer_that_is_not_installed_is_named(argv):
    code, output = run_ier(*argv, environment={"AMENT_PREFIX_PATH": ""})
    assert (code, "ros-jazzy-r" in output) == (2, True)
