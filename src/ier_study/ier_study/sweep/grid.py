"""Expand the axes of a sweep file into their Cartesian product."""

import math
import typing
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from ier_core.config import schema
from ier_core.errors import InvalidInputError

MAX_RUN_COUNT = 10_000

Values = dict[str, Any]  # Settings by name.


def expand_grid(
    tree: Mapping[str, Any], field_types: Mapping[str, Any], is_nested: bool = False
) -> list[Values]:
    """Return each combination of `tree`'s axes. `field_types` has the type of each valid setting.

    A list is an axis; for a setting of tuple type, a list of lists is. At the top level, a list of
    mappings under any name is an axis of several settings. Values are not converted.
    """
    axes = []
    for name, value in tree.items():
        if is_case_list(value) and not is_nested:
            axes.append(_expand_cases(value, field_types))
        else:
            axes.append(_expand_setting(name, value, field_types))
        validate_run_count(math.prod(map(len, axes)))
    return [_merge_values(combination) for combination in product(*axes)]


def is_case_list(value: Any) -> bool:
    """Return whether `value` is a non-empty list of mappings."""
    return isinstance(value, list) and bool(value) and all(isinstance(item, dict) for item in value)


def validate_run_count(run_count: int) -> None:
    """Raise InvalidInputError if `run_count` exceeds MAX_RUN_COUNT."""
    if run_count > MAX_RUN_COUNT:
        raise InvalidInputError(
            f"the grid is over the limit of {MAX_RUN_COUNT} runs. Split it into several files."
        )


def _expand_cases(cases: Sequence[Values], field_types: Mapping[str, Any]) -> list[Values]:
    axis: list[Values] = []
    for case in cases:
        axis += expand_grid(case, field_types, is_nested=True)
        validate_run_count(len(axis))
    return axis


def _expand_setting(name: str, value: Any, field_types: Mapping[str, Any]) -> list[Values]:
    schema.validate_names({name: value}, list(field_types))
    is_axis = isinstance(value, list)
    if is_axis and typing.get_origin(field_types[name]) is tuple:
        is_axis = bool(value) and all(isinstance(item, list) for item in value)
    if is_axis and not value:
        raise InvalidInputError(f"{name} cannot be an empty list: give it a value, or omit it.")
    return [{name: item} for item in (value if is_axis else [value])]


def _merge_values(parts: Sequence[Values]) -> Values:
    merged: Values = {}
    for part in parts:
        if duplicates := merged.keys() & part.keys():
            raise InvalidInputError(f"{min(duplicates)} is set in two places. Keep one.")
        merged |= part
    return merged
