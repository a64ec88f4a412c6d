import cv2
import mujoco
import numpy as np
import pytest

from ier_gripper.rig import read_rig
from ier_gripper.tools.camera.check import check_camera, has_twin_calibration
from support.camera_helpers import StaticTwin, copy_rig_file, write_video
from support.polling import wait_until


@pytest.fixture
def twin(tmp_path):
    return StaticTwin(tmp_path)


def run_check(twin, directory, transform=lambda image: image, camera=(), **sections):
    video = write_video(
        directory / "clip.avi", [transform(twin.capture_still_image()) for _ in range(4)], fps=100
    )
    camera = {"source": str(video), **dict(camera)}
    return " ".join(check_camera(read_rig(copy_rig_file(directory, camera=camera, **sections))))


def test_the_live_twin_matches_its_rig_file(twin, tmp_path, capsys):
    rig = read_rig(copy_rig_file(tmp_path, camera={"source": str(twin.pipe)}))
    with twin.camera:
        wait_until(lambda: check_camera(rig) == [])  # Under load, the frame rate may be too low.
    assert "markers: [1, 2, 3, 4, 5, 6, 7]" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("sections", "expected"),
    [
        ({"markers": {"size": 20}}, "geometry.spacing is 64"),
        ({"markers": {"base_ids": [2, 1]}}, "markers [2, 1] are swapped"),
        ({"markers": {"finger_ids": [3, 4, 6, 5]}}, "markers [6, 5] are swapped"),
        ({"markers": {"finger_ids": [3, 4, 5, 20]}}, "marker 20 is detected in 0 of 4"),
        ({"markers": {"cube_ids": [30]}}, "the cube is detected in 0 of 4"),
        ({"markers": {"dictionary": "6x6_50"}}, "markers.dictionary"),
        ({"camera": {"fps": 240}}, "camera.fps is 240"),
        ({"camera": {"calibration": "none.yaml"}}, "none.yaml"),
        ({"camera": {"source": "unplugged"}}, "no camera at unplugged"),
        ({"reward": {"deadband": 0.001}}, "a quarter of reward.deadband"),
    ],
)
def test_a_difference_from_the_rig_file_is_reported(twin, tmp_path, sections, expected):
    assert expected in run_check(twin, tmp_path, **sections)


def add_duplicate_marker(image):
    image[380:450, 20:90] = image[218:288, 286:356]
    return image


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (lambda image: image // 20, "nearly black"),
        (lambda image: cv2.resize(image, (320, 240)), "the image is 320 x 240"),
        (add_duplicate_marker, "markers [7] are detected at conflicting positions"),
    ],
)
def test_an_unusable_image_is_reported(twin, tmp_path, transform, expected):
    assert expected in run_check(twin, tmp_path, transform)


@pytest.mark.parametrize(("degrees", "is_reported"), [(3, False), (15, True)])
def test_only_a_large_camera_tilt_is_reported(twin, tmp_path, degrees, is_reported):
    model, angle = twin.simulation.model, np.radians(degrees)
    model.cam_pos[0, 2] += 0.3 * np.tan(angle)
    mujoco.mju_quatIntegrate(model.cam_quat[0], np.array([-1.0, 0, 0]), angle)
    assert ("is tilted by" in run_check(twin, tmp_path)) == is_reported


def test_a_copy_of_the_twins_calibration_is_recognized(tmp_path):
    rig, calibration_path = copy_rig_file(tmp_path), tmp_path / "camera.yaml"
    assert has_twin_calibration(read_rig(rig))
    calibration_path.write_text(calibration_path.read_text().replace("620.0", "633.4"))
    assert not has_twin_calibration(read_rig(rig))
