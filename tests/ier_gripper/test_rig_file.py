"""Reading and validating a rig file."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from ier_core.errors import InvalidInputError
from ier_gripper.rig import PAPER_RIG, read_rig
from ier_gripper.tools.rig_file_writer import update_rig_file
from ier_twin.env import GripperTwin


def write_edited_rig(directory, section, **changes):
    tree = yaml.safe_load(PAPER_RIG.read_text())
    tree[section] = tree.get(section, {}) | changes
    path = directory / "rig.yaml"
    path.write_text(yaml.safe_dump(tree))
    return path


def test_config_links_to_the_shipped_rig():
    linked = read_rig(Path(__file__).parents[2] / "config/rigs/paper.yaml")
    assert replace(linked, path=PAPER_RIG) == read_rig()
    assert linked.get_signature() == read_rig().get_signature()


def test_grasp_pose_equals_the_cares_lab_goal_ticks():
    rig = read_rig()
    pairs = zip(rig.bus.fingers, rig.get_pose("grasp", "raised")[:4], strict=True)
    assert [servo.encode_goal(angle) for servo, angle in pairs] == [512, 512, 362, 662]


@pytest.mark.parametrize(
    ("section", "changes", "message"),
    [
        ("poses", {"grasp": [0, 0, 80, 44]}, r"poses.grasp puts left_tip at 80 degrees"),
        ("bus", {"baud": 2_000_000}, r"left_base \(ID 1\) is an XL-320, .* limited to 1000000"),
        ("bus", {"baud": 57600}, r"bus.baud cannot be 57600: give one of \[1000000\]"),
        ("bus", {"eeprom_max_torque": 0.1}, r"at least the torque of left_base"),
        ("poses", {"raised": 330}, r"poses.raised puts lift"),
        ("poses", {"open": [0, 0]}, r"poses.open cannot be .* a list of 4"),
        ("step", {"period": 0}, r"step.period cannot be '0'"),
        ("step", {"perod": 1}, r"unknown setting 'step.perod'. Nearest: period"),
        ("grip", {"max_cube_y": 170}, r"would count as held"),
        ("reward", {"goal_x": [5, -5]}, r"reward.goal_x .* low <= high"),
        ("markers", {"finger_ids": [3]}, r"two fingertips"),
        ("markers", {"finger_ids": [3, 4, 5, 6, 13]}, r"two fingertips"),
    ],
)
def test_invalid_value_is_rejected_with_its_file_and_key(tmp_path, section, changes, message):
    with pytest.raises(InvalidInputError, match=rf"rig.yaml: .*{message}"):
        read_rig(write_edited_rig(tmp_path, section, **changes))


def test_servos_must_be_the_five_joints_in_order(tmp_path):
    servos = yaml.safe_load(PAPER_RIG.read_text())["bus"]["servos"]
    for invalid_servos in (servos[:4], servos[::-1]):
        with pytest.raises(InvalidInputError, match="must list left_base, right_base, left_tip"):
            read_rig(write_edited_rig(tmp_path, "bus", servos=invalid_servos))


def test_x_series_servos_allow_4_mbit_per_second_and_no_more():
    bus = read_rig().bus
    servos = (
        *(replace(servo, model="XL430-W250", zero_position=2048) for servo in bus.fingers),
        bus.lift,
    )
    assert replace(bus, servos=servos, baud=4_000_000).baud == 4_000_000
    with pytest.raises(InvalidInputError, match="limited to 4000000"):
        replace(bus, servos=servos, baud=4_500_000)


def test_calibration_is_read_lazily_and_must_match_the_image_size(tmp_path):
    rig = read_rig(write_edited_rig(tmp_path, "camera", width=800))
    with pytest.raises(InvalidInputError, match=r"cannot read .*camera\.yaml"):
        _ = rig.calibration
    shutil.copy(read_rig().calibration_path, tmp_path)
    with pytest.raises(InvalidInputError, match="800 x 480"):
        _ = rig.calibration


def test_signature_ignores_the_port_but_not_the_markers(tmp_path):
    shutil.copy(read_rig().calibration_path, tmp_path)
    stored = json.loads(json.dumps(read_rig().get_signature()))
    assert (
        read_rig(write_edited_rig(tmp_path, "bus", port="/dev/ttyUSB7")).get_signature() == stored
    )
    assert read_rig(write_edited_rig(tmp_path, "markers", size=20)).get_signature() != stored


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_load_with_any_encoding_crlf_and_quoted_numbers(tmp_path, encoding):
    (directory := tmp_path / "ma pince à cube").mkdir()
    for shipped in PAPER_RIG.parent.glob("*.yaml"):
        quoted = re.sub(r"(?<=[ \[])-?\d[\d.]*(?=[,\]}\n])", r'"\g<0>"', shipped.read_text("utf-8"))
        assert quoted.count('"') > 20
        text = f"# Réglé à 20 °C\n{quoted}".replace("\n", "\r\n")
        (directory / shipped.name).write_bytes(text.encode(encoding))
    original, saved = read_rig(), read_rig(directory / PAPER_RIG.name)
    assert saved.get_signature() == original.get_signature()
    assert "Réglé à 20 °C" in GripperTwin(saved.path).metadata["files"]["rig.yaml"]
    update_rig_file(saved)
    assert replace(read_rig(saved.path), path=original.path) == original
