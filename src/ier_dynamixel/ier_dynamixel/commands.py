"""Validate a joint command, and convert it to register values within the servos' limits."""

import math
from collections.abc import Sequence

from ier_core.errors import InvalidInputError
from ier_dynamixel.bus import ServoRegisters
from ier_dynamixel.control_tables import Registers
from ier_dynamixel.settings import BusSettings, Servo

_MAX_COMMAND_AGE = 0.5  # Seconds.


def build_target(servo: Servo, position: float, velocity: float = 0.0) -> Registers:
    """Return the registers that move `servo` to `position` (rad) at `velocity` (rad/s).

    Both are clamped to the limits, and a `velocity` of 0 means the limit. They share a packet, so
    that a servo that has just rebooted never moves at unlimited speed.
    """
    return {
        "goal": servo.encode_goal(position),
        "speed": servo.encode_speed(velocity or servo.max_speed),
    }


def parse_command(
    settings: BusSettings,
    joints: Sequence[str],
    positions: Sequence[float],
    velocities: Sequence[float],
    age: float,
) -> ServoRegisters:
    """Return the target of each servo in `joints`, or raise InvalidInputError.

    `positions` are in radians. `velocities` are in rad/s, and may be empty. `age` is the seconds
    since the command's stamp.
    """
    velocities = list(velocities) or [0.0] * len(joints)
    if not joints or len(set(joints).intersection(settings.joints)) < len(joints):
        raise InvalidInputError(
            f"name must list joints from {settings.joints}, once each; got {list(joints)!s:.100}."
        )
    if not len(joints) == len(positions) == len(velocities):
        raise InvalidInputError(
            f"{len(joints)} names need as many positions, and as many velocities or none; "
            f"got {len(positions)} and {len(velocities)}."
        )
    if not all(map(math.isfinite, [*positions, *velocities])) or min(velocities) < 0:
        raise InvalidInputError(
            "values must be finite, and velocity >= 0; "
            f"got position={list(positions)}, velocity={velocities}."
        )
    if abs(age) > _MAX_COMMAND_AGE:
        raise InvalidInputError(
            f"header.stamp must be zero or within {_MAX_COMMAND_AGE} s of the current time; "
            f"it is {age:.1f} s old."
        )
    servos = map(settings.get_servo, joints)
    return {
        servo: build_target(servo, position, velocity)
        for servo, position, velocity in zip(servos, positions, velocities, strict=True)
    }
