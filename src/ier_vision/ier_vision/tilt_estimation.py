"""Estimate the cube's center from a marker that is nearly parallel to the image plane.

A tilt of a few degrees moves the corners little more than noise does. So the estimate is a mean
over a grid of small tilts, weighted by likelihood. It tends to zero tilt as the noise grows.
Corners are in normalized image coordinates.
"""

import numpy as np

from ier_vision.detections import FloatArray
from ier_vision.marker_pose import fit_top_edge

# Jitter reads as displacement, so low variance matters more than a slightly lower bias. This range
# covers most tilts of a carried cube, and keeps a stationary cube's jitter in a reward's deadband.
_MAX_TILT = np.radians(3)
# In marker side lengths. The log-likelihood is halved, and reduced further above this noise level.
_NOISE_SCALE = 0.004

# The tilt hypotheses, in the marker's own frame, with points as x + iy and a side length of 1.
_UNIT_SQUARE = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]) / 2
_GRID_INDICES = np.arange(-3, 4)
_GRID = (_GRID_INDICES[:, None] + 1j * _GRID_INDICES).ravel() / 3
_TILTS = _GRID[abs(_GRID) <= 1] * _MAX_TILT
_ANGLES, _DIRECTIONS = abs(_TILTS), np.exp(1j * np.angle(_TILTS))
_CORNER_OFFSETS = (_UNIT_SQUARE[:, None] * _DIRECTIONS.conj()).real  # Along each tilt direction.
_CORNERS = _UNIT_SQUARE[:, None] + _DIRECTIONS * _CORNER_OFFSETS * (np.cos(_ANGLES) - 1)
_DEPTHS, _NORMALS = -_CORNER_OFFSETS * np.sin(_ANGLES), _DIRECTIONS * np.sin(_ANGLES)


def estimate_corner_variance(frontal_corners: FloatArray) -> float:
    """Return the variance of a corner coordinate, from markers (N, 4, 2) that have no tilt."""
    points = frontal_corners[..., 0] + 1j * frontal_corners[..., 1]
    points -= points.mean(axis=1, keepdims=True)
    residuals = points - np.outer(points @ _UNIT_SQUARE.conj() / 2, _UNIT_SQUARE)
    # A fitted square leaves 4 degrees of freedom among a marker's 8 coordinates.
    return max(float(np.mean(abs(residuals) ** 2)), 1e-10)


def estimate_cube_center(
    corners: FloatArray, size: float, depth: float, variance: float
) -> FloatArray:
    """Return the expected point (3,), in the camera frame, at `depth` behind a marker's center.

    `corners` is (4, 2), and `variance` is the result of `estimate_corner_variance`. The side length
    `size`, `depth` and the result have the same unit.
    """
    observed, edge = corners[:, 0] + 1j * corners[:, 1], fit_top_edge(corners)
    centroid = observed.sum() / 4
    predicted = (centroid + edge * _CORNERS) / (1 + abs(edge) * _DEPTHS)
    predicted_centroids = predicted.sum(axis=0) / 4
    predicted -= predicted_centroids
    correlations = (observed - centroid) @ predicted.conj()
    squared_norms = (abs(predicted) ** 2).sum(axis=0)
    inflated_variance = 2 * variance * (1 + variance / (_NOISE_SCALE * abs(edge)) ** 2)
    log_weights = abs(correlations) ** 2 / squared_norms / (2 * inflated_variance)
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    distance = size / abs(edge) / (weights @ (abs(correlations) / squared_norms))
    point = (2 * centroid - weights @ predicted_centroids) * distance
    point += depth * edge / abs(edge) * (weights @ _NORMALS)
    return np.array([point.real, point.imag, distance + depth])
