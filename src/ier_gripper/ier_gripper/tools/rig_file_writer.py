"""Write taught values to a rig file, preserving its comments and layout."""

import io
import sys
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq

from ier_core.config.schema import to_builtins
from ier_core.system.files import open_atomic, read_text
from ier_gripper.rig import RigFile
from ier_gripper.rig_migration import FORMAT_VERSION, RENAMED_KEYS


def update_rig_file(rig: RigFile) -> None:
    """Write the poses of `rig`, and each servo's zero position, limits and direction, to its file.

    A file of format 1 is converted to the current format. The result is UTF-8.
    """
    text = read_text(rig.path)
    line_ending = "\r\n" if "\r\n" in text else "\n"
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, sys.maxsize
    tree = yaml.load(text.replace("\r\n", "\n"))
    _match_indentation(yaml, tree["bus"])

    if str(tree.get("format_version", 1)) == "1":
        _upgrade_format(tree)
    for entry, servo in zip(tree["bus"]["servos"], rig.bus.servos, strict=True):
        _set_value(entry, "zero_position", servo.zero_position)
        _set_value(entry, "limits", list(servo.limits))
        if servo.reversed or "reversed" in entry:
            _set_value(entry, "reversed", servo.reversed)
    for name, pose in to_builtins(rig.poses).items():
        _set_value(tree["poses"], name, pose)

    output = io.StringIO(newline=line_ending)
    yaml.dump(tree, output)
    with open_atomic(rig.path.resolve()) as file:
        file.write(output.getvalue().encode())


def _match_indentation(yaml: YAML, bus: CommentedMap) -> None:
    """Make `yaml` indent as the `bus` section does. It applies one style to the whole file."""
    if not bus["servos"].fa.flow_style():
        dash_offset = bus["servos"].lc.col - bus.lc.col
        yaml.indent(mapping=bus.lc.col, sequence=dash_offset + 2, offset=dash_offset)


def _upgrade_format(tree: CommentedMap) -> None:
    for section, new_keys in RENAMED_KEYS.items():
        mappings = tree["bus"]["servos"] if section == "servos" else [tree.get(section)]
        for mapping in filter(None, mappings):
            for old_key, new_key in new_keys.items():
                _rename_key(mapping, old_key, new_key)
    tree.insert(0, "format_version", FORMAT_VERSION)


def _rename_key(mapping: CommentedMap, old_key: str, new_key: str) -> None:
    """Rename `old_key`, if present, and keep its position and its comments."""
    if old_key in mapping:
        index, comments = list(mapping).index(old_key), mapping.ca.items.pop(old_key, None)
        mapping.insert(index, new_key, mapping.pop(old_key))
        if comments:
            mapping.ca.items[new_key] = comments


def _set_value(container: Any, key: str | int, value: Any) -> None:
    """Set `container[key]`. An equal value keeps its spelling, and a list keeps its comments."""
    old_value = container[key] if isinstance(key, int) else container.get(key)
    if not isinstance(value, list):
        if old_value != value:
            container[key] = value
    elif old_value.anchor.value:  # Changing it in place would also change its aliases.
        container[key] = CommentedSeq(value)
        container[key].fa.set_flow_style()
    else:
        for index, item in enumerate(value):
            _set_value(old_value, index, item)
