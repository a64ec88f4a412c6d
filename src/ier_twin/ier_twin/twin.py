"""The twin node: emulates the serial adapter and the camera, and injects faults on request."""

import math
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import cv2
from ier_interfaces.msg import TwinTruth
from ier_interfaces.srv import InjectFault
from rclpy.node import Node
from std_msgs.msg import Header

from ier_core.config.schema import setting
from ier_core.errors import InvalidInputError, TriggerResult
from ier_core.system import shutdown
from ier_gripper.joints import FINGERS
from ier_gripper.nodes.parameters import RigParameters
from ier_gripper.rig import read_rig
from ier_link import diagnostics, parameters, qos, services
from ier_link.node import run_node, spinning
from ier_twin.devices import EmulatedHardware

_GROUND_TRUTH_PERIOD = 0.02
_TORQUE_OFF_TIMEOUT = 3.0  # At shutdown, for the driver to disable the torque.
_READ_BACK_SECONDS = 1.0  # After that, for the driver to confirm it.


@dataclass(frozen=True)
class TwinParameters(RigParameters):
    """The parameters of the twin node."""

    port: str = setting("twin-port", "The path of the emulated serial adapter.", path=True)
    source: str = setting("twin-camera", "The path of the emulated camera.", path=True)


class TwinNode:
    """Creates on `node` the interfaces that docs/nodes/twin.md lists."""

    def __init__(self, node: Node) -> None:
        settings = parameters.read_parameters(node, TwinParameters)
        self._hardware = EmulatedHardware(
            read_rig(settings.rig), Path(settings.port), Path(settings.source)
        )
        self._node, self._fault_count = node, 0
        self._truth_publisher = node.create_publisher(TwinTruth, "twin/truth", qos.RELIABLE)
        node.create_service(InjectFault, "twin/inject_fault", self._handle_inject_fault)
        services.create_trigger_service(node, "twin/repair", self._handle_repair)
        diagnostics.publish_diagnostics(
            node, lambda: (diagnostics.OK, "simulating", {"faults": self._fault_count})
        )

    def serve_devices(self) -> None:
        """Serve until a shutdown is requested and the driver has disabled the fingers' torque."""
        hardware = self._hardware
        with hardware.open_devices(), spinning(self._node):
            while not shutdown.requested.is_set():
                hardware.serve_bus(_GROUND_TRUTH_PERIOD)
                self._publish_ground_truth()
            deadline = time.monotonic() + _TORQUE_OFF_TIMEOUT
            fingers = [hardware.bus.devices[joint] for joint in FINGERS]
            while time.monotonic() < deadline and any(
                servo.get_motor_command() for servo in fingers
            ):
                hardware.serve_bus(_GROUND_TRUTH_PERIOD)
            hardware.serve_bus(_READ_BACK_SECONDS)

    def _publish_ground_truth(self) -> None:
        if not self._truth_publisher.get_subscription_count():
            return
        bus, simulation = self._hardware.bus, self._hardware.simulation
        with bus.lock:
            bus.advance_simulation()
            commands = [
                servo.get_motor_command() or (math.nan,) * 3 for servo in bus.devices.values()
            ]
            goals, speed_limits, torque_limits = (
                list(map(float, column)) for column in zip(*commands, strict=True)
            )
            truth = TwinTruth(
                header=Header(stamp=self._node.get_clock().now().to_msg()),
                cube_point=simulation.cube_point,
                held=simulation.is_cube_held,
                angles=simulation.positions.tolist(),
                goals=goals,
                speed_limits=speed_limits,
                torque_limits=torque_limits,
            )
        self._truth_publisher.publish(truth)

    def _handle_inject_fault(
        self, request: InjectFault.Request, response: InjectFault.Response
    ) -> InjectFault.Response:
        try:
            self._hardware.inject_fault(
                request.kind, request.joint, request.marker, request.seconds
            )
        except InvalidInputError as error:
            response.message = str(error)
        else:
            response.success = True
            self._fault_count += 1
        return response

    def _handle_repair(self) -> TriggerResult:
        self._hardware.clear_faults()
        return True, "every injected fault has ended."


def main() -> int:
    signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # Ctrl-Z would not suspend real hardware.
    cv2.setNumThreads(1)  # Leaves the other cores to the learner.
    return run_node("twin", lambda node: TwinNode(node).serve_devices())


if __name__ == "__main__":
    sys.exit(main())
