"""Write the camera's calibration file, from views of the ChArUco board."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from ier_core.errors import Failure, InvalidInputError
from ier_core.system.console import format_command, get_logger, print_line
from ier_core.system.files import open_atomic
from ier_gripper.rig import PAPER_RIG, read_rig
from ier_gripper.tools.arguments import add_rig_argument
from ier_vision.calibration import Calibration
from ier_vision.capture import Capture, Frame
from ier_vision.charuco import BoardView, calibrate_camera, detect_board
from ier_vision.settings import CameraSettings

logger = get_logger(__name__)

_MIN_VIEW_COUNT = 15
# Both distances are fractions of the image width.
_MAX_BOARD_MOTION = 0.005  # Between two frames, because a rolling shutter distorts a moving board.
_MIN_VIEW_DISTANCE = 0.05  # From every earlier view.


def add_arguments(parser: ArgumentParser) -> None:
    """Add the tool's arguments to `parser`."""
    add_rig_argument(parser)
    parser.add_argument("--source", help="a device or a video file that overrides camera.source")
    parser.add_argument("--seconds", type=float, default=300, help="the timeout (default 300)")


def run_tool(args: Namespace) -> int:
    """Calibrate the camera, write the calibration file, and return the exit code."""
    rig = read_rig(args.rig)
    path = rig.calibration_path
    if path.resolve().parent == PAPER_RIG.resolve().parent:
        raise InvalidInputError(
            f"{path} is the twin's calibration. Copy the rig file, and calibrate the copy."
        )
    if not path.parent.is_dir():
        raise InvalidInputError(f"camera.calibration is {path}, whose directory does not exist.")
    settings = replace(rig.camera, source=args.source or rig.camera.source)
    command = format_command(f"rig markers {rig.path}")
    logger.info("Show the board from %s in all parts of the image, at several tilts.", command)
    logger.info("Hold it still until each view is counted.")
    with Capture(settings) as capture:
        if mismatches := capture.control_mismatches:
            raise Failure(f"{'; '.join(mismatches)}. Correct the rig file's camera section.")
        deadline = time.monotonic() + args.seconds
        frames = takewhile(lambda frame: frame.time < deadline, capture.read_frames())
        calibration, error = _calibrate_incrementally(_collect_views(frames, settings), settings)
    _write_calibration(calibration, path)
    focal_length = calibration.matrix[0, 0]
    print_line(f"Wrote {path}: focal length {focal_length:.1f} px, error {error:.2f} px.")
    return 0


def _collect_views(frames: Iterator[Frame], settings: CameraSettings) -> Iterator[list[BoardView]]:
    """Yield all views so far, whenever the board is stationary at a new position."""
    views: list[BoardView] = []
    view = None
    for frame in frames:
        height, width = frame.image.shape
        if (width, height) != (settings.width, settings.height):
            raise InvalidInputError(
                f"{settings.source} is {width} x {height}, but the rig file's camera is "
                f"{settings.width} x {settings.height}. Calibrate at the size that training uses."
            )
        previous_view, view = view, detect_board(frame.image)
        if (
            view
            and previous_view
            and view.compute_distance(previous_view) < _MAX_BOARD_MOTION * width
            and all(view.compute_distance(other) > _MIN_VIEW_DISTANCE * width for other in views)
        ):
            views.append(view)
            yield views


def _calibrate_incrementally(
    view_lists: Iterator[list[BoardView]], settings: CameraSettings
) -> tuple[Calibration, float]:
    """Return the first valid calibration and its RMS error in pixels."""
    reason = "the board was never fully visible and stationary."
    for views in view_lists:
        reason = f"{_MIN_VIEW_COUNT - len(views)} more views are needed."
        if len(views) >= _MIN_VIEW_COUNT:
            try:
                return calibrate_camera(views, settings.width, settings.height)
            except Failure as error:
                reason = str(error)
        logger.info("view %d: %s", len(views), reason)
    raise Failure(f"nothing was written: {reason}")


def _write_calibration(calibration: Calibration, path: Path) -> None:
    if path.exists():
        backup_path = path.with_name(f"{path.name}.old")
        backup_path.write_bytes(path.read_bytes())
        logger.info("The previous calibration is saved as %s.", backup_path)
    with open_atomic(path) as file:
        file.write(calibration.to_yaml().encode())
