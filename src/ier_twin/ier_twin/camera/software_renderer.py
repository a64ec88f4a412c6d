"""Render the MuJoCo scene in software, so that the twin needs no display and no GL library.

Geoms are flat silhouettes, drawn from far to near. Markers are real ArUco patterns.
"""

from itertools import product

import cv2
import mujoco
import numpy as np

from ier_twin.camera.marker_projection import NO_GEOM, VISIBLE_GROUPS, MarkerProjector
from ier_vision.calibration import Calibration
from ier_vision.detections import FloatArray, Image
from ier_vision.detector import get_marker_pattern
from ier_vision.settings import MarkerSettings

BLACK_LEVEL, WHITE_LEVEL, _BACKGROUND_LEVEL = 35, 215, 150
_TEXELS_PER_CELL = 8
_SUBPIXEL_BITS = 4
_LUMA_WEIGHTS = np.array([0.30, 0.59, 0.11])
_NEAR_PLANE = 0.02  # Meters. A geom that extends closer to the camera is not drawn.
_UNIT_BOX = np.array(list(product((-1.0, 1.0), repeat=3)))
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_UNIT_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)])
_UNIT_SPHERE = np.vstack([np.roll(_UNIT_CIRCLE, axis, axis=1) for axis in range(3)])


class SoftwareRenderer:
    """Renders `model` through `calibration`. `MarkerProjector` lists what `model` must contain."""

    def __init__(
        self, model: mujoco.MjModel, markers: MarkerSettings, calibration: Calibration
    ) -> None:
        self.projector = MarkerProjector(model, markers, calibration)
        self._calibration = calibration
        self._textures = {
            marker_id: _build_texture(get_marker_pattern(markers, marker_id))
            for marker_id in markers.all_ids
        }
        visible_geoms = np.flatnonzero(VISIBLE_GROUPS[model.geom_group] * model.geom_rgba[:, 3])
        hulls = {
            geom: _build_hull(mujoco.mjtGeom(model.geom_type[geom]), model.geom_size[geom])
            for geom in visible_geoms.tolist()
        }
        self._hulls = {geom: hull for geom, hull in hulls.items() if len(hull)}
        contrast = WHITE_LEVEL - BLACK_LEVEL
        self._geom_levels = BLACK_LEVEL + contrast * model.geom_rgba[:, :3] @ _LUMA_WEIGHTS
        self._previous_centers: dict[int, FloatArray] = {}

    def render_image(
        self, data: mujoco.MjData, exposure_fraction: float = 0, hidden_ids: tuple[int, ...] = ()
    ) -> Image:
        """Return a grayscale image (height, width). Markers in `hidden_ids` are half covered.

        Each marker is motion-blurred over `exposure_fraction` of its displacement since the last
        call in which that parameter was not 0.
        """
        shape = self._calibration.height, self._calibration.width
        image = np.full(shape, _BACKGROUND_LEVEL, np.uint8)
        silhouettes = self._project_hulls(data)
        for geom, silhouette in silhouettes.items():
            _fill_hull(image, silhouette, self._geom_levels[geom])
        markers = self.projector.project_markers(data)
        centers = dict(zip(markers.ids.tolist(), markers.pixels.mean(axis=1), strict=True))
        is_occluded = (markers.occluders != NO_GEOM).any(axis=1)
        # Unoccluded markers are drawn last, because they may be mounted on an occluding geom.
        for mask in (is_occluded, ~is_occluded):
            layer = zip(markers.ids[mask].tolist(), markers.pixels[mask], strict=True)
            for marker_id, corners in layer:
                center = centers[marker_id]
                displacement = center - self._previous_centers.get(marker_id, center)
                motion = displacement * exposure_fraction
                _draw_marker(image, self._textures[marker_id], corners, motion)
                if marker_id in hidden_ids:
                    _fill_hull(image, center + (corners[:3] - center) * 1.2, _BACKGROUND_LEVEL)
            for geom in silhouettes.keys() & set(markers.occluders[mask].ravel().tolist()):
                _fill_hull(image, silhouettes[geom], self._geom_levels[geom])
        if exposure_fraction:
            self._previous_centers = centers
        return image

    def _project_hulls(self, data: mujoco.MjData) -> dict[int, FloatArray]:
        """Return each geom's hull points in pixels, from far to near."""
        hulls = {
            geom: self.projector.to_camera_frame(
                data, data.geom_xpos[geom] + hull @ data.geom_xmat[geom].reshape(3, 3).T
            )
            for geom, hull in self._hulls.items()
        }
        depths = {geom: hull[:, 2].min() for geom, hull in hulls.items()}
        geoms = sorted(
            (geom for geom in hulls if depths[geom] > _NEAR_PLANE), key=depths.__getitem__
        )
        return {geom: self._calibration.project_points(hulls[geom]) for geom in reversed(geoms)}


