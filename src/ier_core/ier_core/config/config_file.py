"""Read, write and compare a run directory's config.yaml. Launch files import this module."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from ier_core.config import schema
from ier_core.config.settings import Settings
from ier_core.config.stored_keys import FORMAT_VERSION, SETTING_KEYS, VERSION_KEY
from ier_core.errors import InvalidInputError
from ier_core.storage import migration
from ier_core.system.files import open_atomic, read_yaml

CONFIG_FILE = "config.yaml"


def read_config(run_directory: Path) -> dict[str, Any]:
    """Return config.yaml in the current format, with every scalar as text. See `StoredRun`."""
    path = run_directory / CONFIG_FILE
    if not path.is_file():
        raise InvalidInputError(
            f"{run_directory} holds no run: it has no {CONFIG_FILE}. Give a run directory."
        )
    values = read_yaml(path)
    if (version := values.get(VERSION_KEY)) not in ("1", str(FORMAT_VERSION)):
        raise InvalidInputError(
            f"{path} has {VERSION_KEY} {version}, and this release reads 1 to {FORMAT_VERSION}. "
            "Use the release that wrote it, or a newer one."
        )
    values.pop("notify", None)  # A run directory may come from anyone, so it names no command.
    # A setting that is newer than the run had its default's effect.
    return _get_default_values() | migration.upgrade_config(values)


def write_config(run_directory: Path, values: Mapping[str, Any]) -> None:
    """Write `values` and the format version to config.yaml atomically."""
    with open_atomic(run_directory / CONFIG_FILE) as file:
        file.write(_dump_yaml({VERSION_KEY: FORMAT_VERSION, **values}).encode())


def update_config(run_directory: Path, changes: Mapping[str, Any]) -> None:
    """Merge `changes` into the config.yaml of `run_directory`."""
    values = yaml.safe_load((run_directory / CONFIG_FILE).read_bytes())
    write_config(run_directory, values | dict(changes))


def to_text_values(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` as `read_config` would return them after `write_config`."""
    return yaml.load(_dump_yaml(values), yaml.BaseLoader)


def list_differences(stored: Mapping[str, Any], values: Mapping[str, Any]) -> list[str]:
    """Describe each of `values` that differs from `stored`, as in "rn was 3 and is now 2"."""
    old_values = {name: stored.get(name) for name in values}
    return list(_iterate_differences(old_values, to_text_values(values), ""))


def is_unused(run_directory: Path) -> bool:
    """Whether the directory is absent or empty, or its run was killed before it wrote anything."""
    leftover_names = {".lock", f".{CONFIG_FILE}.draft"}
    if run_directory.is_dir():
        return all(entry.name in leftover_names for entry in run_directory.iterdir())
    return not run_directory.exists()


def validate_unused(run_directory: Path) -> None:
    """Raise InvalidInputError if a new run would overwrite files in `run_directory`."""
    if not is_unused(run_directory):
        hint = ", or add resume:=true to resume it" * (run_directory / CONFIG_FILE).exists()
        raise InvalidInputError(
            f"run_dir {run_directory} is already used. Give a new directory{hint}."
        )


@cache
def _get_default_values() -> dict[str, Any]:
    return to_text_values({key: getattr(Settings, key) for key in SETTING_KEYS})


def _dump_yaml(values: Mapping[str, Any]) -> str:
    return yaml.safe_dump(
        schema.to_builtins(values), sort_keys=False, allow_unicode=True, default_flow_style=False
    )


def _iterate_differences(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _iterate_differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        old_text, new_text = (
            f"{schema.format_value(value) or 'unset':.80}".replace('"', "") for value in (old, new)
        )
        yield f"{name} was {old_text} and is now {new_text}"
