"""Estimate marker and cube positions from marker corners. It needs no image and is stateless.

The optical axis must be perpendicular to the plane in which the tracked markers move. A small
marker's position and size are measured precisely, but its tilt is not. Extrapolated over half a
cube edge, the tilt error becomes several millimeters. So the tracked markers are assumed to be
parallel to the image plane, and a cube face's tilt is used only as far as its corners resolve it.
"""

import cmath
import math
from collections import Counter
from collections.abc import Sequence
from itertools import combinations, product

import numpy as np

from ier_vision.calibration import Calibration
from ier_vision.detections import CubePose, Detections, FloatArray, Point
from ier_vision.marker_pose import (
    MarkerPose,
    estimate_frontal_center,
    fit_top_edge,
    solve_marker_poses,
)
from ier_vision.settings import MarkerSettings
from ier_vision.tilt_estimation import estimate_corner_variance, estimate_cube_center

_MAX_FRONTAL_TILT = math.radians(20)  # Up to this, corner noise can hide a tilt or flip its sign.
_MIN_RESOLVED_TILT = math.radians(30)  # From this on, the solved tilt gets full weight.
# Pixels of excess reprojection error at which the more frontal of two poses is rejected.
_MAX_EXCESS_ERROR = 0.7


class _ReferenceFrame:
    """The frame that the centers (3,) of the two base markers define, in the camera frame."""

    def __init__(self, left: FloatArray, right: FloatArray) -> None:
        self._origin = complex(*(left + right)[:2]) / 2
        # In normalized image coordinates, because depth is a center's noisiest component.
        baseline = complex(*right[:2]) / right[2] - complex(*left[:2]) / left[2]
        self.x_axis = complex(baseline / abs(baseline))

    def transform_point(self, camera_point: FloatArray) -> Point:
        point = (complex(camera_point[0], camera_point[1]) - self._origin) / self.x_axis
        return point.real, point.imag


class PoseEstimator:
    """Converts the result of `Detector.detect` to positions in the reference frame."""

    def __init__(self, settings: MarkerSettings, calibration: Calibration) -> None:
        self._settings, self._calibration = settings, calibration

    def estimate_positions(self, ids: Sequence[int], corners: FloatArray) -> Detections:
        """`corners` is (len(ids), 4, 2) in pixels, clockwise from each marker's top left."""
        settings, counts = self._settings, Counter(ids)
        ambiguous = tuple(marker_id for marker_id in settings.all_ids if counts[marker_id] > 1)
        indices = {key: index for index, key in enumerate(ids) if counts[key] == 1}
        if not indices:
            return Detections({}, {}, None, ambiguous)
        pixel_centers, tracked_ids = corners.mean(axis=1).tolist(), settings.tracked_ids
        pixels = {key: tuple(pixel_centers[indices[key]]) for key in indices if key in tracked_ids}
        if not all(marker_id in indices for marker_id in settings.base_ids):
            return Detections(pixels, {}, None, ambiguous)

        normalized = dict(zip(ids, self._calibration.undistort_points(corners), strict=True))
        centers = {key: estimate_frontal_center(normalized[key], settings.size) for key in pixels}
        frame = _ReferenceFrame(*(centers[marker_id] for marker_id in settings.base_ids))
        points = {marker_id: frame.transform_point(center) for marker_id, center in centers.items()}
        faces = {key: normalized[key] for key in settings.cube_ids if key in indices}
        variance = estimate_corner_variance(np.array([normalized[key] for key in pixels]))
        cube = self._estimate_cube_pose(faces, frame, variance) if faces else None
        return Detections(pixels, points, cube, ambiguous if cube else ambiguous + tuple(faces))

    def _estimate_cube_pose(
        self, faces: dict[int, FloatArray], frame: _ReferenceFrame, variance: float
    ) -> CubePose | None:
        """`faces` maps marker IDs to normalized corners. Return None if they fit no single cube."""
        marker_size, cube_size = self._settings.size, self._settings.cube_size
        candidates = [solve_marker_poses(corners, marker_size) for corners in faces.values()]
        if len(faces) == 1:
            poses: Sequence[MarkerPose] = [self._select_pose(candidates[0])]
        else:
            poses = min(product(*candidates), key=self._compute_center_spread)
            if self._compute_center_spread(poses) > cube_size:
                return None
        face_id, pose = min(zip(faces, poses, strict=True), key=lambda pair: pair[1].tilt)
        frontal_center = estimate_cube_center(faces[face_id], marker_size, cube_size / 2, variance)
        tilt_weight = np.interp(pose.tilt, (_MAX_FRONTAL_TILT, _MIN_RESOLVED_TILT), (0, 1))
        center = frontal_center + tilt_weight * (self._compute_cube_center(pose) - frontal_center)
        u, v = self._calibration.project_points(center).tolist()
        edge_angle = cmath.phase(fit_top_edge(faces[face_id]) / frame.x_axis)
        angle = math.remainder(edge_angle, math.pi / 2)
        is_turned = pose.tilt > _MAX_FRONTAL_TILT
        return CubePose((u, v), frame.transform_point(center), angle, face_id, is_turned)

    def _select_pose(self, candidates: list[MarkerPose]) -> MarkerPose:
        """Return the more frontal of two mirrored poses, unless it fits significantly worse."""
        frontal, tilted = sorted(candidates, key=lambda pose: pose.tilt)
        focal_length = self._calibration.matrix[0, 0]
        excess = (frontal.reprojection_error**2 - tilted.reprojection_error**2) * focal_length**2
        return tilted if excess > _MAX_EXCESS_ERROR**2 else frontal

    def _compute_cube_center(self, face: MarkerPose) -> FloatArray:
        return face.center + face.inward_normal * (self._settings.cube_size / 2)

    def _compute_center_spread(self, faces: Sequence[MarkerPose]) -> float:
        """Return the largest distance in mm between the cube centers that `faces` imply."""
        centers = map(self._compute_cube_center, faces)
        return max(math.dist(*pair) for pair in combinations(centers, 2))
