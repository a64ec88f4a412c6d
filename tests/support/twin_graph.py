"""Run `ier gripper rig:=twin`, with clients for its services and the twin's ground truth."""

import math
import signal
import uuid
from contextlib import contextmanager, suppress
from functools import partial
from tempfile import TemporaryDirectory

import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from ier_interfaces.msg import RigStatus, TwinTruth
from ier_interfaces.srv import InjectFault
from std_srvs.srv import Trigger

from ier_gripper.rig import PAPER_RIG
from ier_link import qos, services
from ier_link.node import spinning
from support.polling import wait_until
from support.runs import run_ier, start_ier


def write_rig_file(directory, *changes):
    """Write the paper's rig file with some of its text replaced."""
    text = PAPER_RIG.read_text().replace(": camera.yaml", f": {PAPER_RIG.with_name('camera.yaml')}")
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (directory / "rig.yaml").write_text(text)
    return directory / "rig.yaml"


def get_stamp_seconds(message):
    return message.header.stamp.sec + message.header.stamp.nanosec / 1e9


class Graph:
    def __init__(self, node, process, environment):
        self.node, self.process, self.environment = node, process, environment
        self.truths, self.statuses, self.health = [], [], {}
        node.create_subscription(TwinTruth, "twin/truth", self.truths.append, qos.RELIABLE)
        node.create_subscription(RigStatus, "rig_status", self.statuses.append, qos.HISTORY)
        node.create_subscription(DiagnosticArray, "diagnostics", self._on_diagnostics, 50)
        self._clients = {}

    def _on_diagnostics(self, array):
        self.health |= {status.name: status for status in array.status}

    def call(self, name, service_type=Trigger, /, **request):
        if name not in self._clients:
            self._clients[name] = self.node.create_client(service_type, name)
        assert self._clients[name].wait_for_service(30)
        # A request is lost if it goes out before a respawned node has been matched.
        timeout = 60 if name == "reset_episode" else 3
        send_request = partial(
            services.call_service, self._clients[name], service_type.Request(**request), timeout
        )
        return wait_until(send_request)

    def inject(self, kind, joint="", seconds=0.0):
        response = self.call(
            "twin/inject_fault", InjectFault, kind=kind, joint=joint, seconds=seconds
        )
        assert response.success, response.message

    def wait_for_state(self, state, timeout=30):
        return wait_until(lambda: self.statuses and self.statuses[-1].state == state, timeout)

    def are_fingers_disabled(self):
        return all(map(math.isnan, self.truths[-1].goals[:4]))

    def run_control_command(self, command):
        """Run an `ier` control command on this graph; return its exit code and output."""
        namespace = f"namespace:={self.node.get_namespace()}"
        return run_ier(command, namespace, environment=self.environment)

    def find_node(self, name):
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                if any(argument.endswith((f".{name}", f"/{name}")) for argument in child.cmdline()):
                    return child
        return None

    def kill(self, name, number=signal.SIGKILL):
        """Returns once the node has been started again."""
        (process := wait_until(lambda: self.find_node(name))).send_signal(number)
        wait_until(lambda: self.find_node(name) not in (None, process))


@contextmanager
def start_twin_graph(*settings, command=("gripper",), state_directory=None, **options):
    """Its emergency stop is its own, unless `state_directory` is given."""
    node = rclpy.create_node("operator", namespace=f"/test_{uuid.uuid4().hex[:8]}")
    arguments = *command, "rig:=twin", f"namespace:={node.get_namespace()}", *settings
    try:
        with TemporaryDirectory() as temporary_directory:
            environment = {"XDG_STATE_HOME": str(state_directory or temporary_directory)}
            with start_ier(*arguments, environment=environment, **options) as process:
                graph = Graph(node, process, environment)
                with spinning(node):
                    yield graph
    finally:
        node.destroy_node()
