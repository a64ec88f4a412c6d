"""The dynamixel_driver node as a process on the twin's servos, and a client for it."""

import subprocess
import sys
from contextlib import contextmanager
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray
from ier_interfaces.msg import ServoStates
from sensor_msgs.msg import JointState
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from ier_gripper.joints import JOINTS
from ier_gripper.rig import PAPER_RIG
from ier_link.node import spinning
from support.polling import wait_until
from support.servos import GRASP, start_twin_servos

TOPICS = {"joint_states": JointState, "servo_states": ServoStates, "diagnostics": DiagnosticArray}
SERVICES = ("emergency_stop", "/emergency_stop", "clear_emergency_stop", "recover_servos")


class DriverProcess:
    """Keeps the driver's state files in `directory`, and each topic's last message in `latest`."""

    def __init__(self, node, twin, directory):
        self.node, self.twin, self.directory = node, twin, directory
        self.latest, self.process = {}, None
        self._command_publisher = node.create_publisher(JointState, "joint_commands", 10)
        for topic, message_type in TOPICS.items():
            node.create_subscription(message_type, topic, partial(self._store_message, topic), 10)
        self._clients = {name: node.create_client(Trigger, name) for name in SERVICES}

    def start(self):
        parameters = {"rig": PAPER_RIG, "port": self.twin.bus.port}
        for name in ("stop", "pause", "torque"):
            parameters[f"{name}_file"] = self.directory / name
        argv = [sys.executable, "-m", "ier_gripper.nodes.dynamixel_driver", "--ros-args"]
        argv += ["-r", f"__ns:={self.node.get_namespace()}"]
        for name, value in parameters.items():
            argv += ["-p", f"{name}:={value}"]
        self.process = subprocess.Popen(argv, process_group=0)  # Or SIGTSTP may be discarded.

    def kill(self):
        self.process.kill()
        self.process.wait()

    def wait_for_state(self, state):
        """Return the next servo_states message in `state`."""

        def get_matching_message():
            message = self.latest.get("servo_states")
            return message if message and message.state == state else None

        self.latest.pop("servo_states", None)
        return wait_until(get_matching_message)

    def publish_command(self, position, header):
        self._command_publisher.publish(JointState(header=header, name=JOINTS, position=position))

    def command_until(self, condition, position=GRASP):
        """Publish `position` repeatedly, with an empty header, until `condition` holds."""
        wait_until(lambda: self.publish_command(position, Header()) or condition())

    def call_service_async(self, name):
        assert self._clients[name].wait_for_service(30)
        return self._clients[name].call_async(Trigger.Request())

    def call_service(self, name):
        return wait_until(self.call_service_async(name).result)

    def _store_message(self, topic, message):
        self.latest[topic] = message


@contextmanager
def start_active_driver(node, directory):
    with start_twin_servos(directory) as twin:
        driver = DriverProcess(node, twin, directory)
        with spinning(node):
            driver.start()
            try:
                driver.command_until(twin.are_all_enabled)
                yield driver
            finally:
                driver.kill()
