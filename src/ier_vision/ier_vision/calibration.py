"""Camera intrinsics, and their ROS camera_info or OpenCV FileStorage file."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from ier_core.errors import InvalidInputError, reject_misspelled
from ier_core.system.console import format_command
from ier_core.system.files import prefix_errors, read_text, read_yaml
from ier_vision.detections import FloatArray
from ier_vision.file_storage import parse_file_storage

_COEFFICIENT_COUNTS = (5, 8, 12, 14)  # OpenCV's pinhole models. Each extends the previous one.
_PINHOLE_MODELS = ("plumb_bob", "rational_polynomial", "radtan", "pinhole")
_KEYS = {"image_width", "image_height", "camera_matrix"}
_KEYS |= {"distortion_model", "distortion_coefficients"}
_ZERO_VECTOR = np.zeros(3)
# OpenCV's default of five iterations leaves errors of several pixels with a wide-angle lens.
_UNDISTORT_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-4)


@dataclass(frozen=True, eq=False)
class Calibration:
    """Pinhole intrinsics for images of `width` x `height` pixels.

    `matrix` is the camera matrix (3, 3). `distortion` holds 5, 8, 12 or 14 OpenCV coefficients.
    """

    width: int
    height: int
    matrix: FloatArray
    distortion: FloatArray

    def __post_init__(self) -> None:
        if self.matrix.shape != (3, 3) or len(self.distortion) not in _COEFFICIENT_COUNTS:
            raise InvalidInputError(
                "a calibration needs a 3 x 3 matrix and 4, 5, 8, 12 or 14 distortion "
                f"coefficients; got {len(self.distortion)}."
            )
        (fx, _, cx), (_, fy, cy), _ = self.matrix
        is_finite = np.isfinite(self.matrix).all() and np.isfinite(self.distortion).all()
        if not (is_finite and min(fx, fy) > 0 and 0 < cx < self.width and 0 < cy < self.height):
            raise InvalidInputError(
                f"focal length ({fx:g}, {fy:g}) and principal point ({cx:g}, {cy:g}) are invalid "
                f"for a {self.width} x {self.height} image. {_format_calibrate_hint()}"
            )
        pixels = np.array(list(product((0.1, 0.9), repeat=2))) * (self.width, self.height)
        points = np.column_stack([self.undistort_points(pixels), np.ones(len(pixels))])
        if not np.abs(self.project_points(points) - pixels).max() < 1:
            raise InvalidInputError(
                f"the distortion {self.distortion.round(3).tolist()} is not invertible near the "
                f"image corners. {_format_calibrate_hint()}"
            )

    @property
    def distortion_model(self) -> str:
        """The model's name in `sensor_msgs/CameraInfo`."""
        return "plumb_bob" if len(self.distortion) == 5 else "rational_polynomial"

    @property
    def projection_matrix(self) -> FloatArray:
        """The projection matrix (3, 4) of a monocular camera."""
        return np.column_stack([self.matrix, np.zeros(3)])

    def project_points(self, points: FloatArray) -> FloatArray:
        """Project points (..., 3) to pixels (..., 2). The axes are x right, y down, z forward."""
        pixels, _ = cv2.projectPoints(
            points.reshape(-1, 3), _ZERO_VECTOR, _ZERO_VECTOR, self.matrix, self.distortion
        )
        return np.asarray(pixels, np.float64).reshape(*points.shape[:-1], 2)

    def undistort_points(self, pixels: FloatArray) -> FloatArray:
        """Convert pixels (..., 2) to normalized image coordinates: x and y on the plane z = 1."""
        flat_pixels, identity = pixels.reshape(-1, 1, 2), np.eye(3)
        normalized = cv2.undistortPointsIter(
            flat_pixels, self.matrix, self.distortion, identity, identity, _UNDISTORT_CRITERIA
        )
        return np.asarray(normalized, np.float64).reshape(pixels.shape)

    def validate_size(self, width: int, height: int) -> None:
        """Raise InvalidInputError unless `width` x `height` is the calibrated image size."""
        if (width, height) != (self.width, self.height):
            raise InvalidInputError(
                f"the image is {width} x {height}, but the calibration is for {self.width} x "
                f"{self.height}. Change the camera's size or the calibration. "
                f"{_format_calibrate_hint()}"
            )

    def to_yaml(self) -> str:
        """Return the text of a ROS camera_info file."""
        entries = {
            "image_width": self.width,
            "image_height": self.height,
            "camera_name": "camera",
            "camera_matrix": _encode_matrix(self.matrix),
            "distortion_model": self.distortion_model,
            "distortion_coefficients": _encode_matrix(self.distortion[None]),
            "rectification_matrix": _encode_matrix(np.eye(3)),
            "projection_matrix": _encode_matrix(self.projection_matrix),
        }
        return yaml.safe_dump(entries, sort_keys=False, default_flow_style=None)


