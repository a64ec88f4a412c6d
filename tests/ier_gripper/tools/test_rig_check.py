from dataclasses import replace

import pytest

from ier_bringup.cli import main
from ier_core.errors import InvalidInputError
from ier_gripper.rig import read_rig
from ier_gripper.tools.check import check_servos
from ier_gripper.tools.preflight import require_hardware
from ier_twin.bus.protocol import Instruction


def test_matching_rig_passes_with_only_pings_and_reads(
    twin, camera, rig_file, edit_rig_file, capsys
):
    edit_rig_file("  baud:", "  rate: 20\n  baud:")
    assert main(["rig", "check", str(rig_file)]) == 0
    assert "lift (ID 5): XL330-M077" in capsys.readouterr().out
    assert set(twin.packet_counts) == {Instruction.PING, Instruction.SYNC_READ}


def test_each_difference_is_reported(twin, rig_file):
    twin.set_register("lift", "baud", 1)
    twin.set_register("left_base", "mode", 1)
    twin.set_register("left_tip", "return_level", 0)
    twin.inject_fault("overload", "right_tip")
    servos = list(twin.bus.servos)
    servos[1] = replace(servos[1], model="XL430-W250")
    problems = check_servos(replace(twin.bus, servos=servos))
    assert [problem.split(".")[0] for problem in problems] == [
        "left_base (ID 1) has mode 1",
        "right_base (ID 2) is XL-320, but the rig file says XL430-W250",
        "left_tip (ID 3) answers only pings",
        "right_tip (ID 4) reports overload at 7",
        "ID 5 (XL330-M077) is at 57600 baud",
    ]


def test_max_torque_at_the_torque_limit_is_reported(twin, rig_file):
    twin.set_register("left_base", "max_effort", twin.bus.servos[0].raw_torque_limit)
    twin.set_register("right_base", "max_effort", 512)
    (problem,) = check_servos(replace(twin.bus, rate=20))
    assert "left_base (ID 1) has Max Torque 0.20" in problem and "eeprom_max_torque" in problem


def test_servo_with_another_id_is_both_missing_and_unlisted(twin, rig_file, monkeypatch):
    monkeypatch.setattr("ier_gripper.tools.check.BAUD_RATES", (1_000_000,))
    twin.set_register("right_tip", "id", 9)
    missing, unlisted = check_servos(twin.bus)
    assert "right_tip (ID 4) does not answer" in missing and "ID 9 (XL-320) is not in" in unlisted


def test_missing_hardware_error_names_both_devices_and_the_twin(rig_file, capsys):
    with pytest.raises(InvalidInputError, match=r"(?s)no serial adapter.*no camera.*rig:=twin"):
        require_hardware(read_rig(rig_file))
    assert main(["rig", "check", str(rig_file)]) == 1
    assert capsys.readouterr().out.count("PROBLEM") == 2
    assert main(["rig", "test", str(rig_file)]) == 2
