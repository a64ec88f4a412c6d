"""The positions of the tracked markers and the cube in one image.

Points are in millimeters in the reference frame, which the two base markers define. Its origin is
midway between them, x points to the right one, and y points down.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
Image = NDArray[np.uint8]
Point = tuple[float, float]


@dataclass(frozen=True)
class CubePose:
    """The cube's pose in the plane of the reference frame."""

    pixel: Point  # The center, in the image.
    point: Point  # The center, in mm.
    angle: float  # Radians from x toward y, within ±π/4.
    face: int  # The ID of the visible marker with the smallest tilt.
    turned: bool  # No face is parallel to the image, so `point` may have an error of several mm.


@dataclass(frozen=True)
class Detections:
    """Undetected markers are absent. `points` and `cube` require both base markers."""

    pixels: dict[int, Point]  # The centers of the tracked markers, by ID.
    points: dict[int, Point]  # The same centers in mm.
    cube: CubePose | None
    ambiguous: tuple[int, ...] = ()  # IDs that are ignored: duplicates, or faces of no single cube.

    def compute_max_shift(self, reference: Self, marker_ids: tuple[int, ...]) -> float:
        """Return the largest pixel displacement from `reference` among `marker_ids`.

        Only markers that are in both images count. Without any, the result is 0.
        """
        common_ids = set(marker_ids) & set(self.pixels) & set(reference.pixels)
        return max(
            (math.dist(self.pixels[key], reference.pixels[key]) for key in common_ids), default=0.0
        )

    def describe_missing(self, marker_ids: tuple[int, ...]) -> str:
        """List which of `marker_ids` and the cube were not detected; "" if all were."""
        missing = [f"marker {key}" for key in marker_ids if key not in self.pixels]
        return ", ".join(missing if self.cube else [*missing, "the cube"])
