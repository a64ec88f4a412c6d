import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from ier_bringup.cli import main
from ier_gripper.tools.camera.marker_pdf import build_board_page, build_marker_pages
from ier_vision.charuco import SQUARE_SIZE_MM, detect_board
from ier_vision.detector import Detector
from support.camera_helpers import RIG

PIXELS_PER_MM = 4


def rasterize_page(page):
    page.figure.set_dpi(25.4 * PIXELS_PER_MM)
    canvas = FigureCanvasAgg(page.figure)
    canvas.draw()
    return cv2.cvtColor(np.asarray(canvas.buffer_rgba()), cv2.COLOR_RGBA2GRAY)


@pytest.mark.parametrize(
    "overrides", [{}, {"dictionary": "6x6_50", "size": 31.0, "cube_size": 90.0}], ids=str
)
def test_every_marker_is_printed_once_at_its_size(overrides):
    markers = replace(RIG.markers, **overrides)
    detections = [
        Detector(markers).detect(rasterize_page(page)) for page in build_marker_pages(markers)
    ]
    assert sorted(marker_id for ids, _ in detections for marker_id in ids) == list(range(1, 13))
    corners = np.concatenate([corners for _, corners in detections]) / PIXELS_PER_MM
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
    assert sides == pytest.approx(markers.size, abs=0.05)


def test_the_printed_board_is_detected_at_its_size():
    view = detect_board(rasterize_page(build_board_page()))
    assert len(view.ids) == 48
    squares = np.ptp(view.pixels, axis=0) / PIXELS_PER_MM / SQUARE_SIZE_MM
    assert squares == pytest.approx([5, 7], abs=0.01)


def test_the_pdf_has_two_a4_pages(tmp_path):
    assert main(["rig", "markers", "--output", str(tmp_path / "out.pdf")]) == 0
    boxes = re.findall(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", (tmp_path / "out.pdf").read_bytes())
    assert np.array(boxes, float) / 72 * 25.4 == pytest.approx(np.array([[210, 297]] * 2))
