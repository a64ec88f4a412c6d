import math
from itertools import product

import cv2
import numpy as np
import pytest

from ier_twin.camera.sensor import Sensor
from ier_twin.camera.software_renderer import SoftwareRenderer
from ier_vision.detector import get_marker_pattern
from ier_vision.marker_pose import fit_top_edge
from support.camera_helpers import DETECTOR, RIG, VISIBLE_IDS, StaticTwin, detect_markers


@pytest.mark.parametrize("blur", [0.5, 0.8, 1.4])
def test_blur_does_not_bias_the_corners(blur):
    simulation = StaticTwin().simulation
    simulation.place_cube(3, 105, (0, 0.3, 0))
    renderer = SoftwareRenderer(simulation.model, RIG.markers, RIG.calibration)
    image = Sensor(640, 480, blur=blur).degrade_image(renderer.render_image(simulation.data))
    detected = dict(zip(*DETECTOR.detect(image), strict=True))
    assert set(detected) == VISIBLE_IDS
    for marker_id, corners in zip(
        *renderer.projector.project_visible_markers(simulation.data), strict=True
    ):
        assert np.abs(detected[marker_id] - corners).max() < 0.3
    assert math.dist(detect_markers(image).cube.point, (3, 105)) < 0.6


def test_markers_are_detected_at_a_third_of_the_brightness():
    simulation = StaticTwin().simulation
    dim_image = (
        SoftwareRenderer(simulation.model, RIG.markers, RIG.calibration).render_image(
            simulation.data
        )
        // 3
    )
    assert set(DETECTOR.detect(Sensor(640, 480).degrade_image(dim_image))[0]) == VISIBLE_IDS


def test_a_black_image_has_no_markers():
    ids, corners = DETECTOR.detect(np.zeros((480, 640), np.uint8))
    assert (ids, corners.shape) == ([], (0, 4, 2))


def render_marker(marker_id, side, margin_cells, background, blur):
    """Render one rotated marker, `side` pixels wide, at 4x supersampling."""
    cells = np.where(get_marker_pattern(RIG.markers, marker_id), 220, 30).astype(np.uint8)
    label = np.pad(cells.repeat(20, 0).repeat(20, 1), round(20 * margin_cells), constant_values=220)
    center = (len(label) - 1) / 2
    transform = cv2.getRotationMatrix2D((center, center), 25 * marker_id, 4 * side / 120)
    transform[:, 2] += 6 * side - center
    scene = cv2.warpAffine(label, transform, (12 * side, 12 * side), borderValue=background)
    image = cv2.resize(scene, (3 * side, 3 * side), interpolation=cv2.INTER_AREA)
    return Sensor(3 * side, 3 * side, blur=blur).degrade_image(image)


@pytest.mark.parametrize("background", [20, 120, 250])
@pytest.mark.parametrize("blur", [0.1, 1.1])
def test_a_narrow_margin_changes_the_measured_size_by_under_one_percent(background, blur):
    for marker_id, side, margin_cells in product((1, 4, 7), (36, 70), (0.3, 0.45)):
        ids, corners = DETECTOR.detect(
            render_marker(marker_id, side, margin_cells, background, blur)
        )
        assert ids == [marker_id]
        assert abs(fit_top_edge(corners[0])) == pytest.approx(side, rel=0.01)
