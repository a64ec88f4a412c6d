"""Refine a marker's corners by ECC alignment of its entire pattern with the image.

The inner edges nearly halve the corner error, which is required to resolve a tilt of a few degrees.
"""

import math

import cv2
import numpy as np

from ier_vision.detections import FloatArray, Image

_CELL_SIZE = 6  # Template pixels per marker cell.
_MARGIN = _CELL_SIZE // 2
_ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 1e-6)
_MAX_SCALE = 1.5  # A larger marker is sharper than the template, and its edge fit is sufficient.
_MAX_SHIFT = 1.0  # Pixels. A larger correction is caused by something other than the pattern.


class MarkerTemplate:
    """The blurred image of one marker, from its `pattern` at one pixel per cell."""

    def __init__(self, pattern: Image) -> None:
        upscaled = pattern.repeat(_CELL_SIZE, 0).repeat(_CELL_SIZE, 1)
        sharp = np.pad(upscaled, _MARGIN, constant_values=255)
        self._template = cv2.GaussianBlur(sharp.astype(np.float32), (0, 0), 0.9)
        low, high = _MARGIN - 0.5, len(sharp) - _MARGIN - 0.5
        self._corners = np.array([[low, low], [high, low], [high, high], [low, high]], np.float32)

    def align_corners(self, image: Image, corners: FloatArray) -> FloatArray:
        """Refine the pixel `corners` (4, 2). Return them unchanged if the template does not fit."""
        if math.dist(*corners[:2]) > _MAX_SCALE * math.dist(*self._corners[:2]):
            return corners
        padding = np.ptp(corners, axis=0).max() / 3
        left, top = origin = np.maximum(corners.min(axis=0) - padding, 0).astype(int)
        right, bottom = (corners.max(axis=0) + padding).astype(int)
        patch = image[top:bottom, left:right].astype(np.float32)
        patch_corners = (corners - origin).astype(np.float32)
        initial_warp = cv2.getPerspectiveTransform(self._corners, patch_corners).astype(np.float32)
        try:
            _, warp = cv2.findTransformECC(  # type: ignore[call-overload]
                self._template, patch, initial_warp, cv2.MOTION_HOMOGRAPHY, _ECC_CRITERIA, None, 1
            )
        except cv2.error:  # ECC did not converge.
            return corners
        aligned = cv2.perspectiveTransform(self._corners[None], warp)[0] + origin
        return aligned if np.abs(aligned - corners).max() < _MAX_SHIFT else corners