def read_calibration(path: Path) -> Calibration:
    """Read a ROS camera_info file, or an OpenCV FileStorage file in YAML, XML or JSON."""
    text = read_text(path)
    with prefix_errors(path):
        storage_entries = parse_file_storage(text)
    entries = storage_entries or read_yaml(path)
    with prefix_errors(path):
        for key in entries.keys() - _KEYS:
            reject_misspelled("key", key, _KEYS - entries.keys())
        is_declared_pinhole = _validate_model(entries)
        try:
            width, height = int(entries["image_width"]), int(entries["image_height"])
            matrix = _decode_matrix(entries["camera_matrix"]).reshape(3, 3)
            distortion = _decode_matrix(entries["distortion_coefficients"])
        except KeyError as key:
            raise InvalidInputError(f"{key} is missing from this camera_info file.") from None
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidInputError(f"not a camera_info file: {error}.") from None
        if len(distortion) == 4:
            if not is_declared_pinhole and _may_be_fisheye(width, matrix, distortion):
                raise InvalidInputError(
                    "4 distortion coefficients without a distortion_model may be a fisheye's, "
                    "which is not supported. If they are k1 k2 p1 p2, set distortion_model to "
                    "plumb_bob."
                )
            distortion = np.append(distortion, 0)
        elif len(distortion) in (12, 14) and not distortion[8:].any():
            distortion = distortion[:8]  # ROS defines no model with more coefficients.
        return Calibration(width, height, matrix, distortion)


def _validate_model(entries: dict[str, Any]) -> bool:
    """Reject every model but the pinhole. Return whether the file declares its distortion model."""
    models = {key: entries.get(key, "pinhole") for key in ("distortion_model", "camera_model")}
    if str(entries.get("fisheye_model", 0)).lower() not in ("0", "0.0", "false"):
        models["distortion_model"] = "fisheye"
    if "xi" in entries:
        models["camera_model"] = "omnidirectional"
    for key, model in models.items():
        if str(model).lower() not in _PINHOLE_MODELS:
            raise InvalidInputError(
                f"{key} cannot be '{model}': only the pinhole model with plumb_bob or "
                f"rational_polynomial distortion is supported. {_format_calibrate_hint()}"
            )
    return "distortion_model" in entries or "fisheye_model" in entries


def _may_be_fisheye(width: int, matrix: FloatArray, distortion: FloatArray) -> bool:
    """Whether the field of view is over 80 degrees, or p1 and p2 are too large to be tangential."""
    return bool(matrix[0, 0] < 0.6 * width or abs(distortion[2:]).max() > 0.01)


def _decode_matrix(entry: Any) -> FloatArray:
    """Flatten a mapping with a `data` key, or a plain list."""
    return np.array(entry["data"] if isinstance(entry, dict) else entry, np.float64).ravel()


def _encode_matrix(matrix: FloatArray) -> dict[str, Any]:
    return {"rows": matrix.shape[0], "cols": matrix.shape[1], "data": matrix.ravel().tolist()}


def _format_calibrate_hint() -> str:
    return f"To calibrate, run {format_command('rig calibrate FILE')}."
