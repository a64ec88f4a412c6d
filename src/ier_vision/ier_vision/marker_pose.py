"""The pose of one square marker in the camera frame: x right, y down, z forward.

`corners` is always (4, 2), clockwise from the top left, in normalized image coordinates (on the
plane z = 1). Positions have the unit of `size`, the marker's side length.
"""

from dataclasses import dataclass

import numpy as np

from ier_vision.detections import FloatArray

# In the marker's own frame (x right, y up, z out of the face), clockwise from the top left.
UNIT_CORNERS = np.array([[-1.0, 1, 0], [1, 1, 0], [1, -1, 0], [-1, -1, 0]]) / 2
_TOP_EDGE_WEIGHTS = np.array([-1 + 1j, 1 + 1j, 1 - 1j, -1 - 1j]) / 4


@dataclass(frozen=True)
class MarkerPose:
    """One solution of `solve_marker_poses`."""

    center: FloatArray  # (3,)
    inward_normal: FloatArray  # (3,), a unit vector into the face.
    reprojection_error: float  # RMS over the corners, in normalized image coordinates.

    @property
    def tilt(self) -> float:
        """The angle between the normal and the optical axis, in radians."""
        return float(np.arccos(min(self.inward_normal[2], 1)))


def fit_top_edge(corners: FloatArray) -> complex:
    """Return the top edge, as x + iy, of the least-squares square through `corners`."""
    weights = _TOP_EDGE_WEIGHTS
    return complex(*weights.real @ corners) + 1j * complex(*weights.imag @ corners)


def estimate_frontal_center(corners: FloatArray, size: float) -> FloatArray:
    """Return the center (3,) of a marker that is parallel to the image plane."""
    x, y = corners.sum(axis=0) / 4
    return np.array([x, y, 1]) * (size / abs(fit_top_edge(corners)))


def solve_marker_poses(corners: FloatArray, size: float) -> list[MarkerPose]:
    """Return the two poses that fit `corners`. They are mirrored about the line of sight.

    Seen along that line, a small square is only scaled, and foreshortened perpendicular to its tilt
    axis. OpenCV's IPPE solver uses the same model, but returns NaN or a wrong rotation for some
    frontal markers.
    """
    x, y = corners.sum(axis=0) / 4
    view_axes = np.array([[1, 0, -x], [-x * y, 1 + x * x, -y], [x, y, 1]])  # z: the line of sight.
    view_axes /= np.linalg.norm(view_axes, axis=1, keepdims=True)
    observed = _project_centered(corners @ view_axes[:, :2].T + view_axes[:, 2])
    square = UNIT_CORNERS[:, :2]
    view_basis, (scale, foreshortened_scale), marker_basis = np.linalg.svd(observed.T @ square)
    cosine = foreshortened_scale / scale
    poses = []
    for sine in np.sqrt(1 - cosine**2) * np.array([1, -1]):
        axial, transverse = marker_basis @ square.T  # Relative to the tilt axis.
        lateral_offsets = np.column_stack([axial, transverse * cosine]) @ view_basis.T
        depths = 1 / scale + transverse * sine
        predicted = _project_centered(np.column_stack([lateral_offsets, depths]))
        inward_normal = np.append(-sine * view_basis[:, 1], cosine) @ view_axes
        error = float(np.linalg.norm(predicted - observed)) / 2
        poses.append(MarkerPose(view_axes[2] * size / scale, inward_normal, error))
    return poses


def _project_centered(points: FloatArray) -> FloatArray:
    """Project `points` (4, 3) onto the plane z = 1, and subtract their mean."""
    projected = points[:, :2] / points[:, 2:]
    return projected - projected.sum(axis=0) / 4
