"""Declare a setting once, as a dataclass field, and parse it from text, YAML or ROS parameters.

Launch files import this module, so it needs only the standard library and PyYAML.
"""

import dataclasses
import json
import math
import os
import re
import types
import typing
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any, Literal

import yaml

from ier_core.errors import InvalidInputError, suggest_names
from ier_core.system.files import AliasError, load_inline_yaml

REQUIRED: Any = dataclasses.MISSING
MAX_INTEGER = 2**63 - 1  # The largest value of a ROS integer parameter.
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_BOUND_DESCRIPTIONS = {"above": "above", "low": "from", "high": "up to"}
_CLASS_REFERENCE = re.compile(r"\w+(\.\w+)*:[\w.<>]+")  # A local class has <locals> in its name.
_UNION_TYPES = (types.UnionType, typing.Union)


def setting(default: Any, description: str, **constraints: Any) -> Any:
    """Return a dataclass field that declares a setting. A `default` of REQUIRED means none.

    Its type is bool, int, float, str, a Literal of strings, a dataclass of settings, a tuple of
    these, or one of these `| None`. The `constraints` are:

    - `low`, `high` (inclusive) and `above` (exclusive): bounds of a number, or of a list's items.
    - `path=True`: the text becomes an absolute path.
    - `builtin_names`: the text is one of these names, or a `module:Class` reference.
    - `split`: a function that splits a list's text into its items.
    - `omit_default=True`: `to_builtins` omits the field while it has its default, so that adding
      it changes no stored digest.
    """
    return dataclasses.field(default=default, metadata={"description": description, **constraints})


def get_field_names(*declarations: type) -> list[str]:
    """Return the names of the settings in `declarations`, in order."""
    return [field.name for declaration in declarations for field in dataclasses.fields(declaration)]


@cache
def get_field_types(declaration: type) -> dict[str, Any]:
    """Return the resolved type of each setting in `declaration`, by name."""
    type_hints = typing.get_type_hints(declaration)
    return {name: type_hints[name] for name in get_field_names(declaration)}


