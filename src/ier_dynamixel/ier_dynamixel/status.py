"""The status that the driver publishes once per cycle."""

from dataclasses import dataclass
from enum import StrEnum

from ier_dynamixel.faults import FaultType
from ier_dynamixel.ownership import CommandId
from ier_dynamixel.servo_state import ServoReading


class DriverState(StrEnum):
    """The values of the `state` field of ServoStates.msg, which describes them."""

    RELAXED = "relaxed"
    ACTIVE = "active"
    COOLING = "cooling"
    FAULT = "fault"
    RECOVERING = "recovering"
    STOPPED = "stopped"


# The states that a command cannot end, and that an operator should know about.
BLOCKED_STATES = (DriverState.COOLING, DriverState.FAULT, DriverState.STOPPED)


@dataclass
class DriverCounters:
    """Event counts since the driver started."""

    interruptions: int = 0  # Transitions out of the active state.
    retries: int = 0  # Incomplete readings that were requested again.
    overruns: int = 0  # Cycles that exceeded their period.
    rejections: int = 0  # Commands that were invalid, too old, or from another owner.


@dataclass(frozen=True)
class DriverStatus:
    """The driver's state and readings at the end of a cycle."""

    time: float  # When the readings were requested, by time.monotonic.
    state: DriverState
    message: str  # The cause of the state, for the operator.
    fault_type: FaultType | None
    fault_joint: str  # Empty unless the fault is one servo's.
    counters: DriverCounters
    servos: tuple[ServoReading, ...]  # In the order of the settings; empty if a reply was lost.
    command_id: CommandId  # The owner's latest command that was read back from every servo.
