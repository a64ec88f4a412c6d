"""Convert between an Env's own spaces and the agent's flat float32 vectors."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ier_core.envs.metadata import reject_value
from ier_core.errors import InvalidInputError
from ier_core.replay.transitions import Array

# Larger bounds stand for "no bound", as MuJoCo's mjMAXVAL and np.finfo(dtype).max do.
MAX_ACTION_BOUND = 1e10


class ActionScaler:
    """Maps a flat action in [-1, 1] to a Box of floats, or to a Dict or Tuple of such Boxes.

    `low` and `high` are the flat float64 bounds of `space`, of shape (action_size,).
    """

    def __init__(self, space: Any) -> None:
        boxes = list(_iterate_action_boxes(space, "action_space"))
        if not sum(box.low.size for box in boxes):
            reject_value("action_space", "a space with at least one element", space)
        self.low = np.concatenate([box.low.ravel() for box in boxes], dtype=float)
        self.high = np.concatenate([box.high.ravel() for box in boxes], dtype=float)
        self._space = space
        self._center, self._radius = (self.low + self.high) / 2, (self.high - self.low) / 2

    def scale_action(self, action: Array) -> Any:
        """Return the element of the space for `action`, of shape (action_size,), within bounds."""
        return spaces.unflatten(self._space, self.scale_flat_actions(action))

    def scale_flat_actions(self, actions: Array) -> NDArray[np.float64]:
        """Map `actions`, of shape (..., action_size), from [-1, 1] to [low, high], and clip."""
        return np.minimum(np.maximum(self._center + self._radius * actions, self.low), self.high)


def flatten_observation_space(space: Any) -> spaces.Box:
    """Return the 1-D float32 Box of the flattened `space`. Raises InvalidInputError."""
    _require_space(space, "observation_space")
    try:
        flat: Any = spaces.flatten_space(space) if space.is_np_flattenable else None
    except (NotImplementedError, ValueError):  # A custom space, or an empty Dict or Tuple.
        reject_value("observation_space", "a non-empty space that Gymnasium can flatten", space)
    if flat is None:
        raise InvalidInputError(
            f"the Env's observations, {space}, vary in size. Give them a fixed shape."
        )
    if not flat.low.size:
        reject_value("observation_space", "a space with at least one element", space)
    with np.errstate(over="ignore"):
        return spaces.Box(flat.low.astype(np.float32), flat.high.astype(np.float32))


def flatten_observation(space: spaces.Space[Any], value: Any, name: str = "observation") -> Array:
    """Return a float32 copy of `value`, in the order of `gymnasium.spaces.flatten`.

    Unlike that function, it validates shapes and never truncates to the dtype of `space`.
    """
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        array = to_numeric_array(value, space.shape, name)
        if array.dtype != space.dtype and not np.issubdtype(space.dtype, np.floating):
            with np.errstate(invalid="ignore"):
                if (inexact := array[array.astype(space.dtype) != array]).size:
                    reject_value(name, f"of its space's dtype, {space.dtype}", inexact[0].item())
        if array.dtype == np.float32:
            return array.flatten()
        try:
            with np.errstate(over="raise"):
                return array.astype(np.float32).ravel()
        except FloatingPointError:
            reject_value(name, "within the range of float32", np.abs(array).max().item())
    if isinstance(space, spaces.Dict):
        if not isinstance(value, Mapping) or not space.keys() <= value.keys():
            actual = list(value) if isinstance(value, Mapping) else value
            reject_value(name, f"a dict with the keys {list(space.keys())}", actual)
        return _flatten_children(space.spaces, value, name)
    if isinstance(space, spaces.Tuple):
        if not isinstance(value, tuple | list | np.ndarray) or len(value) != len(space):
            reject_value(name, f"a tuple of {len(space)} elements", value)
        return _flatten_children(dict(enumerate(space.spaces)), value, name)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.n if isinstance(space, spaces.Discrete) else space.nvec
        array = to_numeric_array(value, np.shape(counts), name).reshape(np.shape(counts))
        if not ((space.start <= array) & (array < space.start + counts) & (array % 1 == 0)).all():
            reject_value(name, f"an element of {space}", value)
        value = array.astype(space.dtype)
    elif value not in space:
        reject_value(name, f"an element of {space}", value)
    return np.array(spaces.flatten(space, value), np.float32)


def to_numeric_array(value: Any, shape: tuple[int, ...], name: str) -> NDArray[Any]:
    """Return `value` as an array of real numbers that flattens as an array of `shape` does."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):  # Ragged, or a tensor that NumPy cannot read.
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        reject_value(name, f"real numbers of shape {shape}", value)
    if array.shape != shape and not _has_same_layout(array, shape):
        expected = f"have shape {shape}" if shape else "be a scalar"
        raise InvalidInputError(f"the Env's {name} must {expected}; got shape {array.shape}.")
    return array


def _has_same_layout(array: NDArray[Any], shape: tuple[int, ...]) -> bool:
    """Allow for flattening and for axes of length 1, which change no element's flat index."""
    axes = tuple(length for length in shape if length != 1)
    return array.squeeze().shape in (axes, (np.prod(axes),))


def _flatten_children(children: Mapping[Any, spaces.Space[Any]], value: Any, name: str) -> Array:
    return np.concatenate(
        [
            flatten_observation(child, value[key], f"{name}[{key!r}]")
            for key, child in children.items()
        ]
    )


def _require_space(space: Any, name: str) -> None:
    if not isinstance(space, spaces.Space):
        reject_value(name, "a gymnasium.spaces.Space", space)


def _iterate_action_boxes(space: Any, name: str) -> Iterator[spaces.Box]:
    _require_space(space, name)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, child in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            yield from _iterate_action_boxes(child, f"{name}[{key!r}]")
        return
    description = f"the Env's {name}, {' '.join(str(space).split())},"
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
        is_discrete = space.dtype is not None and space.dtype.kind in "biu"
        raise InvalidInputError(
            f"{description} is {'discrete' if is_discrete else 'not a Box'}, and SAC and TD3 need "
            "continuous actions: a Box of floats, or a Dict or Tuple of them."
        )
    if not (np.abs([space.low, space.high], dtype=float) < MAX_ACTION_BOUND).all():
        raise InvalidInputError(
            f"{description} is unbounded, or has a bound of magnitude {MAX_ACTION_BOUND:g} or "
            "more. The policy spans the whole range, so declare the actuators' real limits."
        )
    yield space
