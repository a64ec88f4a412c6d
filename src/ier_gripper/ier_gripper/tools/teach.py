"""Record each joint's zero, direction and limits, and the poses, by hand with torque off."""

import argparse
import math
import shlex
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace

from ier_core.errors import Failure, InvalidInputError
from ier_core.system.console import format_command, print_line
from ier_dynamixel.fault_detection import find_setup_fault
from ier_dynamixel.servo_group import ServoGroup
from ier_dynamixel.settings import BusSettings, Servo
from ier_gripper.task.settings import PoseSettings
from ier_gripper.tools.arguments import add_rig_argument, prompt_operator, read_writable_rig
from ier_gripper.tools.rig_file_writer import update_rig_file

_MIN_TRAVEL_DEGREES = 5
_INSTRUCTIONS = {  # By pose.
    "zero": "Hold both fingers straight down.",
    "outer": "Turn every finger joint as far outwards as training may take it.",
    "inner": "Turn every finger joint as far inwards as training may take it.",
    "open": "Open the fingers so that the cube can rise between them.",
    "grasp": "Without the cube, close the fingertips to a little less than its width.",
    "lowered": "Lower the lift until it is level with the bottom of the tray.",
    "raised": "Raise the lift until the cube's centre would be between the fingertips.",
}

add_arguments = add_rig_argument


def run_tool(args: argparse.Namespace) -> int:
    """Record the poses that the operator sets by hand, and write them to the rig file."""
    rig = read_writable_rig(args.rig)
    ticks = _record_poses(rig.bus)
    results = [_calibrate_finger(servo, ticks[servo]) for servo in rig.bus.fingers]
    fingers, open_angles, grasp_angles = zip(*results, strict=True)
    lift = _calibrate_lift(rig.bus.lift, ticks[rig.bus.lift])
    servos, poses = (*fingers, lift), PoseSettings(open_angles, grasp_angles, *lift.limits)
    update_rig_file(replace(rig, bus=replace(rig.bus, servos=servos), poses=poses))
    for old_servo, servo in zip(rig.bus.servos, servos, strict=True):
        print_line(f"{servo}: {_describe_mounting(servo)} (was {_describe_mounting(old_servo)})")
    command = format_command(f"rig test {shlex.quote(str(args.rig))}")
    print_line(f"Wrote {args.rig}. Next, run {command}.")
    return 0


def _record_poses(settings: BusSettings) -> dict[Servo, dict[str, int]]:
    """Disable the torque, prompt for each pose, and return each servo's ticks by pose."""
    ticks: dict[Servo, dict[str, int]] = {servo: {} for servo in settings.servos}
    with closing(ServoGroup(settings)) as group:
        for servo, registers in group.read_all("model").items():
            if fault := find_setup_fault(servo, registers, settings.pause_temperature):
                raise fault
        prompt_operator("Torque will go off, and the lift may sink. Take the cube away.")
        group.disable_all_torque()
        for pose, instruction in _INSTRUCTIONS.items():
            prompt_operator(instruction)
            for servo, registers in group.read_all().items():
                ticks[servo][pose] = registers["position"]
    return ticks


def _calibrate_finger(servo: Servo, ticks: Mapping[str, int]) -> tuple[Servo, float, float]:
    """Return `servo` with limits that include its poses, and its open and grasp angles."""
    zero_position, angles = _compute_angles(servo, ticks, "zero", "outer", "inner")
    finger_angles = [angles[pose] for pose in ("outer", "inner", "open", "grasp")]
    is_reversed = ticks["inner"] < ticks["outer"]
    calibrated_servo = _replace_mounting(servo, zero_position, is_reversed, finger_angles)
    return calibrated_servo, angles["open"], angles["grasp"]


def _calibrate_lift(servo: Servo, ticks: Mapping[str, int]) -> Servo:
    zero_position, angles = _compute_angles(servo, ticks, "lowered", "lowered", "raised")
    is_reversed = ticks["raised"] < ticks["lowered"]
    return _replace_mounting(servo, zero_position, is_reversed, [0.0, angles["raised"]])


def _compute_angles(
    servo: Servo, ticks: Mapping[str, int], zero_pose: str, low_pose: str, high_pose: str
) -> tuple[int, dict[str, float]]:
    """Return the zero position in ticks, and each pose's angle from `zero_pose` in degrees.

    Angles increase from `low_pose` to `high_pose`.
    """
    direction = ticks[high_pose] - ticks[low_pose]
    degrees_per_tick = math.copysign(math.degrees(servo.table.tick_angle), direction)
    angles = {  # Adding 0 turns -0.0 into 0.0.
        pose: round((ticks[pose] - ticks[zero_pose]) * degrees_per_tick, 1) + 0 for pose in ticks
    }
    if angles[high_pose] - angles[low_pose] < _MIN_TRAVEL_DEGREES:
        raise Failure(
            f"{servo} moved less than {_MIN_TRAVEL_DEGREES} degrees from '{low_pose}' to "
            f"'{high_pose}'. Check its ID."
        )
    # Enabling torque will wrap the position into one turn.
    return ticks[zero_pose] % servo.table.tick_count, angles


def _replace_mounting(
    servo: Servo, zero_position: int, is_reversed: bool, angles: Sequence[float]
) -> Servo:
    """Return `servo` with this zero position and direction, and limits that span `angles`."""
    limits = min(angles), max(angles)
    try:
        return replace(servo, zero_position=zero_position, reversed=is_reversed, limits=limits)
    except InvalidInputError:
        raise Failure(
            f"{servo} passes the end of its encoder range. Remount its horn so that the middle "
            f"of its travel is near position {servo.table.tick_count // 2}."
        ) from None


def _describe_mounting(servo: Servo) -> str:
    direction = ", reversed" if servo.reversed else ""
    return f"zero {servo.zero_position}, limits {list(servo.limits)}{direction}"
