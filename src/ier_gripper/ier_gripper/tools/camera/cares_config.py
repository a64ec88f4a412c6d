"""Read the CARES lab's gripper_gym configuration: two JSON files and two calibration text files."""

import json
import re
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Literal

import numpy as np

from ier_core.config import schema
from ier_core.config.schema import REQUIRED, setting
from ier_core.errors import InvalidInputError
from ier_core.system.console import format_command
from ier_core.system.files import prefix_errors
from ier_vision.calibration import Calibration
from ier_vision.detections import FloatArray

FingerTicks = tuple[int, int, int, int]
_CENTER_TICKS = 512


@dataclass(frozen=True)
class CaresGripperConfig:
    """The imported keys of gripper_config.json, with gripper_gym's defaults."""

    num_motors: int = setting(REQUIRED, "the gripper's file is the first argument.", low=4, high=4)
    min_values: FingerTicks = setting(REQUIRED, "minimum positions in ticks.", low=0, high=1023)
    max_values: FingerTicks = setting(REQUIRED, "maximum positions in ticks.", low=0, high=1023)
    home_sequence: tuple[FingerTicks, ...] = setting(
        REQUIRED, "files with home_pose are older, and number their servos differently."
    )
    device_name: str = setting("/dev/ttyUSB1", "the serial port.")
    baudrate: int = setting(1_000_000, "the baud rate.")
    servo_type: Literal["xl-320"] = setting("xl-320", "the finger servos' model.")
    action_type: Literal["position"] = setting("position", "the control mode.")
    torque_limit: int = setting(200, "in register units.", low=11, high=1023)
    speed_limit: int = setting(200, "in register units; 0 disables the limit.", low=4, high=1020)

    def __post_init__(self) -> None:
        if not self.home_sequence:
            raise InvalidInputError("home_sequence is empty: its last pose must be the open one.")
        first, second, third, fourth = (ticks - _CENTER_TICKS for ticks in self.home_sequence[-1])
        if abs(first + third) + abs(second + fourth) < abs(first + second) + abs(third + fourth):
            raise InvalidInputError(
                "the home pose mirrors servo 1 in servo 3, as before April 2024. Now 1 and 2 are "
                "the base joints. Start from the shipped rig file, and run "
                f"{format_command('rig teach FILE')}."
            )


@dataclass(frozen=True)
class CaresEnvConfig:
    """The imported keys of env_config.json, with gripper_gym's defaults."""

    camera_id: int = setting(REQUIRED, "the environment's file is the second argument.", low=0)
    camera_matrix: str = setting("camera_matrix.txt", "a path.")
    camera_distortion: str = setting("camera_distortion.txt", "a path.")
    episode_horizon: int = setting(50, "in steps.", low=1)
    marker_size: float = setting(18.0, "in mm.", low=5)


def read_cares_config[T](path: Path, config_class: type[T]) -> tuple[T, list[str]]:
    """Return the JSON file at `path` as a `config_class`, and the keys that were not used."""
    try:
        entries = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidInputError(f"cannot read {path} as JSON: {error}") from None
    if not isinstance(entries, dict):
        raise InvalidInputError(f"{path} must contain one JSON object.")
    known_entries = schema.filter_fields(config_class, entries)
    unused_keys = [key for key in entries if key not in known_entries]
    with prefix_errors(path):
        return schema.build_settings(config_class, known_entries), unused_keys


def find_calibration_file(stored_path: str, config_path: Path, option: str) -> Path:
    """Resolve a path that is stored in `config_path`. The error message suggests `option`.

    The lab stores absolute paths of other computers, so the config's directory is searched too.
    """
    file_name = PureWindowsPath(stored_path).name or "?"
    for path in (config_path.parent / stored_path, config_path.with_name(file_name)):
        if path.is_file():
            return path
    raise InvalidInputError(
        f"{config_path} refers to {stored_path}, which exists neither there nor in the same "
        f"directory. Pass {option}."
    )


def read_cares_calibration(
    matrix_path: Path, distortion_path: Path, width: int, height: int
) -> Calibration:
    """Read the camera matrix and five distortion coefficients, for `width` x `height` pixels."""
    matrix = _read_numbers(matrix_path, 9, "a 3 x 3 matrix").reshape(3, 3)
    distortion = _read_numbers(distortion_path, 5, "k1 k2 p1 p2 k3")
    (_, _, cx), (_, _, cy), last_row = matrix
    if last_row.tolist() != [0, 0, 1]:
        raise InvalidInputError(f"{matrix_path} must end with the row 0 0 1. Is it transposed?")
    if not (abs(cx / width - 0.5) < 0.2 and abs(cy / height - 0.5) < 0.2):
        raise InvalidInputError(
            f"--image-size cannot be {width}x{height}: {matrix_path} has its principal point at "
            f"({cx:.0f}, {cy:.0f}). Pass the calibrated size, or --no-calibration."
        )
    try:
        return Calibration(width, height, matrix, distortion)
    except InvalidInputError as error:
        raise InvalidInputError(
            f"{matrix_path}, {distortion_path}: {error} Import with --no-calibration."
        ) from None


def _read_numbers(path: Path, expected_count: int, description: str) -> FloatArray:
    """Parse the output of `numpy.savetxt`, a printed array, or a spreadsheet's CSV export."""
    try:
        text = re.sub(r"#.*", "", path.read_text("utf-8-sig"))
        numbers = [float(token) for token in re.findall(r"[^\s,;\[\]]+", text)]
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"cannot read {description} from {path}: {error}") from None
    if len(numbers) != expected_count:
        raise InvalidInputError(
            f"{path} contains {len(numbers)} numbers, not {expected_count}: expected "
            f"{description}, with decimal points."
        )
    return np.array(numbers)
