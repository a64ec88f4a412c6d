import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from ier_gripper.rig import PAPER_RIG, read_rig
from ier_gripper.tools.rig_file_writer import update_rig_file

TEXT = PAPER_RIG.read_text()
FORMAT_1_TEXT = (Path(__file__).parents[2] / "data/format_1/rig/rig.yaml").read_text()
LAYOUTS = {
    "shipped": TEXT,
    "block": yaml.safe_dump(yaml.safe_load(TEXT)),
    "wide": re.sub("(?m)^ +", r"\g<0>\g<0>", TEXT.replace("servos:", "servos:  # Five.")),
    "json": json.dumps(yaml.safe_load(TEXT)),
    "aliases": TEXT.replace("[-20, 15]", "&base [-20, 15]", 1)
    .replace(": [-20, 15]", ": *base")
    .replace(": 512", ": &middle 512", 1)
    .replace(": 512", ": *middle"),
    "format 1": FORMAT_1_TEXT,
    "explicit format 1": f"{FORMAT_1_TEXT}format_version: 1\n",
}


def write_rig(directory, text):
    (directory / "rig.yaml").write_bytes(text.encode())
    return read_rig(directory / "rig.yaml")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_the_taught_values_change(tmp_path, layout):
    rig = write_rig(tmp_path, LAYOUTS[layout])
    left, right, *others = rig.bus.servos
    left = replace(left, zero_position=400, limits=(-21.5, 9.0), reversed=True)
    bus = replace(rig.bus, servos=(left, replace(right, reversed=False), *others))
    expected = replace(rig, bus=bus, poses=replace(rig.poses, grasp=(1, 2.5, 3e1, 40), raised=9.5))
    update_rig_file(expected)
    assert read_rig(rig.path) == expected
    assert yaml.safe_load(rig.path.read_text())["format_version"] == 2


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
@pytest.mark.parametrize("layout", ["shipped", "block", "wide"])
def test_comments_and_layout_are_preserved(tmp_path, layout, line_ending):
    text = LAYOUTS[layout].replace("raised: 295", "raised: 295  # Measured.")
    text = text.replace("\n", line_ending)
    rig = write_rig(tmp_path, text)
    update_rig_file(replace(rig, poses=replace(rig.poses, raised=290)))
    assert rig.path.read_bytes().decode() == text.replace("raised: 295", "raised: 290")


def test_format_1_keys_are_renamed_with_their_comments(tmp_path):
    rig = write_rig(tmp_path, FORMAT_1_TEXT.replace("hot: 56", "hot: 56  # Summer.\n  # Below."))
    update_rig_file(rig)
    text = rig.path.read_text()
    assert text.startswith(FORMAT_1_TEXT.partition("\n\n")[0])
    assert "  pause_temperature: 56 # Summer.\n  # Below.\n  resume_temperature: 46\n" in text
    assert "zero_position: 200, limits: [0, 300], max_velocity: 275, torque_limit: 0.4}" in text