def build_settings[T](declaration: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Return an instance from loosely typed `values`. Error messages put `prefix` before names."""
    converted = convert_values(declaration, values, prefix)
    for field in dataclasses.fields(declaration):  # type: ignore[arg-type]
        if field.default is REQUIRED and field.name not in converted:
            raise InvalidInputError(
                f"{prefix}{field.name} is missing: {field.metadata['description']}"
            )
    return declaration(**converted)


def convert_values(
    declaration: type, values: Mapping[str, Any], prefix: str = ""
) -> dict[str, Any]:
    """Convert `values` to their declared types and check their constraints. Adds no defaults."""
    fields = {field.name: field for field in dataclasses.fields(declaration)}
    validate_names(values, list(fields), prefix)
    field_types = get_field_types(declaration)
    return {
        name: _convert_value(prefix + name, value, field_types[name], fields[name].metadata)
        for name, value in values.items()
    }


def validate_names(values: Mapping[str, Any], known_names: list[str], prefix: str = "") -> None:
    """Raise InvalidInputError, with a suggestion, for a key that is not in `known_names`."""
    for name in values:
        if name not in known_names:
            raise InvalidInputError(
                f"unknown setting '{prefix}{name}'. {suggest_names(str(name), known_names)}"
            )


def filter_fields(declaration: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the items of `values` whose keys are fields of `declaration`."""
    return {name: values[name] for name in get_field_names(declaration) if name in values}


def build_from_subset[T](declaration: type[T], values: Mapping[str, Any]) -> T:
    """Like `build_settings`, but ignore the keys that are not fields of `declaration`."""
    return build_settings(declaration, filter_fields(declaration, values))


def to_builtins(value: Any) -> Any:
    """Convert settings to the dicts, lists and scalars of YAML and JSON."""
    if dataclasses.is_dataclass(value):
        value = {
            field.name: getattr(value, field.name)
            for field in dataclasses.fields(value)
            if "omit_default" not in field.metadata or getattr(value, field.name) != field.default
        }
    if isinstance(value, Mapping):
        return {name: to_builtins(item) for name, item in value.items()}
    return [to_builtins(item) for item in value] if isinstance(value, tuple | list) else value


def format_value(value: Any) -> str:
    """Return `value` as it is written on the command line."""
    if isinstance(value, tuple | list):
        return json.dumps(to_builtins(value), ensure_ascii=False)
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def describe_constraints(field_type: Any, constraints: Mapping[str, Any]) -> str:
    """Return the valid values of a setting as a phrase, such as "a number from 0 up to 1"."""
    origin, arguments = typing.get_origin(field_type), typing.get_args(field_type)
    if "builtin_names" in constraints:
        return " or ".join([*constraints["builtin_names"], "module:Class"])
    if origin is Literal:
        return " or ".join(arguments)
    if origin is tuple:
        length = "" if arguments[-1] is ... else f" of {len(arguments)}"
        return f"a list{length}, each {describe_constraints(arguments[0], constraints)}"
    if origin in _UNION_TYPES:
        return describe_constraints(arguments[0], constraints)
    bounds = [
        f"{description} {constraints[bound]}"
        for bound, description in _BOUND_DESCRIPTIONS.items()
        if bound in constraints
    ]
    return " ".join([_TYPE_DESCRIPTIONS.get(field_type, "a mapping"), *bounds])


def is_flat_type(field_type: Any) -> bool:
    """Whether a setting of this type can be written as one command-line argument."""
    origin, arguments = typing.get_origin(field_type), typing.get_args(field_type)
    if origin is Literal:
        return all(isinstance(choice, str) for choice in arguments)
    if origin is tuple:
        return all(is_flat_type(item_type) for item_type in arguments if item_type is not ...)
    if origin in _UNION_TYPES:
        return arguments[1:] == (type(None),) and is_flat_type(arguments[0])
    return field_type in _TYPE_DESCRIPTIONS


def parse_list(value: Any) -> list[Any]:
    """Return the items of a list, or of its text. The brackets are optional."""
    if isinstance(value, str):
        text = value if value.lstrip().startswith("[") else f"[{value}]"
        value = load_inline_yaml(text)
    if isinstance(value, Mapping):
        raise ValueError
    return list(value) if isinstance(value, list | tuple) else [value]


def _convert_value(name: str, value: Any, field_type: Any, constraints: Mapping[str, Any]) -> Any:
    origin, arguments = typing.get_origin(field_type), typing.get_args(field_type)
    try:
        if origin in _UNION_TYPES:
            is_null = value in (None, "", "null", "~")
            return None if is_null else _convert_value(name, value, arguments[0], constraints)
        if origin is tuple:
            split = constraints.get("split", parse_list) if isinstance(value, str) else parse_list
            items = split(value)
            item_types = arguments[:1] * len(items) if arguments[-1] is ... else arguments
            return tuple(
                _convert_value(f"{name}[{index}]", item, item_type, constraints)
                for index, (item, item_type) in enumerate(zip(items, item_types, strict=True))
            )
        is_nested = isinstance(field_type, type) and dataclasses.is_dataclass(field_type)
        if is_nested and isinstance(value, Mapping):
            return build_settings(field_type, value, f"{name}.")
        return _convert_scalar(value, field_type, constraints)
    except (ValueError, KeyError, InvalidOperation, yaml.YAMLError) as error:
        expected = describe_constraints(field_type, constraints)
        if isinstance(error, AliasError):
            expected += ", without YAML aliases"
        raise InvalidInputError(
            f"{name} cannot be '{format_value(value):.80}': give {expected}."
        ) from None


def _convert_scalar(value: Any, field_type: Any, constraints: Mapping[str, Any]) -> Any:
    if not isinstance(value, str | int | float | os.PathLike):
        raise ValueError
    text = format_value(value)
    keyword = text.strip().lower()
    if "builtin_names" in constraints:
        if keyword in constraints["builtin_names"]:
            return keyword
        if _CLASS_REFERENCE.fullmatch(text.strip()):
            return text.strip()
        raise ValueError
    if field_type is str:
        is_path = text and "path" in constraints
        return os.path.abspath(os.path.expanduser(text)) if is_path else text  # noqa: PTH100, PTH111
    if field_type is bool:
        return _BOOLEANS[keyword]
    if field_type in (int, float):
        return _parse_number(keyword, field_type, constraints)
    return {choice.lower(): choice for choice in typing.get_args(field_type)}[keyword]


def _parse_number(text: str, number_type: type, constraints: Mapping[str, Any]) -> float:
    if text in ("-inf", "-.inf") and constraints.get("low") == -math.inf:
        return -math.inf
    decimal = Decimal(text)  # Exact, so that 1e6 is an integer and a large seed keeps its digits.
    if not abs(float(decimal)) <= MAX_INTEGER or (number_type is int and decimal != int(decimal)):
        raise ValueError
    number = number_type(decimal)
    low, high = constraints.get("low", -math.inf), constraints.get("high", math.inf)
    if not (low <= number <= high and number > constraints.get("above", -math.inf)):
        raise ValueError
    return number
