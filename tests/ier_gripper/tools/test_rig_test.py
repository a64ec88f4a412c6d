import math
import re
import subprocess
import sys

import pytest

from ier_bringup.cli import main
from ier_core.errors import InvalidInputError
from ier_gripper.rig import read_rig
from ier_gripper.tools.self_test_result import get_result_path, require_passed, write_result
from support.polling import wait_until


@pytest.fixture
def run_self_test(twin, camera, rig_file, monkeypatch):
    monkeypatch.setattr("ier_gripper.tools.self_test._SPEED_FRACTION", 1.0)
    monkeypatch.setattr("ier_gripper.tools.self_test._HOLD_DURATION", 0.2)
    monkeypatch.setattr("ier_gripper.tools.camera.check.FRAME_COUNT", 4)
    return lambda: main(["rig", "test", str(rig_file), "--yes", "--resets", "1"])


def test_twin_passes_and_only_then_may_train(twin, rig_file, run_self_test):
    with pytest.raises(InvalidInputError, match="has not passed"):
        require_passed(read_rig(rig_file))
    assert run_self_test() == 0 and twin.are_fingers_disabled()
    require_passed(read_rig(rig_file))


def test_overload_during_the_hold_fails(twin, rig_file, run_self_test, monkeypatch, capsys):
    def grasp_then_overload(direct_rig, rig):
        twin.inject_fault("overload", "left_base")
        return []

    monkeypatch.setattr("ier_gripper.tools.self_test._test_joints", lambda *_: None)
    monkeypatch.setattr("ier_gripper.tools.self_test.reset_grasp", grasp_then_overload)
    monkeypatch.setattr("ier_gripper.tools.self_test._HOLD_DURATION", 30)
    assert run_self_test() == 1 and not get_result_path(read_rig(rig_file)).exists()
    assert re.search(
        r"the hold failed .* left_base \(ID 1\) reports overload", capsys.readouterr().err
    )


def test_reversed_joint_fails_and_deletes_the_result(
    rig_file, edit_rig_file, run_self_test, capsys
):
    edit_rig_file("id: 1,", "id: 1, reversed: true,")
    write_result(read_rig(rig_file))
    assert run_self_test() == 1 and "left fingertip" in capsys.readouterr().err
    assert not get_result_path(read_rig(rig_file)).exists()


def test_blocked_joint_fails(twin, run_self_test, capsys):
    twin.inject_fault("jam", "left_base", math.inf)
    assert run_self_test() == 1 and twin.are_fingers_disabled()
    assert "left_base (ID 1) stopped" in capsys.readouterr().err


def test_self_test_moves_slowly_and_halts_on_sigterm(twin, camera, rig_file):
    program = "import sys, ier_bringup.cli as c; sys.exit(c.main(['rig', *sys.argv[1:]]))"
    with subprocess.Popen([sys.executable, "-c", program, "test", rig_file, "--yes"]) as process:
        try:
            servo = twin.bus.servos[0]
            wait_until(
                lambda: (
                    twin.are_all_enabled() and twin.get_angles()[0] > servo.low + math.radians(3)
                )
            )
            assert (
                twin.get_register("left_base", "speed") * servo.table.speed_unit
                <= servo.max_speed / 4
            )
            process.terminate()
            assert process.wait(30) == 1 and twin.are_fingers_disabled()
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("torque_limit: 0.2", "torque_limit: 0.9", "changed since its test, in: bus"),
        ("joint: lift,", "joint: lift, hold_on_halt: false,", "changed since its test, in: bus"),
        ("lowered: 0", "lowered: 1", "changed since its test, in: poses"),
        ("ttyUSB0", "real", "emulated servos only"),
    ],
)
def test_result_does_not_apply_to_a_changed_rig(twin, rig_file, edit_rig_file, old, new, message):
    write_result(read_rig(rig_file))
    edit_rig_file(old, new)
    with pytest.raises(InvalidInputError, match=message):
        require_passed(read_rig(rig_file))


def test_result_survives_new_device_paths_and_rewards_but_not_a_new_calibration(
    rig_file, edit_rig_file
):
    write_result(read_rig(rig_file))
    edit_rig_file("ttyUSB0", "ttyUSB1")
    edit_rig_file("hold: 0.5", "hold: 2")
    edit_rig_file("# The IER", "# Our")
    edit_rig_file("joint: lift,", "joint: lift, hold_on_halt: true,")
    require_passed(read_rig(rig_file))
    calibration_path = rig_file.with_name("camera.yaml")
    calibration_path.write_text(calibration_path.read_text().replace("620", "600"))
    with pytest.raises(InvalidInputError, match="in: calibration"):
        require_passed(read_rig(rig_file))
