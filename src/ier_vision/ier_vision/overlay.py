"""Annotate a camera image with the tracker's results."""

import cv2
import numpy as np

from ier_vision.detections import CubePose, Detections, Image, Point
from ier_vision.settings import MarkerSettings

# In BGR order.
WORK_AREA_COLOR = (0, 200, 255)
CUBE_COLOR = (0, 220, 0)
PREVIOUS_CUBE_COLOR = (255, 0, 255)
_MARKER_COLOR = (255, 200, 0)
_WARNING_COLOR = (60, 60, 255)
_OUTLINE_COLOR = (0, 0, 0)


def draw_overlay(
    gray_image: Image,
    settings: MarkerSettings,
    detections: Detections,
    previous_cube: CubePose | None,
) -> Image:
    """Return a BGR image with the work area, the markers, and the cube's two positions."""
    image = np.asarray(cv2.cvtColor(gray_image, cv2.COLOR_GRAY2BGR), np.uint8)
    if detections.points:
        pixels = [
            _round_pixel(_point_to_pixel(corner, settings, detections))
            for corner in settings.work_area_corners
        ]
        cv2.polylines(image, [np.array(pixels, np.int32)], True, WORK_AREA_COLOR, 2)
    for marker_id, (u, v) in detections.pixels.items():
        cv2.circle(image, _round_pixel((u, v)), 4, _MARKER_COLOR, cv2.FILLED)
        _draw_text(image, str(marker_id), (u + 26, v - 14), _MARKER_COLOR)
    cube = detections.cube
    if previous_cube:
        previous_pixel = _round_pixel(previous_cube.pixel)
        cv2.circle(image, previous_pixel, 9, PREVIOUS_CUBE_COLOR, 2)
        if cube:
            cv2.line(image, previous_pixel, _round_pixel(cube.pixel), PREVIOUS_CUBE_COLOR, 2)
    if cube:
        cv2.circle(image, _round_pixel(cube.pixel), 6, CUBE_COLOR, cv2.FILLED)
        suffix = ", turned" if cube.turned else ""
        caption = "cube x {:z.1f}, y {:z.1f} mm".format(*cube.point) + suffix
        _draw_text(image, caption, (10, len(image) - 12), CUBE_COLOR)
    if missing := detections.describe_missing(settings.tracked_ids):
        _draw_text(image, f"not seen: {missing}", (10, len(image) - 34), _WARNING_COLOR)
    return image


def _point_to_pixel(point: Point, settings: MarkerSettings, detections: Detections) -> Point:
    """Apply the similarity transform that maps the base markers' points to their pixels."""
    left, right = (complex(*detections.pixels[marker_id]) for marker_id in settings.base_ids)
    left_mm, right_mm = (complex(*detections.points[marker_id]) for marker_id in settings.base_ids)
    pixel = left + (complex(*point) - left_mm) * (right - left) / (right_mm - left_mm)
    return pixel.real, pixel.imag


def _round_pixel(pixel: Point) -> tuple[int, int]:
    return round(pixel[0]), round(pixel[1])


def _draw_text(image: Image, text: str, position: Point, color: tuple[int, int, int]) -> None:
    origin, font = _round_pixel(position), cv2.FONT_HERSHEY_SIMPLEX
    cv2.putText(image, text, origin, font, 0.55, _OUTLINE_COLOR, 3, cv2.LINE_AA)
    cv2.putText(image, text, origin, font, 0.55, color, 1, cv2.LINE_AA)
