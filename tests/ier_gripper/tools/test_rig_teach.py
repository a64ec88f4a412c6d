import io
import math

import pytest
import yaml

from ier_bringup.cli import main
from ier_gripper.joints import JOINTS
from ier_gripper.rig import PAPER_RIG, read_rig

POSES_DEGREES = [
    [0, 0, 0, 0, 0],
    [0, 0, 0, 0, 0],
    [-28, -27, 22, 21, 0],
    [5, 6, 50, 51, 0],
    [-25, -24, 30, 31, 0],
    [1, 2, 43, 53, 0],
    [-25, -24, 30, 31, 10],
    [-25, -24, 30, 31, 280],
]


@pytest.fixture
def operator_poses(twin, monkeypatch):
    """Move the joints to the next pose at each prompt, and return the remaining poses."""
    poses = [list(pose) for pose in POSES_DEGREES]

    def answer_prompt(_):
        assert len(poses) == len(POSES_DEGREES) or not twin.get_enabled_joints()
        for joint, angle in zip(JOINTS, poses.pop(0), strict=True):
            twin.set_angle(joint, math.radians(angle))

    monkeypatch.setattr(twin.simulation, "step", lambda seconds: None)
    monkeypatch.setattr("builtins.input", answer_prompt)
    twin.set_register("lift", "torque", 1)
    return poses


@pytest.mark.parametrize("style", ["flow", "block"])
def test_teach_measures_how_the_servos_are_mounted(
    twin, operator_poses, rig_file, edit_rig_file, style
):
    edit_rig_file("zero_position: 512", "zero_position: 400, reversed: true")
    if style == "block":
        text = yaml.safe_dump(yaml.safe_load(rig_file.read_text()))
        rig_file.write_text(text.replace("camera:", "# Angles are degrees.\ncamera:"))
    before = read_rig(rig_file)
    assert main(["rig", "teach", str(rig_file)]) == 0
    rig = read_rig(rig_file)
    for taught, expected in zip(rig.bus.fingers, twin.bus.fingers, strict=True):
        assert taught.zero_position == expected.zero_position
        assert taught.reversed == expected.reversed
    limits = [limit for servo in rig.bus.servos for limit in servo.limits]
    assert limits == pytest.approx([-28, 5, -27, 6, 22, 50, 21, 53, 0, 270], abs=0.3)
    assert rig.poses.open + rig.poses.grasp == pytest.approx(
        POSES_DEGREES[4][:4] + POSES_DEGREES[5][:4], abs=0.3
    )
    assert rig.bus.lift.zero_position == round(twin.bus.lift.radians_to_ticks(math.radians(10)))
    assert rig.markers == before.markers and "# Angles are degrees" in rig_file.read_text()


@pytest.mark.parametrize(
    ("raised", "message"), [(11, "moved less than 5 degrees"), (350, "Remount its horn")]
)
def test_invalid_poses_leave_the_file_unchanged(operator_poses, rig_file, capsys, raised, message):
    operator_poses[-1][-1], text = raised, rig_file.read_text()
    assert main(["rig", "teach", str(rig_file)]) == 1
    assert message in capsys.readouterr().err and rig_file.read_text() == text


def test_teach_needs_a_terminal_and_a_copy_of_the_shipped_file(twin, rig_file, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    assert main(["rig", "teach", str(rig_file)]) == main(["rig", "teach", str(PAPER_RIG)]) == 2
    assert "terminal" in (errors := capsys.readouterr().err) and "copy" in errors
