"""The dynamixel_driver executable: runs the driver node for the servos in a rig file."""

import signal
import sys
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rclpy.node import Node

from ier_core.config.schema import setting
from ier_core.system import emergency_stop
from ier_dynamixel.driver_node import DriverNode
from ier_gripper.nodes.parameters import PauseParameters
from ier_gripper.rig import read_rig
from ier_gripper.tools.self_test_result import is_hardware_port, require_passed
from ier_link import discovery
from ier_link.node import run_node
from ier_link.parameters import read_parameters


@dataclass(frozen=True)
class DriverParameters(PauseParameters):
    """The parameters of the dynamixel_driver node."""

    port: str = setting("", "The serial adapter. Overrides the rig file's bus.port.")
    stop_file: str = setting(
        "", "The file that stores the emergency stop; by default the user's.", path=True
    )
    torque_file: str = setting(
        "", "A file that exists until the servos confirm their halt.", path=True
    )


def run_driver(node: Node) -> None:
    """Drive the rig's servos until shutdown. Real servos require a passed self-test."""
    parameters = read_parameters(node, DriverParameters)
    rig = read_rig(parameters.rig)
    bus = replace(rig.bus, port=parameters.port or rig.bus.port)
    if is_hardware_port(bus.port):
        require_passed(replace(rig, bus=bus))
    stop_file = Path(parameters.stop_file or emergency_stop.get_stop_latch().path)
    pause_latch = parameters.pause_latch

    def store_pause() -> None:
        if not pause_latch.is_set:
            with suppress(OSError):  # The reset manager also pauses when it receives this state.
                pause_latch.set(emergency_stop.PAUSE_REASON)

    DriverNode(node, bus, stop_file, parameters.torque_file, on_stopped=store_pause).run()


def main() -> int:
    signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # It must still halt the servos after Ctrl-Z.
    discovery.disable_shared_memory()
    return run_node("dynamixel_driver", run_driver)


if __name__ == "__main__":
    sys.exit(main())
