"""The `bus` section of a rig file. Its settings are in degrees, and its methods use radians."""

import math
from dataclasses import dataclass

from ier_core.config.schema import REQUIRED, setting
from ier_core.errors import InvalidInputError, suggest_names
from ier_dynamixel.control_tables import BAUD_RATES, MODELS, XL320, ControlTable, Model, Registers

# On a slower bus, a reply in progress would delay the emergency stop.
_ALLOWED_BAUD_RATES = tuple(baud for baud in BAUD_RATES if baud >= 1_000_000)


@dataclass(frozen=True)
class Servo:
    """One servo: its address, how it is mounted, and its limits. A tick is one encoder step."""

    joint: str = setting(REQUIRED, "The name of the joint that this servo drives.")
    id: int = setting(REQUIRED, "The servo's ID on the bus.", low=0, high=252)
    model: str = setting(REQUIRED, "The servo's model, such as XL-320 or XL330-M077.")
    zero_position: int = setting(
        REQUIRED, "The encoder position at a joint angle of 0, in ticks.", low=0, high=4095
    )
    limits: tuple[float, float] = setting(REQUIRED, "The minimum and maximum angle, in degrees.")
    max_velocity: float = setting(
        REQUIRED, "The velocity limit, in degrees per second.", low=2, high=680
    )
    torque_limit: float = setting(
        REQUIRED, "The torque limit, as a fraction of the stall torque.", low=0.01, high=1
    )
    reversed: bool = setting(False, "Whether the angle decreases as the ticks increase.")
    hold_on_halt: bool | None = setting(
        None,
        "Whether a halt holds the joint's position instead of disabling its torque.",
        omit_default=True,
    )
    check_range: bool | None = setting(
        None,
        "Whether the driver enables no torque while this joint is over 15 degrees outside its "
        "limits.",
        omit_default=True,
    )

    def __post_init__(self) -> None:
        if self.model.lower() not in MODELS:
            suggestion = suggest_names(self.model, map(str.upper, MODELS))
            raise InvalidInputError(
                f"{self.joint} has the unknown model '{self.model}'. {suggestion}"
            )
        min_degrees, max_degrees = sorted(
            math.degrees(self.ticks_to_radians(ticks)) for ticks in (0, self.table.tick_count - 1)
        )
        if not min_degrees <= self.limits[0] <= self.limits[1] - 1 <= max_degrees - 1:
            raise InvalidInputError(
                f"{self.joint} cannot have the limits {list(self.limits)}: give the lower first, "
                f"both between {math.ceil(min_degrees)} and {math.floor(max_degrees)} degrees."
            )

    def __hash__(self) -> int:
        return self.id

    def __str__(self) -> str:
        return f"{self.joint} (ID {self.id})"

    @property
    def specs(self) -> Model:
        return MODELS[self.model.lower()]

    @property
    def table(self) -> ControlTable:
        return self.specs.table

    @property
    def sign(self) -> int:
        return -1 if self.reversed else 1

    @property
    def low(self) -> float:
        """The minimum angle, in radians."""
        return math.radians(self.limits[0])

    @property
    def high(self) -> float:
        """The maximum angle, in radians."""
        return math.radians(self.limits[1])

    @property
    def max_speed(self) -> float:
        """`max_velocity` in rad/s."""
        return math.radians(self.max_velocity)

    @property
    def max_torque(self) -> float:
        """`torque_limit` in N·m."""
        return self.torque_limit * self.specs.stall_torque

    @property
    def raw_torque_limit(self) -> int:
        """`torque_limit` as a value of the "effort" register."""
        return math.floor(self.torque_limit * self.table.full_effort)

    def ticks_to_radians(self, ticks: float) -> float:
        return self.sign * (ticks - self.zero_position) * self.table.tick_angle

    def radians_to_ticks(self, angle: float) -> float:
        return self.zero_position + self.sign * angle / self.table.tick_angle

    def encode_goal(self, angle: float) -> int:
        """Return the tick within the limits that is nearest to `angle`, which is in radians."""
        low, high = sorted((self.radians_to_ticks(self.low), self.radians_to_ticks(self.high)))
        return round(min(max(self.radians_to_ticks(angle), math.ceil(low)), math.floor(high)))

    def encode_speed(self, speed: float) -> int:
        """Return the register value for `speed` in rad/s, clamped to `max_speed`.

        It is never 0, which a servo reads as unlimited.
        """
        return max(math.floor(min(speed, self.max_speed) / self.table.speed_unit), 1)


