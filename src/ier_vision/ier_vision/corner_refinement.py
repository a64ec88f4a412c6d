"""Refine marker corners by fitting a line to each of the four edges.

Blur rounds a corner, so a corner detector's result is biased inward. The marker's size sets the
scale, so that bias alone would cause a cube position error of over 1 mm. Blur does not shift a
straight edge. Points are complex numbers, u + iv. A cell is one bit of the marker's grid.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ier_vision.detections import FloatArray, Image

# An edge is measured on intensity profiles perpendicular to it, away from its corners.
_PROFILE_POSITIONS = np.linspace(0.15, 0.85, 12)  # In fractions of the edge.
_SAMPLE_OFFSETS = np.linspace(-0.5, 0.5, 11)  # Along a profile, in cells, positive outward.
_GRADIENT_OFFSETS = (_SAMPLE_OFFSETS[1:] + _SAMPLE_OFFSETS[:-1]) / 2
# Maps the edge's offset on each profile to the end points of the least-squares line.
_LINE_FIT = np.linalg.pinv(np.column_stack([1 - _PROFILE_POSITIONS, _PROFILE_POSITIONS])).T
_MIN_CONTRAST = 10  # Gray levels.
# Cells outside an edge, the expected level there (black 0, white 1), and its tolerance.
_PROBES = np.array([[-0.3, 0, 0.12], [0, 0.5, 0.3], [0.6, 1, 0.08]])
_PROBE_OFFSETS, _PROBE_LEVELS, _PROBE_TOLERANCES = _PROBES.T


def refine_corners(image: Image, corners: FloatArray, cell_count: int) -> FloatArray:
    """Refine the clockwise pixel `corners` (N, 4, 2) of markers that are `cell_count` cells wide.

    A marker with a low-contrast edge keeps its corners.
    """
    points = corners[..., 0] + 1j * corners[..., 1]
    edges = np.roll(points, -1, axis=1) - points
    directions = edges / abs(edges)
    # The cell size perpendicular to an edge is proportional to the adjacent edge's length.
    cell_sizes = abs(np.roll(edges, 1, axis=1)) / cell_count
    profile_centers = points[..., None] + edges[..., None] * _PROFILE_POSITIONS
    outward_steps = -1j * directions * cell_sizes
    samples = profile_centers[..., None] + outward_steps[..., None, None] * _SAMPLE_OFFSETS
    gradients = np.diff(_sample_image(image, samples))
    contrast = gradients.sum(axis=-1)
    centroids = gradients @ _GRADIENT_OFFSETS / np.maximum(contrast, _MIN_CONTRAST)
    edge_offsets = np.clip(centroids, -0.5, 0.5)
    start_shifts, end_shifts = np.moveaxis(edge_offsets @ _LINE_FIT * cell_sizes[..., None], -1, 0)

    # Move each corner to the intersection of its two fitted edges.
    previous_directions = np.roll(directions, 1, axis=1)
    previous_shifts = np.roll(end_shifts, 1, axis=1)
    sines = (previous_directions.conj() * directions).imag
    points += (start_shifts * previous_directions - previous_shifts * directions) / sines
    has_contrast = (contrast > _MIN_CONTRAST).all(axis=(1, 2))
    refined = np.stack([points.real, points.imag], axis=-1)
    return np.where(has_contrast[:, None, None], refined, corners)


def check_margins(image: Image, corners: FloatArray, cell_count: int) -> NDArray[np.bool_]:
    """Return a mask (N,) of the markers whose white margin is wide enough for `refine_corners`.

    `corners` (N, 4, 2) is that function's result. With a narrower margin, or more blur, the
    background biases the edges.
    """
    points = corners[..., 0] + 1j * corners[..., 1]
    levels = _sample_image(image, points @ _get_probe_weights(cell_count))
    cell_levels = np.sort(levels[:, : cell_count**2])
    black, white = cell_levels[:, :1], cell_levels[:, -3:].mean(axis=1, keepdims=True)
    probe_levels = levels[:, cell_count**2 :].reshape(len(points), 4, -1, len(_PROFILE_POSITIONS))
    contrast = (white - black)[..., None]
    errors = abs(probe_levels.mean(axis=3) - black[..., None] - _PROBE_LEVELS * contrast)
    return (errors < _PROBE_TOLERANCES * contrast).all(axis=(1, 2))


@cache
def _get_probe_weights(cell_count: int) -> FloatArray:
    """Bilinear weights (4, N) of the corners: for each cell's center, then each edge's probes."""
    centers = (np.arange(cell_count) + 0.5) / cell_count - 0.5
    top_edge = _PROFILE_POSITIONS - 0.5 - 1j * (0.5 + _PROBE_OFFSETS[:, None] / cell_count)
    points = np.append(centers + 1j * centers[:, None], np.outer(1j ** np.arange(4), top_edge))
    u, v = points.real + 0.5, points.imag + 0.5
    return np.array([(1 - u) * (1 - v), u * (1 - v), u * v, (1 - u) * v])


def _sample_image(image: Image, pixels: NDArray[np.complex128]) -> FloatArray:
    """Return the bilinearly interpolated gray level at each of `pixels`."""
    rows = pixels.reshape(-1, pixels.shape[-1])
    u, v = rows.real.astype(np.float32), rows.imag.astype(np.float32)
    levels = cv2.remap(image, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(levels, np.float64).reshape(pixels.shape)
