"""The protocols and data types between the task and a rig, which is devices or a simulator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

from ier_vision.detections import Detections

Event = tuple[str, str]  # The columns `kind` and `detail` of events.csv.


@dataclass(frozen=True)
class SensorSnapshot:
    """One frame's detections, and the servo readings at that time in the order of bus.servos."""

    time: float  # The frame's exposure time, in seconds on the rig's clock.
    angles: Sequence[float]  # rad
    loads: Sequence[float]  # Signed fractions of the stall value; see ServoState.msg.
    temperatures: Sequence[float]  # °C
    detections: Detections

    @classmethod
    def from_servos(cls, time: float, servos: Sequence[Any], detections: Detections) -> Self:
        """Build a snapshot from `servos`, which are ServoReadings or ServoState messages."""
        values = ((servo.position, servo.load, servo.temperature) for servo in servos)
        angles, loads, temperatures = zip(*values, strict=True)
        return cls(time, angles, loads, temperatures, detections)


class Rig(Protocol):
    """Servos and a camera. Any method may raise StepFault."""

    def now(self) -> float:
        """Return the time on the rig's clock, in seconds."""

    def move_joints(self, angles: Sequence[float]) -> None:
        """Set the target of every joint, in radians with the lift last. Does not block."""

    def wait(self, seconds: float) -> None:
        """Block for `seconds`, while the servos continue towards their targets."""

    def read_sensors(self, after: float) -> SensorSnapshot:
        """Block until the first frame exposed later than `after`, even if it shows no marker."""


class RecoverableRig(Rig, Protocol):
    """A rig that is shared with other nodes, and whose faults can be recovered from."""

    def start_monitoring(self) -> None:
        """Discard earlier faults. Raises StepFault if the servos cannot follow commands now."""

    def set_command_owner(self, owner: str) -> None:
        """Send commands as `owner` ("NAME/LEASE") until the next `start_monitoring`."""

    def wait_idle(self, seconds: float) -> None:
        """Block for `seconds`. Nothing is commanded or monitored until `start_monitoring`."""

    def recover_servos(self) -> None:
        """Try to reconnect and reboot the servos, if the driver reports a fault."""
