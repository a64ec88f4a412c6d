"""One servo's registers, decoded to SI units."""

from dataclasses import dataclass

from ier_dynamixel.control_tables import Registers
from ier_dynamixel.faults import FaultType
from ier_dynamixel.settings import Servo


@dataclass(frozen=True)
class ServoReading:
    """One servo's state. Signs follow the joint's direction."""

    joint: str
    id: int
    position: float  # rad
    goal: float  # rad
    velocity: float  # rad/s
    load: float  # Fraction of the stall value; of supply current on an XL330 or XC330.
    temperature: float  # °C
    voltage: float  # V
    is_torque_enabled: bool
    errors: tuple[FaultType, ...]


def decode_registers(servo: Servo, registers: Registers) -> ServoReading:
    """Convert the raw `registers` of `servo` to a reading in physical units."""
    return ServoReading(
        joint=servo.joint,
        id=servo.id,
        position=servo.ticks_to_radians(registers["position"]),
        goal=servo.ticks_to_radians(registers["goal"]),
        velocity=servo.sign * registers["velocity"] * servo.table.speed_unit,
        load=servo.sign * registers["load"] / servo.specs.stall_load,
        temperature=float(registers["temperature"]),
        voltage=registers["voltage"] / 10,
        is_torque_enabled=bool(registers["torque"]),
        errors=decode_errors(servo, registers),
    )


def decode_errors(servo: Servo, registers: Registers) -> tuple[FaultType, ...]:
    """Return the faults whose bits are set in the Hardware Error Status register."""
    error_bits = servo.table.error_bits
    return tuple(error for error, bit in error_bits.items() if registers["error"] >> bit & 1)
