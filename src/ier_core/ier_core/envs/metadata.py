"""Validate an Env's `metadata` and `info`, and convert them to built-in types.

Launch files import this module, so it needs only the standard library and PyYAML.
"""

import os
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any, NamedTuple, NoReturn, Self

from ier_core.config import schema
from ier_core.config.settings import ENV_DEFAULT_NAMES, Settings
from ier_core.config.stored_keys import RESERVED_KEYS
from ier_core.errors import InvalidInputError, suggest_names
from ier_core.system.files import prefix_errors

_SCALAR_TYPES = frozenset({bool, int, float, str, type(None)})


@dataclass(frozen=True)
class EnvMetadata:
    """An Env's validated `metadata`. docs/client.md describes each key.

    `signature` is the key "meaning": the values that define observations, actions and rewards.
    `spaces` describes the Env's own "observation" and "action" spaces, for `build_space`.
    `step_period` is in wall-clock seconds, and `timestep` in simulated seconds.
    """

    settings: Mapping[str, Any] = field(default_factory=dict)
    equipment: Mapping[str, Any] = field(default_factory=dict)
    defaults: Mapping[str, Any] = field(default_factory=dict)
    signature: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    spaces: Mapping[str, Any] = field(default_factory=dict)
    suite: str | None = None
    max_episode_steps: int | None = None
    step_period: float | None = None
    timestep: float | None = None
    render_fps: float | None = None

    @classmethod
    def parse(cls, metadata: Any) -> Self:
        """Validate the `metadata` dict of an Env. Raises InvalidInputError."""
        values = parse_metadata(metadata)
        return cls(signature=values.pop("meaning", {}), **values)


class StepInfo(NamedTuple):
    """The validated `info` of a reset or a step."""

    details: Mapping[str, Any] | None = None  # The step's row in steps.csv.
    events: Sequence[Sequence[str]] = ()  # Pairs of kind and detail.
    harmful: bool = False  # The episode must not be repeated.

    @classmethod
    def from_dict(cls, info: Mapping[str, Any]) -> Self:
        """Convert the `info` of an AsyncStepEnv, which `parse_info` has already validated."""
        return cls(info.get("details"), info.get("events", ()), info.get("harmful", False))


def parse_metadata(metadata: Any) -> dict[str, Any]:
    """Return the keys that docs/client.md lists, validated. A value of None counts as absent."""
    _require_mapping("metadata", metadata)
    return {
        key: parse(f"metadata[{key!r}]", metadata[key])
        for key, parse in _METADATA_PARSERS.items()
        if metadata.get(key) is not None
    }


def parse_info(info: Any) -> dict[str, Any]:
    """Return the keys that docs/client.md lists, validated. A value of None counts as absent."""
    _require_mapping("info", info)
    parsed: dict[str, Any] = {}
    if (details := info.get("details")) is not None:
        _require_mapping("info['details']", details)
        parsed["details"] = _to_builtins(details, str)
    if (events := info.get("events")) is not None:
        events = _to_builtins(events, str)
        if not isinstance(events, list) or any(
            not isinstance(event, list) or len(event) != 2 for event in events
        ):
            reject_value("info['events']", "a list of (kind, detail) pairs", events)
        parsed["events"] = [[str(kind), str(detail)] for kind, detail in events]
    if (harmful := info.get("harmful")) is not None:
        harmful = _to_builtins(harmful, str)
        if harmful not in (False, True):
            reject_value("info['harmful']", "a bool", harmful)
        parsed["harmful"] = bool(harmful)
    return parsed


def parse_step_count(name: str, value: Any) -> int:
    """Return `value`, which an Env gave as `name`, as a positive integer."""
    count = _to_builtins(value, str)
    if type(count) not in (int, float) or not 1 <= count <= schema.MAX_INTEGER or count % 1:
        reject_value(name, f"an integer from 1 to {schema.MAX_INTEGER}", value)
    return int(count)


def reject_value(name: str, expected: str, value: Any) -> NoReturn:
    """Raise a one-line error about the value that an Env gave as `name`."""
    actual = " ".join(reprlib.repr(value).split())
    raise InvalidInputError(f"the Env's {name} must be {expected}; got {actual}.")


def _require_mapping(name: str, value: Any) -> None:
    if not isinstance(value, dict | Mapping):
        reject_value(name, "a dict", value)


def _to_builtins(value: Any, convert_other: Callable[[Any], Any]) -> Any:
    """Convert `value` to the types that JSON has; `convert_other` gets each leaf of other types."""
    if type(value) in _SCALAR_TYPES:
        return value
    if isinstance(value, Mapping):
        return {str(key): _to_builtins(item, convert_other) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_builtins(item, convert_other) for item in value]
    if hasattr(value, "tolist") and type(item := value.tolist()) is not type(value):  # NumPy.
        return _to_builtins(item, convert_other)
    return convert_other(value)


def _parse_mapping(name: str, value: Any) -> dict[str, Any]:
    def convert_other(leaf: Any) -> str:
        if not isinstance(leaf, str | os.PathLike):
            reject_value(name, "made of numbers, strings, lists and dicts", leaf)
        return str(leaf)

    _require_mapping(name, value)
    return _to_builtins(value, convert_other)


def _parse_recorded_values(name: str, value: Any) -> dict[str, Any]:
    """Parse a mapping whose keys become top-level keys of config.yaml."""
    values = _parse_mapping(name, value)
    if reserved := values.keys() & RESERVED_KEYS:
        raise InvalidInputError(
            f"the Env's {name} cannot hold {min(reserved)!r}: config.yaml reserves that key."
        )
    return values


def _parse_defaults(name: str, value: Any) -> dict[str, Any]:
    defaults = _parse_mapping(name, value)
    for key in defaults:
        if key not in ENV_DEFAULT_NAMES:
            hint = (
                ""
                if key in schema.get_field_names(Settings)
                else f" {suggest_names(key, ENV_DEFAULT_NAMES)}"
            )
            raise InvalidInputError(
                f"the Env's {name} cannot set {key!r}: an Env sets only learning and schedule "
                f"settings.{hint}"
            )
    with prefix_errors(f"the Env's {name}"):
        return schema.to_builtins(schema.convert_values(Settings, defaults))


def _parse_files(name: str, value: Any) -> dict[str, str]:
    files = _parse_mapping(name, value)
    for file_name, text in files.items():
        if PurePath(file_name).name in ("", "..") or not file_name.isprintable():
            reject_value(name, "keyed by file names", file_name)
        _parse_text(f"{name}[{file_name!r}]", text)
    return files


def _parse_text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        reject_value(name, "a string", value)
    return str(value)


def _parse_positive_number(name: str, value: Any) -> float:
    number = _to_builtins(value, str)
    # The bounds keep the number and its reciprocal finite in every calculation.
    if type(number) not in (int, float) or not 1e-30 < number < 1e30:
        reject_value(name, "a finite number above 0", value)
    return number


_METADATA_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "settings": _parse_recorded_values,
    "equipment": _parse_recorded_values,
    "defaults": _parse_defaults,
    "meaning": _parse_mapping,
    "files": _parse_files,
    "spaces": _parse_mapping,
    "suite": _parse_text,
    "max_episode_steps": parse_step_count,
    "step_period": _parse_positive_number,
    "timestep": _parse_positive_number,
    "render_fps": _parse_positive_number,
}
