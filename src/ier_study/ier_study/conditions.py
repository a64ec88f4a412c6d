"""The conditions that a run's results depend on, as flat text that compares by value.

A report pools runs only if these are equal, and a sweep compares them with its file.
"""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from ier_core.config import schema
from ier_core.config.settings import OPERATIONAL, Settings
from ier_core.config.stored_keys import SETTING_KEYS, SIGNATURE_KEY
from ier_core.config.stored_run import StoredRun
from ier_core.envs.metadata import EnvMetadata
from ier_core.system.files import prefix_errors, read_yaml

Conditions = dict[str, str]  # The names of nested values are joined by dots.

UNSET = "unset"
EVALUATION_SETTINGS = frozenset({"eval_every", "eval_episodes"})
# They change how a run is executed or how far it goes, and no result up to a given step.
EXECUTION_SETTINGS = OPERATIONAL - EVALUATION_SETTINGS
RIG_FILE, _CALIBRATION_FILE = "rig.yaml", "camera.yaml"
_RIG_PATH_KEYS = ("rig", "twin_rig")  # The copy of the rig file is compared instead.
# Addresses, timeouts and recovery limits. The calibration's values are in the env signature.
_RIG_EXECUTION_KEYS = (
    *("bus.port", "bus.baud", "bus.command_timeout", "bus.response_timeout"),
    *("bus.pause_temperature", "bus.resume_temperature"),
    *("camera.source", "camera.calibration", "step.frame_timeout", "recovery."),
)


def get_agent_conditions(settings: Settings) -> Conditions:
    """Return the built-in learning and evaluation settings, except those of disabled features."""
    unused_prefixes = (
        ("sil_",) * (not settings.sil)
        + ("observation_scaling",) * (not settings.normalise)
        + ("spaced_",) * (settings.repetition != "spaced")
        + ("spaced_", "selection", "initial_record") * (not settings.repeats)
    )
    return flatten_values(
        {
            key: getattr(settings, key)
            for key in SETTING_KEYS
            if key not in EXECUTION_SETTINGS and not key.startswith(unused_prefixes)
        }
    )


def get_env_conditions(metadata: EnvMetadata) -> Conditions:
    """Return the Env's settings, equipment and signature, and a digest of each of its files.

    A gripper's rig file is compared by value instead, under names that start with "rig.".
    """
    values = {**metadata.settings, **metadata.equipment, SIGNATURE_KEY: metadata.signature}
    conditions = flatten_values({key: values[key] for key in values if key not in _RIG_PATH_KEYS})
    files = {Path(name).name: text for name, text in metadata.files.items()}
    if _is_gripper(metadata.signature) and RIG_FILE in files:
        conditions |= _get_rig_conditions(files.pop(RIG_FILE))
        files.pop(_CALIBRATION_FILE, None)
    return conditions | {f"env/{name}": compute_digest(text) for name, text in files.items()}


def read_env_conditions(run: StoredRun) -> Conditions:
    """Return the conditions of the Env that `run` was trained on."""
    paths = sorted(run.directory.glob("env/[!.]*"))
    rig_path = run.directory / "env" / RIG_FILE
    if _is_gripper(run.env_signature) and rig_path in paths:
        read_yaml(rig_path)  # Validates its syntax and its size.
    with prefix_errors(rig_path):
        files = {path.name: path.read_bytes().decode(errors="replace") for path in paths}
        return get_env_conditions(
            EnvMetadata(settings=run.env_settings, signature=run.env_signature, files=files)
        )


def flatten_values(tree: Mapping[str, Any]) -> Conditions:
    """Return the leaves of `tree`. A typed value and its YAML or JSON text give the same text."""
    return dict(_iterate_leaves(tree, ""))


def compute_digest(text: str) -> str:
    """Return the CRC-32 of `text` as eight hexadecimal digits."""
    return f"{zlib.crc32(text.encode(errors='replace')):08x}"


def _is_gripper(signature: Mapping[str, Any]) -> bool:
    return {"servos", "markers"} <= signature.keys()


@cache
def _get_rig_conditions(text: str) -> Conditions:
    from ier_gripper.rig import RigSettings  # Loads OpenCV.
    from ier_gripper.rig_migration import upgrade_rig_tree

    rig = schema.to_builtins(
        schema.build_settings(RigSettings, upgrade_rig_tree(yaml.load(text, yaml.BaseLoader) or {}))
    )
    rig["bus"]["servos"] = {servo["joint"]: servo for servo in rig["bus"]["servos"]}
    return {
        f"rig.{name}": value
        for name, value in flatten_values(rig).items()
        if not name.startswith(_RIG_EXECUTION_KEYS)
    }


def _iterate_leaves(tree: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _iterate_leaves(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", _format_value(value)


def _format_value(value: Any) -> str:
    if isinstance(value, Mapping):
        leaves = sorted(flatten_values(value).items())
        return _format_value([f"{name}={text}" for name, text in leaves])
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    text = "null" if value is None else schema.format_value(value)
    with suppress(ValueError):
        if not text.isdigit():  # A large integer keeps its digits.
            return repr(float(text.replace(".inf", "inf"))).removesuffix(".0")
    return text
