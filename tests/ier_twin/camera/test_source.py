import math
import os
import subprocess
import sys

import numpy as np
import pytest

from ier_core.errors import InvalidInputError
from ier_twin.camera.marker_projection import MarkerProjector
from ier_twin.camera.sensor import DEFAULT_NOISE
from support.camera_helpers import (
    DETECTOR,
    HELD_CUBE_POINT,
    RIG,
    VISIBLE_IDS,
    StaticTwin,
    detect_markers,
)
from support.polling import wait_until


@pytest.fixture
def twin():
    return StaticTwin()


def detect_ids(image):
    return set(DETECTOR.detect(image)[0])


def print_cube_y():
    print(round(detect_markers(StaticTwin().capture_still_image()).cube.point[1]))


def test_rendering_needs_no_display_or_gl():
    code = f"import runpy; runpy.run_path({__file__!r})['print_cube_y']()"
    environment = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    result = subprocess.run(
        [sys.executable, "-c", code],
        env=environment | {"MUJOCO_GL": "disable"},
        capture_output=True,
    )
    assert result.stdout.split() == [b"98"], result.stderr


def test_two_images_differ_by_the_stated_noise(twin):
    difference = twin.capture_still_image().astype(float) - twin.capture_still_image()
    assert difference.std() / math.sqrt(2) == pytest.approx(DEFAULT_NOISE, rel=0.02)


@pytest.mark.parametrize(
    ("x", "y", "degrees", "expected"),
    [
        (*HELD_CUBE_POINT, 0, VISIBLE_IDS),
        (-40, 98, 0, VISIBLE_IDS - {7}),  # Behind a fingertip's label.
        (0, 200, 0, VISIBLE_IDS - {7}),  # Behind the tray.
        (45, 122, 45, VISIBLE_IDS - {6} | {10}),  # Its edge occludes a fingertip.
    ],
)
def test_projection_and_rendering_agree_on_occlusion(twin, x, y, degrees, expected):
    simulation = twin.simulation
    simulation.place_cube(x, y, (0, 0, math.radians(degrees)))
    projected, _ = MarkerProjector(
        simulation.model, RIG.markers, RIG.calibration
    ).project_visible_markers(simulation.data)
    assert detect_ids(twin.capture_still_image()) == set(projected) == expected


def test_a_falling_cube_is_not_detected_because_of_motion_blur(twin):
    twin.capture_still_image()
    twin.simulation.place_cube(0, 150)
    assert detect_markers(twin.camera.capture_image()).cube is None
    assert detect_markers(twin.camera.capture_image()).cube.point == pytest.approx((0, 150), abs=1)


@pytest.mark.parametrize(("marker", "missing_id"), [(None, 7), (1, 1), (5, 5)])
def test_a_hidden_marker_is_undetected_until_the_fault_is_cleared(twin, marker, missing_id):
    twin.camera.inject_fault("hidden_marker", marker=marker)
    assert detect_ids(twin.capture_still_image()) == VISIBLE_IDS - {missing_id}
    twin.camera.clear_faults()
    assert detect_ids(twin.capture_still_image()) == VISIBLE_IDS


def test_a_glitch_lasts_one_frame(twin):
    twin.capture_still_image()
    for offset in ((6, 0), (0, 40)):
        twin.camera.inject_fault("glitch")
        glitch_point, next_point = (
            detect_markers(twin.camera.capture_image()).cube.point for _ in range(2)
        )
        assert np.subtract(glitch_point, HELD_CUBE_POINT) == pytest.approx(offset, abs=1)
        assert next_point == pytest.approx(HELD_CUBE_POINT, abs=0.5)


def test_a_blackout_shows_nothing_and_a_timed_fault_ends(twin):
    twin.camera.inject_fault("blackout")
    assert detect_ids(twin.capture_still_image()) == set()
    twin.camera.inject_fault("blackout", seconds=0.05)
    wait_until(lambda: detect_ids(twin.capture_still_image()) == VISIBLE_IDS)


def test_a_frozen_camera_repeats_its_image_after_a_move(twin):
    before = twin.capture_still_image()
    twin.camera.inject_fault("frozen_camera")
    twin.simulation.place_cube(10, 98)
    assert np.array_equal(twin.capture_still_image(), before)


def test_a_camera_bump_exceeds_max_base_shift_and_noise_does_not(twin):
    reference, base_ids = detect_markers(twin.capture_still_image()), RIG.markers.base_ids
    assert (
        detect_markers(twin.capture_still_image()).compute_max_shift(reference, base_ids)
        < RIG.markers.max_base_shift / 10
    )
    twin.camera.inject_fault("bumped_camera")
    assert (
        detect_markers(twin.capture_still_image()).compute_max_shift(reference, base_ids)
        > RIG.markers.max_base_shift * 2
    )


def test_unknown_faults_and_markers_are_rejected(twin):
    with pytest.raises(InvalidInputError, match="Nearest: blackout"):
        twin.camera.inject_fault("blakout")
    with pytest.raises(InvalidInputError, match="no marker 30"):
        twin.camera.inject_fault("hidden_marker", marker=30)
