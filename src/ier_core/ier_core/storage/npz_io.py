"""Store a nested dict in one .npz file that loads without executing code.

The member `tree` holds the structure as JSON, and each array is a member of its own. A value that
JSON lacks is an object with the reserved key "array" and, unless it is an array, a "type".
"""

import io
import json
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ier_core.errors import Failure, InvalidInputError
from ier_core.storage.layout import ZIP_ERRORS
from ier_core.system.files import open_atomic

_TREE_MEMBER = "tree"
_VALUE_KEY, _TYPE_KEY = "array", "type"
_MAX_DECIMAL_BITS = 1024  # Python limits the length of a decimal integer, but not of a hex one.
_MAX_DEPTH = 100


class CorruptFileError(Failure):
    """A stored file is missing, truncated or corrupt."""


def save_tree(path: Path, tree: dict[str, Any]) -> None:
    """Write `tree` atomically, so that `load_tree` returns equal values of the same types.

    It may hold None, bool, int, float, str, NumPy arrays and scalars of any dtype but object, and
    lists, tuples, dicts and OrderedDicts of those. Raises InvalidInputError for any other value.
    """
    arrays: dict[str, Any] = {}
    try:
        text = json.dumps(_encode_value(tree, (), arrays))
    except InvalidInputError as error:
        raise InvalidInputError(f"cannot save {path.name}: {error}") from None
    arrays[_TREE_MEMBER] = np.frombuffer(text.encode(), np.uint8)
    content = io.BytesIO()  # On a full disk, NumPy 1.26 would leave its zip file open.
    np.savez(content, **arrays)
    with open_atomic(path) as file:
        file.write(content.getvalue())


def load_tree(path: Path) -> dict[str, Any]:
    """Invert `save_tree`. Raises CorruptFileError unless each member matches its zip CRC-32."""
    try:
        with zipfile.ZipFile(path) as archive:

            def read_array(name: str) -> Any:
                return np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)

            decoders: dict[str, Callable[[Any], Any]] = {
                "array": read_array,
                "scalar": lambda name: read_array(name)[()],
                "int": lambda text: int(text, 16),
                "tuple": tuple,
                "dict": dict,
                "ordered_dict": OrderedDict,
            }

            def decode_object(node: dict[str, Any]) -> Any:
                if _VALUE_KEY not in node:
                    return node
                return decoders[node.get(_TYPE_KEY, "array")](node[_VALUE_KEY])

            return json.loads(read_array(_TREE_MEMBER).tobytes(), object_hook=decode_object)
    except PermissionError:
        raise
    except (*ZIP_ERRORS, TypeError) as error:
        raise CorruptFileError(f"{path} is damaged ({error})") from None


def _encode_value(value: Any, keys: tuple[Any, ...], arrays: dict[str, Any]) -> Any:
    """Return `value`, which is at `keys` in the tree, as JSON values. Adds to `arrays`.

    Types must match exactly, because an instance of a subclass would load as its base class.
    """
    value_type = type(value)
    if value_type is int and value.bit_length() > _MAX_DECIMAL_BITS:
        return {_VALUE_KEY: hex(value), _TYPE_KEY: "int"}
    if value is None or value_type in (bool, int, float, str):
        return value
    if (value_type is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
        arrays[name := f"array_{len(arrays)}"] = value
        return {_VALUE_KEY: name} | ({} if value_type is np.ndarray else {_TYPE_KEY: "scalar"})
    if len(keys) > _MAX_DEPTH:
        raise InvalidInputError(
            f"{_format_keys(keys[:8])}... is nested over {_MAX_DEPTH} levels, or contains itself."
        )
    if value_type in (list, tuple):
        items = [_encode_value(item, (*keys, index), arrays) for index, item in enumerate(value)]
        return items if value_type is list else {_VALUE_KEY: items, _TYPE_KEY: "tuple"}
    if value_type in (dict, OrderedDict):
        pairs = [
            (_encode_value(key, (*keys, key), arrays), _encode_value(item, (*keys, key), arrays))
            for key, item in value.items()
        ]
        if value_type is OrderedDict:
            return {_VALUE_KEY: pairs, _TYPE_KEY: "ordered_dict"}
        if all(type(key) is str and key != _VALUE_KEY for key in value):
            return dict(pairs)
        return {_VALUE_KEY: pairs, _TYPE_KEY: "dict"}
    type_name = "ndarray of objects" if value_type is np.ndarray else value_type.__qualname__
    raise InvalidInputError(
        f"{_format_keys(keys)} has the unsupported type {type_name}. Convert it to None, a bool, "
        "an int, a float, a str, a NumPy array or scalar, or a list, tuple or dict of those."
    )


def _format_keys(keys: tuple[Any, ...]) -> str:
    return "the entry " + "".join(f"[{key!r}]" for key in keys)
