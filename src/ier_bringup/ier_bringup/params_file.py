"""Read a ROS 2 parameter file, and select a node's parameters from it as rclpy does.

Launch files import this module, and it works without ROS.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import yaml

from ier_core.system.files import read_text, translate_read_errors

_FIRST_NODE_TYPES = (yaml.MappingStartEvent, yaml.ScalarEvent, yaml.MappingStartEvent)
_BLOCK_KEY = "ros__parameters"
_BOOLEANS = {
    spelling: value
    for value, keywords in ((True, "y yes true on"), (False, "n no false off"))
    for keyword in keywords.split()
    for spelling in (keyword, keyword.title(), keyword.upper())
}
_TYPE_ORDER = (bool, int, float, str)


@dataclass(frozen=True)
class Parameter:
    """One value of a parameter file."""

    value: Any  # As rclpy types it, but [] where that has None.
    text: Any  # The scalar or the list of scalars as written.

    @property
    def type_rank(self) -> int:
        """Of a block's values for one name, rclpy takes the last of those with the lowest rank."""
        if not isinstance(self.value, list):
            return _TYPE_ORDER.index(type(self.value))
        return len(_TYPE_ORDER) + (_TYPE_ORDER.index(type(self.value[0])) if self.value else 4)


Blocks = dict[str, dict[str, Parameter]]  # By node name pattern, in order of first appearance.


def read_blocks(path: Path) -> Blocks | None:
    """Return the file's blocks, or None if it does not start as a ROS 2 parameter file does."""
    blocks: Blocks = {}
    with translate_read_errors(path):
        text = read_text(path)
        first_nodes = islice(_parse_nodes(text), 3)
        if tuple(map(type, first_nodes)) != _FIRST_NODE_TYPES:
            return None
        for event in (events := _parse_nodes(text)):
            if isinstance(event, yaml.MappingStartEvent):  # Each document has one.
                for keys, parameter in _iterate_values(events, ()):
                    _add_parameter(blocks, keys, parameter)
    return blocks


def select_parameters(blocks: Blocks, namespace: str, node: str) -> dict[str, Parameter]:
    """Merge the blocks that match the node. A later block wins, however specific an earlier one."""
    parameters: dict[str, Parameter] = {}
    for pattern, block in blocks.items():
        if _is_match(pattern, [*filter(None, namespace.split("/")), node]):
            parameters |= block
    return parameters


def _parse_nodes(text: str) -> Iterator[Any]:
    events = yaml.parse(text, yaml.CBaseLoader)  # libyaml, which rclpy uses too.
    return (item for item in events if isinstance(item, yaml.NodeEvent | yaml.CollectionEndEvent))


def _add_parameter(blocks: Blocks, keys: tuple[str, ...], parameter: Parameter | None) -> None:
    node_keys = list(takewhile(lambda key: not key.startswith(_BLOCK_KEY), keys))
    if len(node_keys) == len(keys):
        if parameter:
            raise yaml.YAMLError(
                f"'{keys[-1]}' must be under a node's name and then '{_BLOCK_KEY}:'."
            )
        return
    block = blocks.setdefault(_join_node_keys(node_keys), {})
    if parameter and (name_keys := keys[len(node_keys) + 1 :]):
        name = ".".join(name_keys)
        if len(name_keys) == 1 and name in block:  # Of nested names, the last always wins.
            parameter = min(parameter, block[name], key=lambda candidate: candidate.type_rank)
        block[name] = parameter


def _is_match(pattern: str, parts: list[str]) -> bool:
    """`*` matches one part of a node's full name, and `**` any number of them."""
    matched_counts = {0}
    for token in pattern.removeprefix("/").split("/"):
        if token == "**" and matched_counts:
            matched_counts = set(range(min(matched_counts), len(parts) + 1))
        else:
            matched_counts = {
                count + 1
                for count in matched_counts
                if count < len(parts) and token in ("*", parts[count])
            }
    return len(parts) in matched_counts


def _join_node_keys(keys: list[str]) -> str:
    return "/".join([*(key.removesuffix("/") for key in keys[:-1]), *keys[-1:]]) if keys else "/**"


def _iterate_values(
    events: Iterator[Any], keys: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Parameter | None]]:
    """Consume a mapping's events, and yield the path of each key with its value.

    Events keep repeated keys, which a loader would merge. A nested mapping's own value is None.
    """
    while not isinstance(key := next(events), yaml.MappingEndEvent):
        if not isinstance(key, yaml.ScalarEvent):
            raise yaml.MarkedYAMLError(problem="expected a name", problem_mark=key.start_mark)
        path, event = (*keys, key.value), next(events)
        scalars: list[yaml.ScalarEvent] = []
        yield path, None
        yield from _consume_value(event, events, path, scalars)
        values, texts = list(map(_parse_scalar, scalars)), [scalar.value for scalar in scalars]
        if isinstance(event, yaml.ScalarEvent):
            yield path, Parameter(values[0], texts[0])
        elif isinstance(event, yaml.SequenceStartEvent):
            yield path, Parameter(values, texts)


def _consume_value(
    event: Any,
    events: Iterator[Any],
    path: tuple[str, ...],
    scalars: list[yaml.ScalarEvent],
) -> Iterator[tuple[tuple[str, ...], Parameter | None]]:
    """Append the value's own scalars to `scalars`, and yield the values of its mappings."""
    mark = event.start_mark
    if isinstance(event, yaml.AliasEvent):
        raise yaml.MarkedYAMLError(problem="ROS 2 does not support aliases", problem_mark=mark)
    if isinstance(event, yaml.ScalarEvent):
        scalars.append(event)
    elif isinstance(event, yaml.MappingStartEvent):
        yield from _iterate_values(events, path)
    else:
        while not isinstance(item := next(events), yaml.SequenceEndEvent):
            yield from _consume_value(item, events, path, scalars)


def _parse_scalar(event: yaml.ScalarEvent) -> bool | int | float | str:
    """rclpy reads an unquoted scalar with C's strtoll in base 0, and then with strtod."""
    text = event.value
    if event.style in ("'", '"') or event.tag == "tag:yaml.org,2002:str" or "_" in text:
        return text
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    with suppress(ValueError, OverflowError):
        if match := re.fullmatch(r"[+-]?(0[xX][0-9a-fA-F]+|0[0-7]*|[1-9][0-9]*)", text):
            return int(text, 8 if re.match(r"0\d", match[1]) else 0)
        if re.match(r"[+-]?0[xX]", text):
            return float.fromhex(text)
        return float(re.sub(r"(?i)\.(?=inf$|nan$)", "", text))
    return text
