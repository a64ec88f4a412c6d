"""Checks of a servo's registers. Each returns the fault that it finds, or None."""

import math

from ier_core.system.console import format_command
from ier_dynamixel.control_tables import XL320, Registers, get_model_name
from ier_dynamixel.faults import FaultType, ServoFault, explain_timeout
from ier_dynamixel.servo_state import decode_errors
from ier_dynamixel.settings import BusSettings, Servo

_RANGE_TOLERANCE = math.radians(15)
_ADVICE = {
    FaultType.OVERLOAD: "Check that nothing jams it.",
    FaultType.HEAT: "Let it cool.",
    FaultType.VOLTAGE: "Check its power supply.",
    FaultType.ENCODER: "It may need replacing.",
    FaultType.ELECTRICAL: "Check its wiring and power supply.",
}


def find_setup_fault(
    servo: Servo, registers: Registers, pause_temperature: float
) -> ServoFault | None:
    """Find an EEPROM value that changes the units, or shuts down before `pause_temperature`."""
    if registers["model"] != servo.specs.number:
        model = get_model_name(registers["model"])
        return _build_setup_fault(servo, f"is {model}, but the rig file says {servo.model}.")
    expected_values = {"mode": servo.table.position_mode, "drive_mode": 0, "homing_offset": 0}
    for name, expected in expected_values.items():
        if (actual := registers.get(name, expected)) != expected:
            return _build_setup_fault(
                servo,
                f"has {name.replace('_', ' ')} {actual}. Set it to {expected} in Dynamixel Wizard.",
            )
    if (max_temperature := registers["max_temperature"]) <= pause_temperature:
        return _build_setup_fault(
            servo, f"shuts down at {max_temperature} °C. Set bus.pause_temperature below that."
        )
    return None


def find_max_torque_fault(
    settings: BusSettings, servo: Servo, registers: Registers, margin: int = 0
) -> ServoFault | None:
    """Find a Max Torque that the driver leaves unchanged, below the raw limit plus `margin`."""
    full_effort, max_effort = servo.table.full_effort, registers["max_effort"]
    is_sufficient = max_effort >= min(servo.raw_torque_limit + margin, full_effort)
    if is_sufficient or "max_effort" in settings.get_eeprom_limits(servo):
        return None
    return _build_setup_fault(
        servo,
        f"has Max Torque {max_effort / full_effort:.2f} in its EEPROM, which is not above its "
        f"torque_limit of {servo.torque_limit:g}, so a sustained load may overload it. "
        "Set bus.eeprom_max_torque to 1 to restore the factory value.",
    )


def find_position_fault(servo: Servo, registers: Registers) -> ServoFault | None:
    """Find a position at which enabling torque is unsafe.

    Enabling torque wraps an X-series position into one turn. The path from a wrapped position to
    the goal then leads into an end stop.
    """
    ticks = registers["position"]
    angle = servo.ticks_to_radians(ticks)
    is_out_of_range = max(servo.low - angle, angle - servo.high) > _RANGE_TOLERANCE
    will_wrap = not (registers["torque"] or 0 <= ticks < servo.table.tick_count)
    if (servo.check_range and is_out_of_range) or will_wrap:
        return _build_setup_fault(
            servo,
            f"is at {math.degrees(angle):.0f}°, outside its limits {list(servo.limits)}. "
            "Move it back by hand.",
        )
    return None


def find_hardware_fault(servo: Servo, registers: Registers) -> ServoFault | None:
    """Find an error that the servo itself reports."""
    if not (errors := decode_errors(servo, registers)):
        return None
    conditions = f"{registers['voltage'] / 10} V, {registers['temperature']} °C"
    advice = _ADVICE[errors[0]]
    if errors[0] is FaultType.OVERLOAD and servo.table is XL320:
        advice += f" If it recurs, {format_command('rig check FILE')} checks its Max Torque."
    description = f"reports {' and '.join(errors)} at {conditions}. {advice}"
    return _build_fault(errors[0], servo, description)


def find_power_fault(servo: Servo, registers: Registers) -> ServoFault | None:
    """Find an expired bus watchdog or a reboot, in a servo that should be following its goal."""
    if has_watchdog_expired(registers):
        cause = explain_timeout("Check its cable, and that nothing suspends the driver.")
        description = f"stopped itself: its bus watchdog expired. {cause}"
        return _build_fault(FaultType.WATCHDOG, servo, description)
    has_speed_limit = 0 < registers["speed"] <= servo.encode_speed(servo.max_speed)
    has_torque_limit = registers["effort"] == servo.raw_torque_limit
    if not (registers["torque"] and registers["led"] and has_speed_limit and has_torque_limit):
        description = "lost its torque or its limits. Check its power supply."
        return _build_fault(FaultType.POWER, servo, description)
    return None


def has_watchdog_expired(registers: Registers) -> bool:
    """Return whether the bus watchdog has stopped the servo. An XL-320 has none."""
    return registers.get("watchdog", 0) < 0


def _build_setup_fault(servo: Servo, description: str) -> ServoFault:
    return _build_fault(FaultType.SETUP, servo, description)


def _build_fault(fault_type: FaultType, servo: Servo, description: str) -> ServoFault:
    return ServoFault(fault_type, f"{servo} {description}", servo.joint)
