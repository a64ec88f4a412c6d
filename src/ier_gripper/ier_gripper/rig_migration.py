"""The rig file's keys of format 1, and the conversions to and from format 2."""

from collections.abc import Mapping
from typing import Any

from ier_core.errors import InvalidInputError

FORMAT_VERSION = 2
# By section, from the key of format 1 to that of format 2. "servos" applies to each servo.
RENAMED_KEYS = {
    "bus": {
        "patience": "response_timeout",
        "silence": "command_timeout",
        "hot": "pause_temperature",
        "cool": "resume_temperature",
    },
    "servos": {"speed": "max_velocity", "torque": "torque_limit", "zero": "zero_position"},
    "step": {
        "patience": "frame_timeout",
        "grasps": "max_grasp_attempts",
        "arrival": "position_tolerance",
        "horizon": "max_episode_steps",
    },
    "recovery": {"tries": "max_attempts", "per_hour": "max_faults_per_hour"},
    "grip": {
        "lowest": "max_cube_y",
        "gap": "contact_tolerance",
        "slip": "max_frame_slip",
        "regrip": "max_step_slip",
    },
    "reward": {"band": "deadband"},
    "markers": {"bump": "max_base_shift"},
    "geometry": {"floor": "lift_depth", "pinion": "pinion_radius"},
}
_FORMAT_1_KEYS = {
    section: {new: old for old, new in keys.items()} for section, keys in RENAMED_KEYS.items()
}


def upgrade_rig_tree(tree: Mapping[str, Any]) -> dict[str, Any]:
    """Return a rig file's sections with the keys of format 2. No format_version means 1.

    Raises InvalidInputError for an unknown version, and for a key of format 1 in format 2.
    """
    sections = dict(tree)
    version = sections.pop("format_version", "1")
    if version not in ("1", str(FORMAT_VERSION)):
        raise InvalidInputError(
            f"format_version is {version}, and this release reads 1 to {FORMAT_VERSION}."
        )
    return _rename_keys(sections, "", RENAMED_KEYS, reject_old_keys=version != "1")


def to_format_1(tree: Any, section: str = "") -> Any:
    """Return `tree`, which is a whole rig or its `section`, with the keys of format 1.

    The digests in a .passed file and a run's env signature use those keys in every format.
    """
    return _rename_keys(tree, section, _FORMAT_1_KEYS)


def _rename_keys(
    tree: Any, section: str, names: Mapping[str, Mapping[str, str]], reject_old_keys: bool = False
) -> Any:
    if isinstance(tree, list):
        return [_rename_keys(item, section, names, reject_old_keys) for item in tree]
    if not isinstance(tree, Mapping):
        return tree
    section_names = names.get(section, {})
    for old, new in section_names.items():
        if old in tree and new in tree:
            raise InvalidInputError(f"{section} has both {old} and its new name {new}. Keep one.")
        if old in tree and reject_old_keys:
            raise InvalidInputError(
                f"{section}.{old} is named {new} in format_version {FORMAT_VERSION}. Rename it."
            )
    return {
        section_names.get(key, key): _rename_keys(value, key, names, reject_old_keys)
        for key, value in tree.items()
    }
