"""Create a rig file and a calibration file from the CARES lab's gripper_gym files."""

import math
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

import yaml

from ier_core.config.schema import build_settings, filter_fields, to_builtins
from ier_core.errors import InvalidInputError
from ier_core.system.console import format_command, print_line
from ier_dynamixel.settings import Servo
from ier_gripper.rig import RigSettings, read_rig
from ier_gripper.tools.camera.cares_config import (
    CaresEnvConfig,
    CaresGripperConfig,
    find_calibration_file,
    read_cares_calibration,
    read_cares_config,
)
from ier_vision.calibration import Calibration

_HEADER = """\
# Imported from the CARES lab's files. The lift, the grasp and the geometry are not imported:
# they are the shipped estimates. Run `ier rig check`, `teach` and `test` on this file.
"""


def add_arguments(parser: ArgumentParser) -> None:
    """Add the tool's arguments to `parser`."""
    parser.add_argument("gripper", type=Path, help="the lab's gripper_config.json")
    parser.add_argument("environment", type=Path, help="the lab's env_config.json")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("rig.yaml"), help="(default: rig.yaml)"
    )
    calibration_group = parser.add_mutually_exclusive_group(required=True)
    calibration_group.add_argument(
        "--image-size",
        type=_parse_image_size,
        help="the calibrated size, such as 640x480; no file records it",
    )
    calibration_group.add_argument(
        "--no-calibration", action="store_true", help="import no calibration"
    )
    parser.add_argument("--matrix", type=Path, help="camera_matrix.txt, if it has moved")
    parser.add_argument("--distortion", type=Path, help="camera_distortion.txt, if it has moved")


def run_tool(args: Namespace) -> int:
    """Convert the CARES configuration files to a rig file, and return the exit code."""
    gripper, unused_gripper_keys = read_cares_config(args.gripper, CaresGripperConfig)
    environment, unused_env_keys = read_cares_config(args.environment, CaresEnvConfig)
    calibration_path = args.output.with_name(f"{args.output.stem}_camera.yaml")
    tree = _build_rig_tree(gripper, environment)
    tree["camera"]["calibration"] = calibration_path.name
    file_texts = {}
    if args.image_size:
        file_texts[calibration_path] = _read_calibration(args, environment).to_yaml()
        tree["camera"]["width"], tree["camera"]["height"] = args.image_size
    try:
        build_settings(RigSettings, tree)
    except InvalidInputError as error:
        raise InvalidInputError(f"the imported rig settings are invalid: {error}") from None
    file_texts[args.output] = _HEADER + yaml.safe_dump(
        tree, sort_keys=False, default_flow_style=None
    )

    for path in file_texts:
        if path.exists():
            raise InvalidInputError(f"{path} already exists. Pass another --output.")
    args.output.parent.mkdir(parents=True, exist_ok=True)
    for path, text in file_texts.items():
        path.write_text(text, "utf-8")
        print_line(f"Wrote {path}.")
    print_line(f"Not imported: {', '.join(unused_gripper_keys + unused_env_keys) or 'nothing'}.")
    command = format_command(f"rig {'check' if args.image_size else 'calibrate'} {args.output}")
    print_line(f"The lift, the grasp and the geometry are estimates. Next: {command}.")
    return 0


def _read_calibration(args: Namespace, environment: CaresEnvConfig) -> Calibration:
    config_path = args.environment
    return read_cares_calibration(
        args.matrix or find_calibration_file(environment.camera_matrix, config_path, "--matrix"),
        args.distortion
        or find_calibration_file(environment.camera_distortion, config_path, "--distortion"),
        *args.image_size,
    )


def _build_rig_tree(gripper: CaresGripperConfig, environment: CaresEnvConfig) -> dict[str, Any]:
    """Return the shipped rig's settings, overridden by the values in the lab's files."""
    default_rig = read_rig()
    tree = filter_fields(RigSettings, to_builtins(default_rig))
    for index, servo in enumerate(default_rig.bus.fingers):
        limit_ticks = gripper.min_values[index], gripper.max_values[index]
        if limit_ticks[0] >= limit_ticks[1]:
            raise InvalidInputError(f"min_values[{index}] must be below max_values[{index}].")
        tree["bus"]["servos"][index] |= {
            "limits": sorted(_ticks_to_degrees(servo, ticks) for ticks in limit_ticks),
            "max_velocity": round(math.degrees(gripper.speed_limit * servo.table.speed_unit), 1),
            "torque_limit": round(gripper.torque_limit / servo.table.full_effort, 4),
        }
        tree["poses"]["open"][index] = _ticks_to_degrees(servo, gripper.home_sequence[-1][index])
    tree["bus"] |= {"port": gripper.device_name, "baud": gripper.baudrate}
    tree["camera"]["source"] = f"/dev/video{environment.camera_id}"
    tree["markers"]["size"] = environment.marker_size
    tree["step"]["max_episode_steps"] = environment.episode_horizon
    return tree


def _ticks_to_degrees(servo: Servo, ticks: int) -> float:
    """Truncate to 0.01 degrees, so that the servo's last tick stays within its range."""
    return math.trunc(100 * math.degrees(servo.ticks_to_radians(ticks))) / 100


def _parse_image_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*([1-9]\d*)\s*[x\u00d7,]\s*([1-9]\d*)\s*", text.lower())):
        raise ArgumentTypeError(f"cannot be '{text}': expected width x height, such as 640x480.")
    return int(match[1]), int(match[2])
