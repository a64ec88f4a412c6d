import cv2
import numpy as np
import pytest

from ier_bringup.cli import main
from ier_core.errors import Failure
from ier_gripper.rig import read_rig
from ier_twin.camera.sensor import Sensor
from ier_twin.camera.software_renderer import BLACK_LEVEL, WHITE_LEVEL
from ier_vision.calibration import read_calibration
from ier_vision.charuco import (
    SQUARE_COUNTS,
    SQUARE_SIZE_MM,
    calibrate_camera,
    detect_board,
    get_board_pattern,
)
from support.camera_helpers import RIG, copy_rig_file, write_video

PIXELS = np.dstack(np.meshgrid(np.arange(640.0), np.arange(480.0)))
RAYS = np.dstack([RIG.calibration.undistort_points(PIXELS), np.ones((480, 640))]).astype(np.float32)
BOARD = cv2.blur(
    np.where(get_board_pattern(), WHITE_LEVEL, BLACK_LEVEL)
    .astype(np.uint8)
    .repeat(6, 0)
    .repeat(6, 1),
    (3, 3),
)
SENSOR = Sensor(640, 480)


def render_board(x, y, tilt):
    """Render the board with the twin's intrinsics, at 0.42 m and rotated by 90 degrees."""
    rotation = cv2.Rodrigues(np.radians([*tilt, 0]))[0] @ cv2.Rodrigues(np.radians([0, 0, 90]))[0]
    to_board = np.linalg.inv(np.column_stack([rotation[:, :2], (x, y, 420)]))
    on_board = cv2.transform(RAYS, to_board)
    points_mm = on_board[..., :2] / on_board[..., 2:] + np.multiply(
        SQUARE_COUNTS, SQUARE_SIZE_MM / 2
    )
    texels = points_mm * BOARD.shape[1] / (SQUARE_COUNTS[0] * SQUARE_SIZE_MM) - 0.5
    return cv2.remap(
        BOARD, texels.astype(np.float32), None, cv2.INTER_LINEAR, borderValue=WHITE_LEVEL
    )


def render_board_grid(tilt=25, extent=1.0):
    rng = np.random.default_rng(100)
    for x in np.linspace(-110, 110, 6) * extent:
        for y in np.linspace(-80, 80, 3) * extent:
            yield render_board(x, y, rng.uniform(-tilt, tilt, 2))


def record_video(path, images):
    return str(
        write_video(path, [SENSOR.degrade_image(image) for image in images for _ in range(2)], 200)
    )


def run_calibrate(*arguments):
    return main(["rig", "calibrate", *map(str, arguments)])


def test_calibrate_recovers_the_twins_intrinsics_and_backs_up_the_old_file(tmp_path):
    rig = copy_rig_file(tmp_path)
    assert (
        run_calibrate(rig, "--source", record_video(tmp_path / "board.avi", render_board_grid()))
        == 0
    )
    estimated, expected = read_rig(rig).calibration, RIG.calibration
    assert 0 < np.abs(estimated.matrix - expected.matrix).max() < 3
    rays = RAYS[40:-40:20, 40:-40:20].astype(float)
    assert np.abs(estimated.project_points(rays) - expected.project_points(rays)).max() < 3
    assert np.array_equal(read_calibration(tmp_path / "camera.yaml.old").matrix, expected.matrix)


def test_a_board_that_never_moves_writes_nothing(tmp_path, capsys):
    rig, original_text = copy_rig_file(tmp_path), RIG.calibration_path.read_text()
    assert (
        run_calibrate(
            rig, "--source", record_video(tmp_path / "b.avi", [render_board(0, 0, (9, 9))] * 3)
        )
        == 1
    )
    assert "14 more views" in capsys.readouterr().err
    assert (tmp_path / "camera.yaml").read_text() == original_text


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"tilt": 0}, "Tilt the board"), ({"extent": 0.1}, "edges of the image")],
)
def test_views_that_do_not_determine_the_intrinsics_are_rejected(options, expected):
    views = [
        detect_board(SENSOR.degrade_image(image))
        for image in list(render_board_grid(**options))[::2]
    ]
    with pytest.raises(Failure, match=expected):
        calibrate_camera(views, 640, 480)


def test_a_different_image_size_and_the_shipped_rig_file_are_rejected(tmp_path, capsys):
    video = write_video(tmp_path / "small.avi", [np.zeros((240, 320), np.uint8)])
    assert run_calibrate(copy_rig_file(tmp_path), "--source", video) == 2
    assert "is 320 x 240" in capsys.readouterr().err
    assert run_calibrate(RIG.path, "--source", video) == 2
    assert "Copy the rig file" in capsys.readouterr().err
