"""Decide which stored values of a run may be used without this user giving them.

A run directory may come from anyone. A value in it that can import a module, open a file or select
a robot is used only after this user has given it once. Launch files import this module.
"""

import hashlib
import os
import shlex
import typing
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from ier_core.config import plugins, schema
from ier_core.config.env_options import parse_options
from ier_core.config.settings import PLUGIN_ROLES, Settings
from ier_core.errors import InvalidInputError
from ier_core.storage import migration
from ier_core.system.latch import Latch, get_state_directory

_TWIN_CHOICES = ("task", "reset")  # Options of gripper-twin that take one of a few fixed values.


def record_given_values(values: Mapping[str, Any], declaration: type = Settings) -> None:
    """Record that this user gave `values`, for later commands on their runs.

    `declaration` matters only if it has the settings of outside classes.
    """
    with suppress(OSError):  # With a read-only state directory, they must be given again.
        for _, entry in _iterate_entries(values, declaration):
            if not (record := _get_record(entry)).is_set:
                record.set(entry)


def validate_stored_values(
    config_path: Path,
    format_version: int,
    declaration: type,
    values: Mapping[str, Any],
    overrides: Mapping[str, Any],
) -> None:
    """Reject the `values` of a config.yaml that this user never gave and `overrides` lacks."""
    untrusted_names = {
        name
        for name, entry in _iterate_entries(values, declaration)
        if name not in overrides and not _get_record(entry).is_set
    }
    if not untrusted_names:
        return None
    # Format 1 kept no records of what was given.
    if format_version == 1 and migration.was_trained_locally(config_path):
        return record_given_values(values, declaration)
    arguments = shlex.join(
        f"{name}:={schema.format_value(values[name])}" for name in sorted(untrusted_names)
    )
    if not arguments.isprintable():  # Control characters could hide a part of it.
        arguments = ascii(arguments)
    raise InvalidInputError(
        f"{config_path} names a module or a file that you have not given before, and using it can "
        f"run code or move a robot. If you trust it, add this once: {arguments}"
    )


def _iterate_entries(values: Mapping[str, Any], declaration: type) -> Iterator[tuple[str, str]]:
    """Yield the setting's name and the record's text for each value that needs trust."""
    if module := values.get("env", "").strip().rpartition(":")[0]:
        yield "env", f"module {module}"
    for name, value in parse_options(values.get("env_options", ())).items():
        is_choice = values.get("env") == "gripper-twin" and name in _TWIN_CHOICES
        if _contains_text(value) and not is_choice:
            yield "env_options", f"option {name}={value!r}"
    for name in ("rig", "twin_rig"):
        if (path := values.get(name)) and path != "twin":
            yield name, f"{name} {os.path.abspath(os.path.expanduser(path))}"  # noqa: PTH100, PTH111
    for role in PLUGIN_ROLES:
        if plugins.is_reference(values.get(role, "")):
            yield role, f"class {values[role]}"
    for field in plugins.get_plugin_fields(declaration):
        value = values.get(field.name, field.default)
        is_choice = typing.get_origin(field.type) is Literal
        if value != field.default and _contains_text(value) and not is_choice:
            yield field.name, f"setting {field.name}={value!r}"


def _contains_text(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(map(_contains_text, value))
    return isinstance(value, str)


def _get_record(entry: str) -> Latch:
    digest = hashlib.sha256(ascii(entry).encode()).hexdigest()
    return Latch(get_state_directory() / "trusted" / digest)