@dataclass(frozen=True)
class BusSettings:
    """A serial bus, its servos, and the driver's timeouts and temperature thresholds."""

    servos: tuple[Servo, ...] = setting(REQUIRED, "One servo for each joint.")
    port: str = setting("/dev/ttyUSB0", "The serial adapter; a /dev/serial/by-id/ path is stable.")
    baud: int = setting(1_000_000, "The baud rate, in bits per second.")
    rate: float = setting(50.0, "The rate at which the servos are read, in Hz.", low=20, high=200)
    command_timeout: float = setting(
        2.0, "Seconds without a command before the driver halts the servos.", above=0, high=30
    )
    response_timeout: float = setting(
        0.5, "Seconds without a reply before a fault.", low=0.1, high=2.5
    )
    pause_temperature: float = setting(
        58.0, "The temperature that starts a cooling pause, in °C.", high=75
    )
    resume_temperature: float = setting(
        48.0, "The temperature that ends a cooling pause, in °C.", low=20
    )
    eeprom_max_torque: float | None = setting(
        None,
        "The Max Torque to write to each XL-320's EEPROM, as a fraction of the stall torque; 1 is "
        "the factory value. Unset, the register is not changed.",
        low=0.01,
        high=1,
        omit_default=True,
    )

    def __post_init__(self) -> None:
        self._validate_servos()
        self._validate_baud()
        for servo in self.servos:
            if servo.table is XL320 and (self.eeprom_max_torque or 1) < servo.torque_limit:
                raise InvalidInputError(
                    f"bus.eeprom_max_torque cannot be {self.eeprom_max_torque:g}: "
                    f"give at least the torque of {servo}, {servo.torque_limit:g}."
                )
        if self.resume_temperature >= self.pause_temperature:
            raise InvalidInputError(
                f"bus.resume_temperature cannot be {self.resume_temperature:g}: "
                "give less than bus.pause_temperature."
            )

    @property
    def joints(self) -> list[str]:
        """The joint names, in the order of `servos`."""
        return [servo.joint for servo in self.servos]

    def get_servo(self, joint: str) -> Servo:
        return self.servos[self.joints.index(joint)]

    def get_eeprom_limits(self, servo: Servo) -> Registers:
        """Return the register values that `servo` must keep through a power loss."""
        low, high = sorted((servo.encode_goal(servo.low), servo.encode_goal(servo.high)))
        limits = {"min_position": low, "max_position": high}
        # An XL-320 may detect overload relative to Max Torque, so it is written only on request.
        max_torque = self.eeprom_max_torque if servo.table is XL320 else servo.torque_limit
        if max_torque is not None:
            limits["max_effort"] = math.floor(max_torque * servo.table.full_effort)
        return limits

    def _validate_servos(self) -> None:
        if not self.servos:
            raise InvalidInputError("bus.servos is empty: list at least one servo.")
        joints, ids = self.joints, [servo.id for servo in self.servos]
        if not all(joints) or len(set(joints)) < len(joints):
            raise InvalidInputError(
                f"bus.servos has the joints {joints}: give each servo its own joint name."
            )
        if len(set(ids)) < len(ids):
            raise InvalidInputError(f"bus.servos has the IDs {ids}: give each servo its own.")

    def _validate_baud(self) -> None:
        slowest_servo = min(self.servos, key=lambda servo: servo.table.max_baud)
        if self.baud > (max_baud := slowest_servo.table.max_baud):
            raise InvalidInputError(
                f"bus.baud cannot be {self.baud}: {slowest_servo} is an {slowest_servo.model}, "
                f"which is limited to {max_baud}."
            )
        if self.baud not in _ALLOWED_BAUD_RATES:
            choices = [baud for baud in _ALLOWED_BAUD_RATES if baud <= max_baud]
            raise InvalidInputError(f"bus.baud cannot be {self.baud}: give one of {choices}.")
