"""Detect ArUco markers in an image, with subpixel corners."""

import cv2
import numpy as np

from ier_vision.corner_refinement import check_margins, refine_corners
from ier_vision.detections import FloatArray, Image
from ier_vision.interior_alignment import InteriorTemplate
from ier_vision.settings import MarkerSettings
from ier_vision.template_alignment import MarkerTemplate


def get_marker_pattern(settings: MarkerSettings, marker_id: int) -> Image:
    """Return a marker's image at one pixel per cell, including its black border."""
    dictionary = _get_dictionary(settings)
    pattern = dictionary.generateImageMarker(marker_id, dictionary.markerSize + 2)
    return np.asarray(pattern, np.uint8)


def _get_dictionary(settings: MarkerSettings) -> cv2.aruco.Dictionary:
    return cv2.aruco.getPredefinedDictionary(
        getattr(cv2.aruco, f"DICT_{settings.dictionary.upper()}")
    )


class Detector:
    """OpenCV's ArUco detector, followed by edge fitting and template alignment."""

    def __init__(self, settings: MarkerSettings) -> None:
        parameters = cv2.aruco.DetectorParameters()
        # One threshold pass instead of three, because the markers have one size and even lighting.
        parameters.adaptiveThreshWinSizeMin = parameters.adaptiveThreshWinSizeMax = 15
        # Above the sensor noise, whose contours are slow to trace.
        parameters.adaptiveThreshConstant = 12
        parameters.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        dictionary = _get_dictionary(settings)
        self._cell_count = dictionary.markerSize + 2
        self._detector = cv2.aruco.ArucoDetector(dictionary, parameters)
        self._cube_templates = {
            marker_id: MarkerTemplate(get_marker_pattern(settings, marker_id))
            for marker_id in settings.cube_ids
        }
        self._interior_templates = {
            marker_id: InteriorTemplate(get_marker_pattern(settings, marker_id))
            for marker_id in settings.all_ids
        }

    def detect(self, image: Image) -> tuple[list[int], FloatArray]:
        """Return the N marker IDs in a grayscale image, and their corners (N, 4, 2) in pixels.

        The corners are clockwise from each marker's top left.
        """
        corners, ids, _ = self._detector.detectMarkers(image)
        coarse_corners = np.array(corners, np.float64).reshape(-1, 4, 2)
        if not len(coarse_corners):
            return [], coarse_corners
        marker_ids = [int(marker_id) for marker_id in ids.ravel()]
        refined_corners = refine_corners(image, coarse_corners, self._cell_count)
        has_margins = check_margins(image, refined_corners, self._cell_count)
        markers = [
            (marker_id, aligned)
            for marker_id, *edge_fit in zip(marker_ids, refined_corners, has_margins, strict=True)
            if (aligned := self._align_corners(image, marker_id, *edge_fit)) is not None
        ]
        aligned_corners = np.array([aligned for _, aligned in markers]).reshape(-1, 4, 2)
        return [marker_id for marker_id, _ in markers], aligned_corners

    def _align_corners(
        self, image: Image, marker_id: int, corners: FloatArray, has_margin: bool
    ) -> FloatArray | None:
        """Return None if the margin is too narrow and the interior fit does not converge."""
        if has_margin and marker_id in self._cube_templates:
            return self._cube_templates[marker_id].align_corners(image, corners)
        if not has_margin and marker_id in self._interior_templates:
            return self._interior_templates[marker_id].align_corners(image, corners)
        return corners
