"""Describe a Gymnasium space in JSON, so that another process can rebuild it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ier_core.errors import InvalidInputError

SpaceDescription = dict[str, Any]


def describe_space(space: spaces.Space[Any]) -> SpaceDescription | None:
    """Return `space` as strict JSON values, or None if it holds a space of a custom type.

    The description keeps shapes, dtypes, bounds and the order of a Dict's keys.
    """
    try:
        return _describe_space(space)
    except NotImplementedError:
        return None


def build_space(description: Mapping[str, Any]) -> spaces.Space[Any]:
    """Invert `describe_space`. Raises InvalidInputError if `description` is malformed."""
    try:
        return _build_space(description)
    except (AssertionError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InvalidInputError(f"the description of a space is invalid: {error!r}.") from None


def _describe_space(space: spaces.Space[Any]) -> SpaceDescription:
    match space:
        case spaces.Box():
            return {
                "type": "Box",
                "shape": list(space.shape),
                "dtype": str(space.dtype),
                "low": _encode_bound(space.low),
                "high": _encode_bound(space.high),
            }
        case spaces.Discrete():
            return {
                "type": "Discrete",
                "dtype": str(space.dtype),
                "n": int(space.n),
                "start": int(space.start),
            }
        case spaces.MultiDiscrete():
            return {
                "type": "MultiDiscrete",
                "dtype": str(space.dtype),
                "nvec": space.nvec.tolist(),
                "start": space.start.tolist(),
            }
        case spaces.MultiBinary():
            return {"type": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case spaces.Text():
            return {
                "type": "Text",
                "min_length": space.min_length,
                "max_length": space.max_length,
                "characters": list(space.character_list),
            }
        case spaces.Dict() if all(isinstance(key, str | int) for key in space):
            # Pairs, because a JSON object keeps neither the order nor integer keys.
            pairs = [[key, _describe_space(child)] for key, child in space.items()]
            return {"type": "Dict", "spaces": pairs}
        case spaces.Tuple() | spaces.OneOf():
            type_name = "Tuple" if isinstance(space, spaces.Tuple) else "OneOf"
            return {"type": type_name, "spaces": list(map(_describe_space, space.spaces))}
    raise NotImplementedError


def _build_space(description: Mapping[str, Any]) -> spaces.Space[Any]:
    match description["type"]:
        case "Box":
            shape, dtype = tuple(description["shape"]), description["dtype"]
            low, high = (_decode_bound(description[key], shape, dtype) for key in ("low", "high"))
            return spaces.Box(low, high, shape, dtype)
        case "Discrete":
            return spaces.Discrete(
                description["n"], start=description["start"], dtype=description["dtype"]
            )
        case "MultiDiscrete":
            return spaces.MultiDiscrete(
                description["nvec"], description["dtype"], start=description["start"]
            )
        case "MultiBinary":
            return spaces.MultiBinary(description["n"])
        case "Text":
            return spaces.Text(
                description["max_length"],
                min_length=description["min_length"],
                charset="".join(description["characters"]),
            )
        case "Dict":
            return spaces.Dict([(key, _build_space(child)) for key, child in description["spaces"]])
        case "Tuple":
            return spaces.Tuple(map(_build_space, description["spaces"]))
        case "OneOf":
            return spaces.OneOf(list(map(_build_space, description["spaces"])))
    raise ValueError(f"unknown type {description['type']!r}")


def _encode_bound(bound: NDArray[Any]) -> list[Any]:
    """Return the flat values, or one if all are equal. JSON has no infinity, so that is text."""
    flat = bound.ravel()
    values = flat[:1] if (flat == flat[:1]).all() else flat
    return [str(value) if np.isinf(value) else value for value in values.tolist()]


def _decode_bound(values: list[Any], shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    flat = np.array([float(value) if isinstance(value, str) else value for value in values], dtype)
    return np.full(shape, flat[0]) if len(flat) == 1 else flat.reshape(shape)
