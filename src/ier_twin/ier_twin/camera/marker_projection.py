"""Project the simulation's markers into the camera image, and find the geoms that occlude them."""

from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from ier_vision.calibration import Calibration
from ier_vision.detections import FloatArray
from ier_vision.marker_pose import UNIT_CORNERS
from ier_vision.settings import MarkerSettings

VISIBLE_GROUPS = np.array([1, 1, 1, 0, 0, 0], np.uint8)  # A mask over MuJoCo's geom groups.
NO_GEOM = -1
_OPTICAL_AXIS_SIGNS = np.array([1.0, -1, -1])  # A MuJoCo camera looks along -z, with y up.
_MIN_VIEW_COSINE = np.cos(np.radians(72))  # A more oblique marker cannot be decoded.
_MAX_HIT_FRACTION = 0.995  # Of the ray to a marker. A later hit is the marker's own mount.
_RAY_TARGETS = np.vstack([UNIT_CORNERS, np.zeros(3)])  # The four corners and the center.
_IMAGE_BORDER = 3  # Pixels.
_LABEL_SCALE = 8 / 6  # The width of a marker with its white margin, in marker widths.


@dataclass(frozen=True)
class ProjectedMarkers:
    """The N markers that face the camera, from far to near."""

    ids: NDArray[np.int64]
    pixels: FloatArray  # (N, 4, 2): the corners, clockwise from each marker's top left.
    occluders: NDArray[
        np.int32
    ]  # (N, 5): the geom covering each corner and the center, or NO_GEOM.


class MarkerProjector:
    """`model` must have a camera named `camera`, and a site `marker_ID` for every marker."""

    def __init__(
        self, model: mujoco.MjModel, markers: MarkerSettings, calibration: Calibration
    ) -> None:
        self._model, self._calibration = model, calibration
        self._ids = np.array(markers.all_ids)
        self._site_ids = np.array([model.site(f"marker_{marker_id}").id for marker_id in self._ids])
        self._ray_targets = _RAY_TARGETS * markers.size / 1000
        self._max_pixel = np.array([calibration.width, calibration.height]) - 1 - _IMAGE_BORDER
        self.camera_id: int = model.camera("camera").id

    def project_visible_markers(self, data: mujoco.MjData) -> tuple[list[int], FloatArray]:
        """Return an ideal detector's result: the fully visible IDs and their corners (N, 4, 2)."""
        markers = self.project_markers(data)
        is_in_image = (markers.pixels >= _IMAGE_BORDER) & (markers.pixels <= self._max_pixel)
        is_visible = is_in_image.all(axis=(1, 2)) & (markers.occluders == NO_GEOM).all(axis=1)
        is_visible &= ~_find_overlapped_markers(markers.pixels)
        return markers.ids[is_visible].tolist(), markers.pixels[is_visible]

    def project_markers(self, data: mujoco.MjData) -> ProjectedMarkers:
        """Project every marker that faces the camera, including occluded ones."""
        optical_axes = self._get_optical_axes(data)
        centers = data.site_xpos[self._site_ids] - data.cam_xpos[self.camera_id]
        rotations = data.site_xmat[self._site_ids].reshape(-1, 3, 3)
        normal_distances = -(centers * rotations[:, :, 2]).sum(axis=1)
        depths = centers @ optical_axes[:, 2]
        is_facing = normal_distances > _MIN_VIEW_COSINE * np.linalg.norm(centers, axis=1)
        indices = np.flatnonzero((depths > 0) & is_facing)
        indices = indices[np.argsort(-depths[indices], kind="stable")]
        if not len(indices):
            return ProjectedMarkers(self._ids[:0], np.empty((0, 4, 2)), np.empty((0, 5), np.int32))
        rays = centers[indices, None] + self._ray_targets @ rotations[indices].transpose(0, 2, 1)
        pixels = self._calibration.project_points(rays[:, :4] @ optical_axes)
        return ProjectedMarkers(self._ids[indices], pixels, self._find_occluders(data, rays))

    def to_camera_frame(self, data: mujoco.MjData, points: FloatArray) -> FloatArray:
        """Transform world `points` (..., 3) to the frame with x right, y down and z forward."""
        return (points - data.cam_xpos[self.camera_id]) @ self._get_optical_axes(data)

    def _get_optical_axes(self, data: mujoco.MjData) -> FloatArray:
        return data.cam_xmat[self.camera_id].reshape(3, 3) * _OPTICAL_AXIS_SIGNS

    def _find_occluders(self, data: mujoco.MjData, rays: FloatArray) -> NDArray[np.int32]:
        count = rays.size // 3
        geom_ids, fractions = np.empty(count, np.int32), np.empty(count)
        scene = self._model, data, data.cam_xpos[self.camera_id]
        mujoco.mj_multiRay(
            *scene, rays.ravel(), VISIBLE_GROUPS, True, -1, geom_ids, fractions, None, count, 10
        )
        geom_ids[fractions > _MAX_HIT_FRACTION] = NO_GEOM
        return geom_ids.reshape(rays.shape[:2])


def _find_overlapped_markers(corners: FloatArray) -> NDArray[np.bool_]:
    """Return which markers a nearer label overlaps. `corners` is (N, 4, 2), from far to near.

    Each marker is approximated by a disc whose diameter is its shorter side.
    """
    points = corners[..., 0] + 1j * corners[..., 1]
    centers, diameters = points.mean(axis=1), abs(np.diff(points[:, :3])).min(axis=1)
    min_distances = diameters[:, None] / 2 + diameters * _LABEL_SCALE / 2
    return np.triu(abs(centers[:, None] - centers) < min_distances, 1).sum(axis=1) > 0
