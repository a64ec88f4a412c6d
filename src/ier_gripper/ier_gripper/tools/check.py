"""Scan the bus and the camera without moving anything, and list what differs from the rig file."""

import argparse
import math
import timeit
from contextlib import closing

from ier_core.system.console import format_command, get_logger, print_line
from ier_core.system.emergency_stop import CLEAR, get_stop_latch
from ier_dynamixel.bus import Bus
from ier_dynamixel.control_tables import BAUD_RATES, Registers, get_model_name
from ier_dynamixel.fault_detection import (
    find_hardware_fault,
    find_max_torque_fault,
    find_position_fault,
    find_setup_fault,
)
from ier_dynamixel.faults import ServoFault, explain_timeout
from ier_dynamixel.servo_group import ServoGroup
from ier_dynamixel.servo_state import decode_registers
from ier_dynamixel.settings import BusSettings, Servo
from ier_gripper.rig import read_rig
from ier_gripper.tools.arguments import add_rig_argument
from ier_gripper.tools.camera.check import check_camera

logger = get_logger(__name__)

add_arguments = add_rig_argument


def run_tool(args: argparse.Namespace) -> int:
    """Print every problem with the servos and the camera, and return the exit code."""
    rig = read_rig(args.rig)
    problems = check_servos(rig.bus) + check_camera(rig)
    for problem in problems:
        print_line(f"PROBLEM: {problem}")
    if not problems:
        print_line(f"The rig matches {args.rig}.")
    return 1 if problems else 0


def check_servos(settings: BusSettings) -> list[str]:
    """Log each servo's state, and return a description of each problem. Writes to no servo."""
    problems = []
    if get_stop_latch().is_set:
        problems.append(f"the emergency stop is on. When it is safe, run {format_command(CLEAR)}.")
    try:
        with closing(ServoGroup(settings)) as group:
            models = group.bus.scan_ids()
            snapshot = group.read_individually("model")
            if len(snapshot) == len(settings.servos):
                problems += _check_read_time(group)
        missing_servos = []
        for servo in settings.servos:
            if servo in snapshot or servo.id in models:
                problems += _check_servo(settings, servo, models.get(servo.id), snapshot.get(servo))
            else:
                missing_servos.append(servo)
        problems += _scan_other_baud_rates(settings, missing_servos)
    except ServoFault as fault:
        return [*problems, str(fault)]
    unlisted_ids = sorted(set(models) - {servo.id for servo in settings.servos})
    return problems + [
        f"ID {servo_id} ({get_model_name(models[servo_id])}) is not in the file."
        for servo_id in unlisted_ids
    ]


def _check_servo(
    settings: BusSettings, servo: Servo, model_number: int | None, registers: Registers | None
) -> list[str]:
    """Check a servo that replied to a ping with `model_number`, or to a read with `registers`."""
    if model_number is not None and model_number != servo.specs.number:
        return [f"{servo} is {get_model_name(model_number)}, but the rig file says {servo.model}."]
    if not registers:
        return [f"{servo} answers only pings. Set its Status Return Level to 2."]
    reading = decode_registers(servo, registers)
    logger.info(
        f"{servo}: {servo.model}, {math.degrees(reading.position):.0f}°, {reading.voltage} V, "
        f"{reading.temperature:.0f} °C, torque {'on' if reading.is_torque_enabled else 'off'}"
    )
    faults = (
        find_setup_fault(servo, registers, settings.pause_temperature),
        find_max_torque_fault(settings, servo, registers, margin=1),
        find_hardware_fault(servo, registers),
        find_position_fault(servo, registers),
    )
    return [str(fault) for fault in faults if fault]


def _scan_other_baud_rates(settings: BusSettings, missing_servos: list[Servo]) -> list[str]:
    """Search for `missing_servos`, starting at the X series' factory baud rate."""
    problems = []
    for baud in (*BAUD_RATES[1:], BAUD_RATES[0]):
        if missing_servos and baud != settings.baud:
            logger.info("Looking for %s at %d baud.", ", ".join(map(str, missing_servos)), baud)
            with closing(Bus(settings.port, baud)) as bus:
                models = bus.scan_ids()
            problems += [
                f"ID {servo_id} ({get_model_name(model_number)}) is at {baud} baud. "
                f"Set it to {settings.baud}."
                for servo_id, model_number in models.items()
            ]
            missing_servos = [servo for servo in missing_servos if servo.id not in models]
    return problems + [
        f"{servo} does not answer. Check its ID, cable and power." for servo in missing_servos
    ]


def _check_read_time(group: ServoGroup) -> list[str]:
    settings = group.settings
    read_time = min(timeit.repeat(lambda: group.bus.read(settings.servos), number=1, repeat=10))
    logger.info("Reading every servo takes %.1f ms.", read_time * 1000)
    if read_time < 1 / settings.rate:
        return []
    cause = explain_timeout("Set the adapter's latency timer to 1.")
    return [f"the bus is too slow for bus.rate {settings.rate:g}. {cause}"]
