"""Describe settings, for --help, launch arguments and the reference pages."""

import dataclasses
import textwrap
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ier_core.config import schema

_LINE_WIDTH, _INDENT = 96, " " * 6


class SettingHelp(NamedTuple):
    """The documentation of one setting, for `--help` and the manual."""

    name: str
    default: str
    allowed: str  # The valid values, as a phrase.
    description: str


def describe_settings(declarations: Iterable[type]) -> Iterator[SettingHelp]:
    """Yield the documentation of every setting in `declarations`."""
    for declaration in declarations:
        field_types = schema.get_field_types(declaration)
        for field in dataclasses.fields(declaration):
            is_required = field.default is schema.REQUIRED
            yield SettingHelp(
                field.name,
                "required" if is_required else schema.format_value(field.default),
                schema.describe_constraints(field_types[field.name], field.metadata),
                field.metadata["description"],
            )


def format_help(declarations: Iterable[type]) -> str:
    """Return the settings section of a command's `--help`."""
    lines = ["settings, with their defaults:"]
    for name, default, allowed, description in describe_settings(declarations):
        lines.append(f"  {name}:={default}")
        lines += textwrap.wrap(
            f"{description} Takes {allowed}.",
            _LINE_WIDTH,
            initial_indent=_INDENT,
            subsequent_indent=_INDENT,
        )
    return "\n".join(lines)