def _build_hull(geom_type: mujoco.mjtGeom, size: FloatArray) -> FloatArray:
    """Return points (N, 3) whose convex hull approximates a geom; none for a plane or a mesh."""
    types, half_length = mujoco.mjtGeom, np.array([0, 0, size[1]])
    if geom_type == types.mjGEOM_BOX:
        return _UNIT_BOX * size
    if geom_type == types.mjGEOM_SPHERE:
        return _UNIT_SPHERE * size[0]
    if geom_type in (types.mjGEOM_CAPSULE, types.mjGEOM_CYLINDER):
        cap = (_UNIT_SPHERE if geom_type == types.mjGEOM_CAPSULE else _UNIT_CIRCLE) * size[0]
        return np.vstack([cap - half_length, cap + half_length])
    return np.empty((0, 3))


def _fill_hull(image: Image, pixels: FloatArray, gray_level: float) -> None:
    fixed_point = (np.clip(pixels, -1e5, 1e5) * 2**_SUBPIXEL_BITS).astype(np.int32)
    hull = cv2.convexHull(fixed_point)
    cv2.fillConvexPoly(image, hull, (float(gray_level),), cv2.LINE_8, _SUBPIXEL_BITS)


def _build_texture(pattern: Image) -> Image:
    """Return the marker with a white margin of one cell, low-pass filtered against aliasing."""
    padded = np.pad(pattern, 1, constant_values=255)
    levels = np.where(padded, WHITE_LEVEL, BLACK_LEVEL).astype(np.uint8)
    texels = levels.repeat(_TEXELS_PER_CELL, axis=0).repeat(_TEXELS_PER_CELL, axis=1)
    return np.asarray(cv2.GaussianBlur(texels, (3, 3), 0.5), np.uint8)


def _draw_marker(image: Image, texture: Image, corners: FloatArray, motion: FloatArray) -> None:
    """Draw `texture` with its black square at `corners`, blurred along `motion` in pixels."""
    margin = np.ptp(corners, axis=0).max() / 3
    left, top = np.maximum(corners.min(axis=0) - margin, 0).astype(int)
    right, bottom = np.maximum(corners.max(axis=0) + margin, 0).astype(int)
    patch = image[top:bottom, left:right]
    if not patch.size:
        return
    low, high = _TEXELS_PER_CELL - 0.5, len(texture) - _TEXELS_PER_CELL - 0.5
    square = np.array([[low, low], [high, low], [high, high], [low, high]], np.float32)
    warp = cv2.getPerspectiveTransform(square, (corners - (left, top)).astype(np.float32))
    cv2.warpPerspective(texture, warp, patch.shape[::-1], patch, borderMode=cv2.BORDER_TRANSPARENT)
    if np.abs(motion).max() > 1:
        patch[:] = cv2.filter2D(patch, -1, _build_motion_kernel(motion))


def _build_motion_kernel(motion: FloatArray) -> FloatArray:
    """Return a normalized line kernel with the length and direction of `motion`."""
    offsets = np.rint(np.linspace(-0.5, 0.5, 32)[:, None] * motion).astype(int)
    radius = np.abs(offsets).max()
    kernel = np.zeros((2 * radius + 1,) * 2)
    np.add.at(kernel, (radius + offsets[:, 1], radius + offsets[:, 0]), 1 / len(offsets))
    return kernel
