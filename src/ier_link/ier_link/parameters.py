"""Settings as ROS parameters."""

import dataclasses
import math
import sys
from collections.abc import Collection, Mapping
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from ier_core.config import schema

_RCLPY_PARAMETERS = ("use_sim_time", "start_type_description_service")


def get_overrides(node: Node) -> dict[str, Any]:
    """Return the parameters that `node` was started with, unvalidated."""
    parameters: dict[str, Any] = node.get_parameters_by_prefix("")
    return {
        name: "" if parameter.value is None else parameter.value  # An empty list has no type.
        for name, parameter in parameters.items()
        if name not in _RCLPY_PARAMETERS
    }


def declare_parameters(node: Node, settings: Any, writable_names: Collection[str] = ()) -> None:
    """Declare each field of the dataclass `settings` with its value, description and range.

    All but `writable_names` are read-only. A value that is no bool or number is declared as text.
    """
    declaration: type = type(settings)
    field_types = schema.get_field_types(declaration)
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if not isinstance(value, bool | int | float):
            value = schema.format_value(value)
        descriptor = ParameterDescriptor(
            description=field.metadata["description"],
            additional_constraints=schema.describe_constraints(
                field_types[field.name], field.metadata
            ),
            read_only=field.name not in writable_names,
            **_build_range(value, field.metadata),
        )
        if node.has_parameter(field.name):
            node.undeclare_parameter(field.name)
        node.declare_parameter(field.name, value, descriptor, ignore_override=True)


def read_parameters[T](node: Node, settings_class: type[T]) -> T:
    """Return the node's validated settings, with their defaults, and declare them."""
    settings = schema.build_settings(settings_class, get_overrides(node))
    declare_parameters(node, settings)
    return settings


def _build_range(value: Any, constraints: Mapping[str, Any]) -> dict[str, Any]:
    """ROS ranges include both ends, so `above` becomes the next representable value."""
    if not constraints.keys() & {"low", "above", "high"}:
        return {}
    if type(value) is int:
        low = constraints.get("low", constraints.get("above", -schema.MAX_INTEGER) + 1)
        high = constraints.get("high", schema.MAX_INTEGER)
        return {"integer_range": [IntegerRange(from_value=int(low), to_value=int(high))]}
    if type(value) is float:
        low = constraints.get("low", math.nextafter(constraints.get("above", -math.inf), math.inf))
        high = constraints.get("high", sys.float_info.max)
        bounds = FloatingPointRange(from_value=float(low), to_value=float(high))
        return {"floating_point_range": [bounds]}
    return {}
