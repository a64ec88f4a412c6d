"""The servo models and their control tables, from the ROBOTIS e-Manual."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto

from ier_dynamixel.faults import FaultType

RPM = math.tau / 60  # In rad/s.
# Indexed by the value of the Baud Rate register.
BAUD_RATES = (9600, 57600, 115200, 1_000_000, 2_000_000, 3_000_000, 4_000_000)
WATCHDOG_UNIT = 0.02  # Seconds per unit of the Bus Watchdog register.

Registers = dict[str, int]  # Raw values, by register name.

_SIGN_BIT = 1 << 10


class Encoding(Enum):
    """How a register represents a negative value."""

    UNSIGNED = auto()
    TWOS_COMPLEMENT = auto()
    SIGN_MAGNITUDE = auto()  # Bit 10 is the sign.


@dataclass(frozen=True)
class Register:
    """A little-endian integer of `size` bytes at `address` in a control table."""

    address: int
    size: int
    encoding: Encoding = Encoding.UNSIGNED

    @property
    def end(self) -> int:
        """The address after the last byte."""
        return self.address + self.size

    def encode(self, value: int) -> bytes:
        if value < 0 and self.encoding is Encoding.SIGN_MAGNITUDE:
            value = _SIGN_BIT - value
        return value.to_bytes(self.size, "little", signed=self.encoding is Encoding.TWOS_COMPLEMENT)

    def decode(self, data: bytes) -> int:
        value = int.from_bytes(data, "little", signed=self.encoding is Encoding.TWOS_COMPLEMENT)
        if value >= _SIGN_BIT and self.encoding is Encoding.SIGN_MAGNITUDE:
            return _SIGN_BIT - value
        return value


@dataclass(frozen=True, eq=False)
class ControlTable:
    """The registers and units of a servo series. One sync packet addresses one series."""

    registers: Mapping[str, Register]
    tick_count: int  # Goal positions run from 0 to tick_count - 1.
    tick_angle: float  # rad
    speed_unit: float  # rad/s
    full_effort: int  # The value of the "effort" register at full output.
    position_mode: int  # The value of the "mode" register for position control.
    led_on: int
    error_bits: Mapping[FaultType, int]  # Bit indexes in the "error" register.
    max_baud: int  # The highest of BAUD_RATES that the series supports.

    def is_eeprom(self, address: int) -> bool:
        return address < self.registers["torque"].address


XL320 = ControlTable(
    registers={
        "model": Register(0, 2),
        "firmware": Register(2, 1),
        "id": Register(3, 1),
        "baud": Register(4, 1),
        "return_delay": Register(5, 1),
        "min_position": Register(6, 2),
        "max_position": Register(8, 2),
        "mode": Register(11, 1),
        "max_temperature": Register(12, 1),
        "min_voltage": Register(13, 1),
        "max_voltage": Register(14, 1),
        "max_effort": Register(15, 2),
        "return_level": Register(17, 1),
        "shutdown": Register(18, 1),
        "torque": Register(24, 1),
        "led": Register(25, 1),
        "goal": Register(30, 2),
        "speed": Register(32, 2),
        "effort": Register(35, 2),
        "position": Register(37, 2),
        "velocity": Register(39, 2, Encoding.SIGN_MAGNITUDE),
        "load": Register(41, 2, Encoding.SIGN_MAGNITUDE),
        "voltage": Register(45, 1),
        "temperature": Register(46, 1),
        "error": Register(50, 1),
    },
    tick_count=1024,
    tick_angle=math.radians(300 / 1024),
    speed_unit=0.111 * RPM,
    full_effort=1023,
    position_mode=2,
    led_on=2,  # Green.
    error_bits={FaultType.OVERLOAD: 0, FaultType.HEAT: 1, FaultType.VOLTAGE: 2},
    max_baud=1_000_000,
)

X_SERIES = ControlTable(
    registers={
        "model": Register(0, 2),
        "firmware": Register(6, 1),
        "id": Register(7, 1),
        "baud": Register(8, 1),
        "return_delay": Register(9, 1),
        "drive_mode": Register(10, 1),
        "mode": Register(11, 1),
        "homing_offset": Register(20, 4, Encoding.TWOS_COMPLEMENT),
        "max_temperature": Register(31, 1),
        "max_voltage": Register(32, 2),
        "min_voltage": Register(34, 2),
        "max_effort": Register(36, 2),
        "max_position": Register(48, 4),
        "min_position": Register(52, 4),
        "shutdown": Register(63, 1),
        "torque": Register(64, 1),
        "led": Register(65, 1),
        "return_level": Register(68, 1),
        "error": Register(70, 1),
        "watchdog": Register(98, 1, Encoding.TWOS_COMPLEMENT),
        # Goal PWM, which caps the output in position mode.
        "effort": Register(100, 2, Encoding.TWOS_COMPLEMENT),
        "speed": Register(112, 4),
        "goal": Register(116, 4, Encoding.TWOS_COMPLEMENT),
        "load": Register(126, 2, Encoding.TWOS_COMPLEMENT),
        "velocity": Register(128, 4, Encoding.TWOS_COMPLEMENT),
        "position": Register(132, 4, Encoding.TWOS_COMPLEMENT),
        "voltage": Register(144, 2),
        "temperature": Register(146, 1),
    },
    tick_count=4096,
    tick_angle=math.tau / 4096,
    speed_unit=0.229 * RPM,
    full_effort=885,
    position_mode=3,
    led_on=1,
    error_bits={
        FaultType.OVERLOAD: 5,
        FaultType.HEAT: 2,
        FaultType.VOLTAGE: 0,
        FaultType.ENCODER: 3,
        FaultType.ELECTRICAL: 4,
    },
    max_baud=4_000_000,
)


@dataclass(frozen=True)
class Model:
    """A servo model's specifications at its recommended supply voltage."""

    number: int
    table: ControlTable
    voltage: float  # V
    stall_torque: float  # N·m
    free_speed: float  # rad/s, without load
    # What the load register reads at stall: 0.1 % steps (XL-320, XL430), motor current (XM430) or
    # supply current (XL330, XC330). Below full PWM, supply current is less than motor current.
    stall_load: float


MODELS = {
    "xl-320": Model(350, XL320, 7.4, 0.39, 114 * RPM, 1023),
    "xl330-m077": Model(1190, X_SERIES, 5.0, 0.215, 383 * RPM, 1470),
    "xl330-m288": Model(1200, X_SERIES, 5.0, 0.52, 103 * RPM, 1470),
    "xc330-t181": Model(1210, X_SERIES, 11.1, 0.76, 104 * RPM, 800),
    "xc330-t288": Model(1220, X_SERIES, 11.1, 0.92, 65 * RPM, 800),
    "xc330-m181": Model(1230, X_SERIES, 5.0, 0.60, 129 * RPM, 1800),
    "xc330-m288": Model(1240, X_SERIES, 5.0, 0.93, 81 * RPM, 1800),
    "xl430-w250": Model(1060, X_SERIES, 11.1, 1.4, 57 * RPM, 1000),
    "xm430-w350": Model(1020, X_SERIES, 12.0, 4.1, 46 * RPM, 2300 / 2.69),
    "xm430-w210": Model(1030, X_SERIES, 12.0, 3.0, 77 * RPM, 2300 / 2.69),
}


def get_model_name(number: int) -> str:
    """Return the name of the model whose Model Number register holds `number`."""
    names = {model.number: name.upper() for name, model in MODELS.items()}
    return names.get(number, f"model number {number}")
