"""The ChArUco calibration board, and intrinsic calibration from views of it."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from ier_core.errors import Failure, InvalidInputError
from ier_vision.calibration import Calibration
from ier_vision.detections import FloatArray, Image

SQUARE_COUNTS = (7, 9)  # Columns, rows.
SQUARE_SIZE_MM = 25.0
_CELLS_PER_SQUARE = 9  # A 7-cell marker and its margin.
_FIRST_MARKER_ID = 50  # Above every ID that MarkerSettings allows, so those may stay in view.
_MIN_CORNER_COUNT = 16
_MAX_REPROJECTION_ERROR = 1.0  # RMS, in pixels.
_MAX_FOCAL_LENGTH_DEVIATION = 0.01  # A fraction of the focal length.
_MIN_TILT_DIFFERENCE = np.radians(15)  # At least one pair of views must differ by this.
_MAX_EDGE_DISTANCE = 0.15  # From each image edge to the nearest corner, as a fraction of the image.

_BOARD = cv2.aruco.CharucoBoard(
    SQUARE_COUNTS,
    SQUARE_SIZE_MM,
    SQUARE_SIZE_MM * (_CELLS_PER_SQUARE - 2) / _CELLS_PER_SQUARE,
    cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_100),
    np.arange(SQUARE_COUNTS[0] * SQUARE_COUNTS[1] // 2) + _FIRST_MARKER_ID,
)


@dataclass(frozen=True)
class BoardView:
    """The chessboard corners detected in one image: `ids` (N,) and `pixels` (N, 2)."""

    ids: NDArray[np.int32]
    pixels: FloatArray

    def compute_distance(self, other: Self) -> float:
        """Return the mean pixel distance between the corners in both views, or inf if none is."""
        _, indices, other_indices = np.intersect1d(self.ids, other.ids, return_indices=True)
        distances = np.linalg.norm(self.pixels[indices] - other.pixels[other_indices], axis=1)
        return float(distances.mean()) if len(distances) else np.inf


def get_board_pattern() -> Image:
    """Return the board's image, at one pixel per marker cell."""
    # OpenCV cannot draw it at that resolution, so draw it ten times larger and subsample.
    image = _BOARD.generateImage([count * _CELLS_PER_SQUARE * 10 for count in SQUARE_COUNTS])
    return np.asarray(image[5::10, 5::10], np.uint8)


def detect_board(image: Image) -> BoardView | None:
    """Return the board's corners in a grayscale image, or None if too few are visible."""
    pixels, ids, _, _ = cv2.aruco.CharucoDetector(_BOARD).detectBoard(image)
    if ids is None or len(ids) < _MIN_CORNER_COUNT:
        return None
    return BoardView(np.asarray(ids, np.int32).ravel(), np.asarray(pixels, float).reshape(-1, 2))


def calibrate_camera(views: list[BoardView], width: int, height: int) -> tuple[Calibration, float]:
    """Return the intrinsics and their RMS reprojection error in pixels.

    If `views` do not determine the intrinsics, a Failure names the views to add.
    """
    image_points = [view.pixels.astype(np.float32) for view in views]
    _validate_coverage(np.vstack(image_points) / (width, height))
    board_corners = np.asarray(_BOARD.getChessboardCorners())
    # A webcam lens needs no k3, and a fitted k3 diverges outside the area that the views cover.
    error, matrix, distortion, rotations, _, deviations, _, _ = cv2.calibrateCameraExtended(
        [board_corners[view.ids] for view in views],
        image_points,
        (width, height),
        np.eye(3),
        np.zeros(5),
        flags=cv2.CALIB_FIX_K3,
    )
    normals = np.array([cv2.Rodrigues(rotation)[0][:, 2] for rotation in rotations])
    are_parallel = (normals @ normals.T).min() > np.cos(_MIN_TILT_DIFFERENCE)
    if error > _MAX_REPROJECTION_ERROR:
        raise Failure(f"the reprojection error is {error:.1f} pixels. Use a flat board, in focus.")
    if are_parallel or not deviations[0, 0] < _MAX_FOCAL_LENGTH_DEVIATION * matrix[0, 0]:
        raise Failure("the focal length is uncertain. Tilt the board by about 30 degrees each way.")
    try:
        intrinsics = np.asarray(matrix, float), np.asarray(distortion, float).ravel()
        return Calibration(width, height, *intrinsics), error
    except InvalidInputError:
        raise Failure("the distortion is uncertain. Show the board in the image corners.") from None


def _validate_coverage(points: FloatArray) -> None:
    """Require `points` (N, 2), in fractions of the image size, to approach all four edges."""
    x, y = points.T
    distances = {"left": x, "right": 1 - x, "top": y, "bottom": 1 - y}
    if uncovered := [edge for edge in distances if distances[edge].min() > _MAX_EDGE_DISTANCE]:
        raise Failure(f"no view reaches these edges of the image: {', '.join(uncovered)}.")
