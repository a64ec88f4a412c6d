"""A base class whose state dict is made from its attributes."""

import inspect
from collections.abc import Collection
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ier_core.config.settings import Settings
from ier_core.errors import InvalidInputError
from ier_core.storage.state_codec import is_torch_instance, storable


@storable
class _ObjectState(NamedTuple):
    """The state of an object that is restored in place."""

    state: Any


class Stateful:
    """Saves and restores every instance attribute, so that most subclasses need no state methods.

    An attribute may be a number, string, array, tensor, random generator, `storable` record, object
    with `state_dict` and `load_state_dict`, or a container of these. Functions, classes, settings,
    devices and dtypes are treated as constants.
    """

    # The attributes to leave out. Each class lists only its own; those of its bases are added.
    unsaved_attributes: ClassVar[Collection[str]] = ()

    def state_dict(self) -> dict[str, Any]:
        """Return all that a resumed run needs to continue exactly. It is copied on saving."""
        unsaved = {
            name for base in type(self).__mro__ for name in vars(base).get("unsaved_attributes", ())
        }
        attributes = {
            name: _capture_value(value)
            for name, value in vars(self).items()
            if name not in unsaved and not _is_constant(value)
        }
        return {"attributes": attributes} if attributes else {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict` into a newly constructed instance."""
        for name, saved in state.get("attributes", {}).items():
            path = f"{type(self).__name__}.{name}"
            setattr(self, name, _restore_value(getattr(self, name, None), saved, path))


def _is_constant(value: Any) -> bool:
    return (
        inspect.isroutine(value)
        or isinstance(value, type | partial | Settings)
        or is_torch_instance(value, "device", "dtype")
    )


def _capture_value(value: Any) -> Any:
    if hasattr(value, "state_dict"):
        return _ObjectState(value.state_dict())
    if isinstance(value, np.random.Generator):
        return _ObjectState(value.bit_generator.state)
    if is_torch_instance(value, "Generator"):
        return _ObjectState(value.get_state())
    if type(value) in (list, tuple):
        return type(value)(map(_capture_value, value))
    if isinstance(value, dict):
        return {key: _capture_value(item) for key, item in value.items()}
    return value


def _restore_value(current: Any, saved: Any, path: str) -> Any:
    """Return the attribute's new value. Objects that others may refer to are updated in place."""
    if isinstance(saved, _ObjectState):
        _load_object_state(current, saved.state, path)
        return current
    if type(saved) in (list, tuple):
        items = dict(enumerate(current)) if type(current) is type(saved) else {}
        return type(saved)(
            _restore_value(items.get(index), item, path) for index, item in enumerate(saved)
        )
    if isinstance(saved, dict):
        mapping = current.copy() if isinstance(current, dict) else {}  # A defaultdict stays one.
        restored = {key: _restore_value(mapping.get(key), saved[key], path) for key in saved}
        mapping.clear()
        mapping.update(restored)
        return mapping
    if (
        is_torch_instance(saved, "Tensor")
        and is_torch_instance(current, "Tensor")
        and current.is_leaf
        and (current.shape, current.dtype) == (saved.shape, saved.dtype)
    ):
        current.detach().copy_(saved)  # An optimizer or a compiled update may refer to it.
        return current
    return saved


def _load_object_state(target: Any, state: Any, path: str) -> None:
    if isinstance(target, np.random.Generator):
        target.bit_generator.state = state
    elif is_torch_instance(target, "Generator"):
        target.set_state(state)
    elif hasattr(target, "load_state_dict"):
        target.load_state_dict(state)
    else:
        raise InvalidInputError(
            f"{path} cannot be restored: it has saved state, but __init__ creates no object with "
            "load_state_dict() there. Create it in __init__."
        )
