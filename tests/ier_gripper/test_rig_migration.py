"""Rig files of format 1 and format 2."""

import shutil
from dataclasses import replace

import pytest
import yaml

from ier_core.errors import InvalidInputError
from ier_gripper.rig import PAPER_RIG, read_rig
from ier_gripper.rig_migration import RENAMED_KEYS
from ier_gripper.tools.self_test_result import get_result_path, require_passed, write_result

# For each renamed key: its section, its names in formats 1 and 2, and a value that is no default.
KEYS = [
    ("bus", "patience", "response_timeout", 0.6),
    ("bus", "silence", "command_timeout", 3),
    ("bus", "hot", "pause_temperature", 56),
    ("bus", "cool", "resume_temperature", 45),
    ("servos", "speed", "max_velocity", 120),
    ("servos", "torque", "torque_limit", 0.25),
    ("servos", "zero", "zero_position", 500),
    ("step", "patience", "frame_timeout", 1.5),
    ("step", "grasps", "max_grasp_attempts", 3),
    ("step", "arrival", "position_tolerance", 9),
    ("step", "horizon", "max_episode_steps", 15),
    ("recovery", "tries", "max_attempts", 4),
    ("recovery", "per_hour", "max_faults_per_hour", 30),
    ("grip", "lowest", "max_cube_y", 125),
    ("grip", "gap", "contact_tolerance", 7),
    ("grip", "slip", "max_frame_slip", 4),
    ("grip", "regrip", "max_step_slip", 11),
    ("reward", "band", "deadband", 2.5),
    ("markers", "bump", "max_base_shift", 5),
    ("geometry", "floor", "lift_depth", 185),
    ("geometry", "pinion", "pinion_radius", 13),
]


def get_sections(tree, name):
    return tree["bus"]["servos"] if name == "servos" else [tree[name]]


def build_tree(format_version):
    """Return the paper's rig with all of KEYS set. A file of format 1 states no version."""
    tree = yaml.safe_load(PAPER_RIG.read_text())
    if format_version == 1:
        del tree["format_version"]
    for name, old_key, new_key, value in KEYS:
        for section in get_sections(tree, name):
            section.pop(new_key, None)
            section[old_key if format_version == 1 else new_key] = value
    return tree


def write_and_read_rig(path, tree):
    path.write_text(yaml.safe_dump(tree))
    return read_rig(path)


def test_format_1_file_equals_format_2_with_the_same_signature_and_digests(tmp_path):
    assert {key[:3] for key in KEYS} == {
        (name, *pair) for name, pairs in RENAMED_KEYS.items() for pair in pairs.items()
    }
    shutil.copy(read_rig().calibration_path, tmp_path)
    old, new = (write_and_read_rig(tmp_path / f"{n}.yaml", build_tree(n)) for n in (1, 2))
    assert replace(old, path=new.path) == new
    assert old.get_signature() == new.get_signature()
    assert new.get_signature()["grip"] == {"lowest": 125, "gap": 7, "slip": 4, "regrip": 11}
    write_result(old)
    shutil.copy(get_result_path(old), get_result_path(new))
    require_passed(new)
    with pytest.raises(InvalidInputError, match="grip"):
        require_passed(replace(new, grip=replace(new.grip, max_step_slip=12)))


@pytest.mark.parametrize(("name", "old_key", "new_key"), [key[:3] for key in KEYS])
def test_old_key_in_format_2_is_rejected_with_its_new_name(tmp_path, name, old_key, new_key):
    section = get_sections(tree := build_tree(2), name)[-1]
    section[old_key] = section.pop(new_key)
    with pytest.raises(InvalidInputError, match=f"rig.yaml: {name}.{old_key} is named {new_key} "):
        write_and_read_rig(tmp_path / "rig.yaml", tree)


@pytest.mark.parametrize("format_version", [1, 2])
def test_file_with_both_names_of_a_key_is_rejected(tmp_path, format_version):
    tree = build_tree(format_version)
    tree["bus"]["servos"][2] |= {"torque": 0.2, "torque_limit": 0.9}
    with pytest.raises(InvalidInputError, match="both torque and its new name torque_limit"):
        write_and_read_rig(tmp_path / "rig.yaml", tree)


def test_unknown_format_version_is_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match="format_version is 3"):
        write_and_read_rig(tmp_path / "rig.yaml", build_tree(2) | {"format_version": 3})
