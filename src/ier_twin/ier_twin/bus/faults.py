"""Fault injection for the emulated servo bus."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass

from ier_core.errors import InvalidInputError, suggest_names


@dataclass(frozen=True)
class FaultSpec:
    """A type of fault that can be injected."""

    description: str
    default_duration: float = 0.0  # Seconds; 0 is a single occurrence.
    needs_joint: bool = True


FAULTS = {
    "lost_reply": FaultSpec(
        "The servo executes the instruction, but its reply is lost, with those after it in a group."
    ),
    "corrupt_reply": FaultSpec("One bit of the servo's reply is flipped."),
    "empty_reply": FaultSpec("The servo's reply has a valid CRC and no data."),
    "silent": FaultSpec("The servo neither receives nor replies, and keeps its torque.", 1.0),
    "overload": FaultSpec("The servo shuts down for overload until it is rebooted."),
    "heat": FaultSpec("The servo is 3 °C below its shutdown temperature.", 3.0),
    "overheat": FaultSpec("The servo is too hot, and shuts down until it is rebooted.", 3.0),
    "voltage": FaultSpec("The servo's supply voltage is below its lower limit.", 1.0),
    "brown_out": FaultSpec("The servo loses power, and boots with its torque disabled."),
    "jam": FaultSpec("The joint is seized.", 3.0),
    "noise": FaultSpec("Stray bytes precede the replies.", needs_joint=False),
    "stall": FaultSpec("The adapter delays the replies.", 0.02, needs_joint=False),
    "unplug": FaultSpec(
        "The adapter is unplugged; the servos keep their power.", 1.0, needs_joint=False
    ),
    "power_cut": FaultSpec("Every servo loses power.", 1.0, needs_joint=False),
}


class FaultInjector:
    """The faults that have been injected into a bus with the servos of `joints`."""

    def __init__(self, joints: Iterable[str]) -> None:
        self._joints = list(joints)
        # Both by fault name and joint.
        self._pending_durations: dict[tuple[str, str], float] = {}
        self._end_times: dict[tuple[str, str], float] = {}

    def inject_fault(self, name: str, joint: str, duration: float) -> None:
        """Start the fault `name` for `duration` seconds, or for its default duration if 0."""
        if name not in FAULTS:
            raise InvalidInputError(f"unknown fault '{name}'. {suggest_names(name, FAULTS)}")
        spec = FAULTS[name]
        if spec.needs_joint and joint not in self._joints:
            raise InvalidInputError(
                f"{name} needs a joint, not '{joint}': give one of {self._joints}."
            )
        if math.isnan(duration) or duration < 0:
            raise InvalidInputError(
                f"a fault cannot last {duration} s: give 0 for its default duration, or more."
            )
        key = name, joint if spec.needs_joint else ""
        self._pending_durations[key] = duration or spec.default_duration

    def clear_faults(self) -> None:
        self._end_times.clear()
        self._pending_durations.clear()

    def is_fault_active(self, name: str, joint: str = "") -> bool:
        """Return whether a fault applies now. Its duration runs from the first such query."""
        key = name, joint
        if key in self._pending_durations:
            self._end_times[key] = time.monotonic() + self._pending_durations.pop(key)
            return True
        return key in self._end_times and time.monotonic() < self._end_times[key]
