"""The gripper's five joints, and the rig file's `bus` section, which lists their servos."""

from dataclasses import dataclass, replace

from ier_core.errors import InvalidInputError
from ier_dynamixel.settings import BusSettings, Servo

FINGERS = ("left_base", "right_base", "left_tip", "right_tip")
LIFT = "lift"
JOINTS = (*FINGERS, LIFT)
# The lift sinks without torque, and its rack has end stops. Applied where the file sets no value.
LIFT_DEFAULTS = {"hold_on_halt": True, "check_range": True}


@dataclass(frozen=True)
class GripperBusSettings(BusSettings):
    """A bus with one servo for each of JOINTS, in that order, and LIFT_DEFAULTS applied."""

    def __post_init__(self) -> None:
        if tuple(servo.joint for servo in self.servos) != JOINTS:
            raise InvalidInputError(f"bus.servos must list {', '.join(JOINTS)}, in that order.")
        for servo in self.fingers:
            if servo.hold_on_halt:
                raise InvalidInputError(
                    f"{servo} cannot have hold_on_halt: a halt must disable a finger's torque."
                )
        lift = self.lift
        for name, value in LIFT_DEFAULTS.items():
            if getattr(lift, name) is None:
                lift = replace(lift, **{name: value})  # type: ignore[arg-type]
        object.__setattr__(self, "servos", (*self.fingers, lift))
        super().__post_init__()

    @property
    def fingers(self) -> tuple[Servo, ...]:
        return self.servos[:-1]

    @property
    def lift(self) -> Servo:
        return self.servos[-1]
