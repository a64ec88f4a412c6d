import json
import sys

import numpy as np
import pytest

from ier_bringup.cli import main
from ier_gripper.rig import read_rig
from ier_vision.detector import Detector
from ier_vision.pose_estimation import PoseEstimator
from support.camera_helpers import HELD_CUBE_POINT, RIG, StaticTwin

TRAILING_COMMA_COLUMN = 17 if sys.version_info >= (3, 13) else 18  # Jazzy's Python points past it.
GRIPPER = {
    "gripper_id": 1,
    "device_name": "/dev/ttyUSB3",
    "servo_type": "XL-320",
    "torque_limit": 250,
    "speed_limit": 300,
    "num_motors": 4,
    "min_values": [400, 450, 300, 570],
    "max_values": [570, 620, 460, 720],
    "home_sequence": [[512, 512, 400, 624], [420, 604, 404, 620]],
}
ENVIRONMENT = {
    "camera_id": 2,
    "camera_matrix": "/home/someone/config/camera_matrix.txt",
    "camera_distortion": "C:\\config\\camera_distortion.txt",
    "episode_horizon": 30,
    "noise_tolerance": 4,
    "blindable": False,
}


@pytest.fixture
def config_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savetxt("camera_matrix.txt", RIG.calibration.matrix)
    np.savetxt("camera_distortion.txt", RIG.calibration.distortion[None])
    (tmp_path / "gripper.json").write_text(json.dumps(GRIPPER))
    (tmp_path / "env.json").write_text(json.dumps(ENVIRONMENT))
    return tmp_path


def run_import(*options):
    return main(
        ["rig", "import", "gripper.json", "env.json", *(options or ("--image-size", "640x480"))]
    )


def test_imported_limits_match_the_labs_ticks_and_the_calibration_tracks_the_twin(
    config_directory, capsys
):
    assert run_import() == 0
    assert "Not imported: gripper_id, noise_tolerance, blindable." in capsys.readouterr().out
    rig = read_rig("rig.yaml")
    for index, servo in enumerate(rig.bus.fingers):
        limit_ticks = sorted(servo.radians_to_ticks(angle) for angle in (servo.low, servo.high))
        expected = [GRIPPER[name][index] for name in ("min_values", "max_values")]
        assert limit_ticks == pytest.approx(expected, abs=0.05)
        assert (
            servo.encode_goal(rig.get_pose("open", "lowered")[index])
            == GRIPPER["home_sequence"][-1][index]
        )
        assert (servo.max_velocity, servo.torque_limit) == pytest.approx((199.8, 0.244), abs=0.001)
    assert (rig.bus.port, rig.camera.source) == ("/dev/ttyUSB3", "/dev/video2")
    assert (rig.step.max_episode_steps, rig.reward.deadband) == (30, RIG.reward.deadband)
    ids, corners = Detector(rig.markers).detect(StaticTwin().capture_still_image())
    cube = PoseEstimator(rig.markers, rig.calibration).estimate_positions(ids, corners).cube
    assert cube.point == pytest.approx(HELD_CUBE_POINT, abs=0.5)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff620 0 321.5\r\n0 620 237\r\n0 0 1\r\n\r\n",
        "[[620.    0.  321.5]\n [  0.  620.  237. ]\n [  0.    0.    1. ]]",
        "# fx 0 cx\n620,0,321.5\n0,620,237\n0,0,1",
        "620;0;321.5\n0\t620\t237\n0;0;1",
    ],
)
def test_common_matrix_text_formats_are_read(config_directory, text):
    (config_directory / "camera_matrix.txt").write_text(text, "utf-8")
    (config_directory / "gripper.json").write_text(json.dumps(GRIPPER), "utf-16")
    assert run_import() == 0
    assert np.array_equal(read_rig("rig.yaml").calibration.matrix, RIG.calibration.matrix)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("gripper.json", GRIPPER | {"num_motors": 12}, "num_motors cannot be '12'"),
        ("gripper.json", GRIPPER | {"speed_limit": 0}, "speed_limit cannot be '0'"),
        ("gripper.json", GRIPPER | {"action_type": "velocity"}, "action_type"),
        ("gripper.json", GRIPPER | {"home_sequence": [[420, 404, 604, 620]]}, "April 2024"),
        ("gripper.json", GRIPPER | {"home_sequence": [[300, 724, 404, 620]]}, "poses.open"),
        ("gripper.json", GRIPPER | {"max_values": [300] * 4}, "min_values[0] must be below"),
        ("gripper.json", ENVIRONMENT, "the gripper's file is the first argument"),
        ("gripper.json", '{"num_motors": 4,}', f"line 1 column {TRAILING_COMMA_COLUMN}"),
        ("env.json", ENVIRONMENT | {"camera_matrix": "gone.txt"}, "Pass --matrix"),
        ("camera_matrix.txt", "620 0 0 0 620 0 321 237 1", "transposed"),
        ("camera_matrix.txt", "620 0 321,5 0 620 237 0 0 1", "with decimal points"),
        ("camera_matrix.txt", "930 0 640 0 930 360 0 0 1", "--image-size cannot be 640x480"),
        ("camera_distortion.txt", "-0.7 80 0 0 -1400", "is not invertible"),
    ],
)
def test_invalid_input_is_reported_and_nothing_is_written(
    config_directory, capsys, name, content, expected
):
    (config_directory / name).write_text(
        content if isinstance(content, str) else json.dumps(content)
    )
    assert run_import() == 2
    assert expected in capsys.readouterr().err
    assert not list(config_directory.glob("*.yaml"))


def test_import_can_skip_the_calibration_and_never_overwrites(config_directory, capsys):
    (config_directory / "camera_matrix.txt").unlink()
    assert run_import("--no-calibration") == 0
    assert [path.name for path in config_directory.glob("*.yaml")] == ["rig.yaml"]
    assert run_import("--no-calibration") == 2
    assert "rig.yaml already exists" in capsys.readouterr().err
