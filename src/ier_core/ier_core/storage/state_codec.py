"""Snapshot a state dict as a tree that `npz_io` stores without pickle, and convert it back.

A tensor, record, set or deque becomes a tagged dict. Decoding imports no module that the stored
data names. Only a tensor makes this module import torch.
"""

import sys
from collections import deque
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ier_core.errors import InvalidInputError

_TAG = "__type__"
_SCALAR_TYPES = frozenset({bool, int, float, str, type(None)})
_record_classes: dict[str, type] = {}


def storable[T](record_class: type[T]) -> type[T]:
    """A decorator that lets state dicts hold this NamedTuple or dataclass, stored by its name."""
    _record_classes[record_class.__qualname__] = record_class
    return record_class


def is_torch_instance(value: Any, *class_names: str) -> bool:
    """Return whether `value` is of one of these classes of `torch`, without importing torch."""
    torch = sys.modules.get("torch")
    return bool(torch) and isinstance(value, tuple(getattr(torch, name) for name in class_names))


def encode_state(value: Any, path: str) -> Any:
    """Return a storable snapshot of `value`. It shares only read-only arrays with `value`.

    Raises InvalidInputError for an unsupported type, and names its location below `path`.
    """
    value_type = type(value)
    if value_type in _SCALAR_TYPES or isinstance(value, np.number | np.bool_):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        owner = value.base if isinstance(value.base, np.ndarray) else value
        return value.copy() if owner.flags.writeable else value
    if value_type in (list, tuple):
        return value_type(encode_state(item, path) for item in value)
    if isinstance(value, Mapping) and _TAG not in value:
        return {key: encode_state(item, f"{path}.{key}") for key, item in value.items()}
    if is_torch_instance(value, "Tensor"):
        return _encode_tensor(value)
    if _record_classes.get(name := value_type.__qualname__) is value_type:
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        items = {field_name: getattr(value, field_name) for field_name in names}
        return {_TAG: "record", "class": name, "fields": encode_state(items, path)}
    if value_type is deque:
        return {_TAG: "deque", "items": encode_state(list(value), path), "maxlen": value.maxlen}
    if value_type is set:
        return {_TAG: "set", "items": encode_state(list(value), path)}
    if is_torch_instance(value, "Size"):
        return encode_state(tuple(value), path)
    raise InvalidInputError(
        f"{path} cannot be saved in a checkpoint: it holds a value of type {name}. Use numbers, "
        "strings, arrays, tensors and containers of them, give that class state_dict() and "
        "load_state_dict(), or list a constant attribute in unsaved_attributes."
    )


def decode_state(node: Any) -> Any:
    """Invert `encode_state`. The result shares no array with `node`."""
    if isinstance(node, np.ndarray):
        return node.copy()
    if isinstance(node, list | tuple):
        return type(node)(map(decode_state, node))
    if not isinstance(node, dict):
        return node
    match node.get(_TAG):
        case None:
            return {key: decode_state(item) for key, item in node.items()}
        case "tensor":
            return _decode_tensor(node)
        case "deque":
            return deque(decode_state(node["items"]), node["maxlen"])
        case "record" if node["class"] in _record_classes:
            return _record_classes[node["class"]](**decode_state(node["fields"]))
        case "set":
            return set(decode_state(node["items"]))
    raise InvalidInputError(
        f"the stored state holds a value of the unknown type {node.get('class', node[_TAG])!r}. "
        "Use the version of the learner or strategy that saved it."
    )


def _encode_tensor(tensor: Any) -> dict[str, Any]:
    values = tensor.detach().to("cpu", copy=True)
    is_bfloat16 = str(values.dtype) == "torch.bfloat16"  # NumPy lacks it; float32 holds it exactly.
    return {
        _TAG: "tensor",
        "value": (values.float() if is_bfloat16 else values).numpy(),
        "bfloat16": is_bfloat16,
        "cuda": tensor.is_cuda,
    }


def _decode_tensor(node: dict[str, Any]) -> Any:
    import torch

    device = "cuda" if node["cuda"] and torch.cuda.is_available() else "cpu"
    dtype = torch.bfloat16 if node["bfloat16"] else None
    return torch.tensor(node["value"], dtype=dtype, device=device)
