"""Locate a marker by its inner cells alone, which a narrow white margin does not bias.

This is inverse-compositional Lucas-Kanade. Gain, offset and blur are regressors beside the
homography's eight parameters: unmodelled, blur makes a marker seem over 1% larger.
"""

import math

import cv2
import numpy as np

from ier_vision.detections import FloatArray, Image

_CELL_SIZE = 6  # Template pixels per marker cell.
_INSET = 3  # Template pixels of the black border that are excluded.
_BLUR_SIGMA = 1.3  # The template's Gaussian blur, in template pixels.
_PREFILTER_SIGMA = 0.8  # The image's, in template pixels. It widens the basin of convergence.
_MAX_ITERATIONS = 15
_TOLERANCE = 0.2  # Template pixels of corner movement. Resampling alone causes 0.1.


class InteriorTemplate:
    """The alignment model of one marker, from its `pattern` at one pixel per cell."""

    def __init__(self, pattern: Image) -> None:
        sharp = pattern.repeat(_CELL_SIZE, 0).repeat(_CELL_SIZE, 1).astype(np.float64)
        blurred = cv2.GaussianBlur(sharp, (0, 0), _BLUR_SIGMA)
        self._size = len(sharp) - 2 * _INSET
        low, high = -_INSET - 0.5, self._size + _INSET - 0.5
        self._corners = np.array([[low, low], [high, low], [high, high], [low, high]], np.float32)

        blur_terms = [
            cv2.GaussianBlur(sharp, (0, 0), _BLUR_SIGMA * k) - blurred for k in (0.7, 1.4)
        ]
        layers = np.array([blurred, *np.gradient(blurred), *blur_terms])
        template, dy, dx, *photometric = layers[:, _INSET:-_INSET, _INSET:-_INSET]
        y, x = np.indices(template.shape)
        radial = -(dx * x + dy * y)
        geometric = [dx * x, dx * y, dx, dy * x, dy * y, dy, radial * x, radial * y]
        regressors = np.array([*geometric, template, np.ones_like(template), *photometric])
        self._solver = np.linalg.pinv(regressors.reshape(len(regressors), -1).T)[:9]

    def align_corners(self, image: Image, corners: FloatArray) -> FloatArray | None:
        """Refine the pixel `corners` (4, 2). Return None if the fit does not converge."""
        side_length = math.dist(*corners[:2])
        left, top = origin = np.maximum(corners.min(axis=0) - side_length / 3, 0).astype(int)
        right, bottom = (corners.max(axis=0) + side_length / 3).astype(int)
        scale = side_length / math.dist(*self._corners[:2])
        patch = image[top:bottom, left:right].astype(np.float32)
        smoothed = cv2.GaussianBlur(patch, (0, 0), _PREFILTER_SIGMA * scale)
        warp = cv2.getPerspectiveTransform(self._corners, (corners - origin).astype(np.float32))
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        for _ in range(_MAX_ITERATIONS):
            sample = cv2.warpPerspective(smoothed, warp, (self._size, self._size), flags=flags)
            coefficients = self._solver @ sample.ravel()
            if (gain := coefficients[8]) <= 0:
                break
            warp = warp @ np.linalg.inv(
                np.eye(3) + np.append(coefficients[:8] / gain, 0).reshape(3, 3)
            )
            previous_corners = corners
            corners = cv2.perspectiveTransform(self._corners[None], warp)[0] + origin
            if np.abs(corners - previous_corners).max() < _TOLERANCE * scale:
                return corners
        return None
