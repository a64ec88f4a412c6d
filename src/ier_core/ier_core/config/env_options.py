"""Parse `env_options`: name=value items whose values are Python or YAML flow literals.

Launch files import this module, so it needs only the standard library and PyYAML.
"""

import ast
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ier_core.errors import InvalidInputError
from ier_core.system.files import load_inline_yaml

_QUOTED = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_KEY = re.compile(rf"\s*({_QUOTED}|[^][(){{}},:]+)\s*:")
_DELIMITER = re.compile(rf"(?:^|(?<=[=,:\[({{]))\s*{_QUOTED}|[][(){{}},]")
_CLOSING_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_KEYWORDS = {"": None, "~": None, "null": None, "None": None}
_KEYWORDS_ANY_CASE = {"true": True, "yes": True, "on": True}
_KEYWORDS_ANY_CASE |= {"false": False, "no": False, "off": False}


def split_options(text: str) -> list[str]:
    """Split `[a=1, b=(2, 3)]` at the commas that are outside brackets and quotes."""
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    return [
        load_inline_yaml(item) if re.fullmatch(_QUOTED, item) else item
        for item in _split_items(text)
    ]


def parse_options(options: Iterable[str]) -> dict[str, Any]:
    """Return the Env's keyword arguments from `name=value` items."""
    arguments = {}
    for option in options:
        name, separator, text = (part.strip() for part in option.partition("="))
        prefix = f"env_options cannot hold {option!r:.80}"
        if not separator or not name:
            raise InvalidInputError(
                f"{prefix}: give name=value, and quote an item that has a comma."
            )
        if name in arguments:
            raise InvalidInputError(f"{prefix}: {name} is set twice.")
        try:
            arguments[name] = parse_value(text)
        except (ValueError, SyntaxError, TypeError, RecursionError) as error:
            raise InvalidInputError(
                f"{prefix}: {error}. To pass it as a string, quote it."
            ) from None
    return arguments


def parse_value(text: str) -> Any:
    """Return the value of a literal. Text that is no other literal is a string."""
    text = text.strip()
    if text.startswith(("'", '"')):
        if not re.fullmatch(_QUOTED, text):
            raise ValueError("its quotes are unbalanced")
        with warnings.catch_warnings(action="ignore"):  # An unknown escape keeps its backslash.
            return ast.literal_eval(text)
    if text.startswith(("!", "&")):
        raise ValueError("YAML tags and anchors are not supported")
    return _parse_collection(text) if text[:1] in _CLOSING_BRACKETS else _parse_scalar(text)


def _split_items(text: str) -> list[str]:
    items, start, depth = [], 0, 0
    for match in _DELIMITER.finditer(text):
        depth += (match[0] in _CLOSING_BRACKETS) - (match[0] in _CLOSING_BRACKETS.values())
        if depth < 0:
            break
        if match[0] == "," and not depth:
            items.append(text[start : match.start()].strip())
            start = match.end()
    if depth:
        raise ValueError("its brackets are unbalanced")
    last_item = text[start:].strip()
    return [*items, last_item] if last_item else items


def _parse_collection(text: str) -> Any:
    if text[-1] != _CLOSING_BRACKETS[text[0]]:
        raise ValueError("its brackets are unbalanced")
    items = _split_items(text[1:-1])
    if "" in items:
        raise ValueError("it has an empty element")
    if text[0] == "{":
        return dict(map(_parse_entry, items))
    values = [parse_value(item) for item in items]
    return tuple(values) if text[0] == "(" else values


def _parse_entry(text: str) -> tuple[Any, Any]:
    if not (match := _KEY.match(text)):
        raise ValueError(f"{text!r:.40} is not key: value")
    key = match[1].strip()
    return key if key.isidentifier() else parse_value(key), parse_value(text[match.end() :])


def _parse_scalar(text: str) -> Any:
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if text.lower() in _KEYWORDS_ANY_CASE:
        return _KEYWORDS_ANY_CASE[text.lower()]
    for base in (10, 0):
        with suppress(ValueError):
            return int(text, base)
    with suppress(ValueError):
        return float(re.sub(r"(?i)\.(?=inf$|nan$)", "", text))
    return text
