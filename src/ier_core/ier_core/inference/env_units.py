"""Present a run's policy and replay in the spaces and units of its Env."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from ier_core.algorithms.policy import Policy
from ier_core.config.stored_run import StoredRun
from ier_core.envs.space_description import build_space
from ier_core.envs.spaces import ActionScaler, flatten_observation
from ier_core.errors import InvalidInputError
from ier_core.replay.transitions import Array
from ier_core.storage.spaces_file import SPACES_FILE, read_spaces
from ier_core.system.files import prefix_errors


class EnvSpaces(NamedTuple):
    """The spaces of the Env that a run was trained on."""

    observation: spaces.Space[Any]
    action: spaces.Space[Any]

    @classmethod
    def read(cls, run_directory: Path) -> Self:
        """Rebuild the spaces. One that the run has no description of becomes a flat Box."""
        descriptions = read_spaces(run_directory)
        with prefix_errors(run_directory / SPACES_FILE):
            stored = {name: build_space(value) for name, value in descriptions.items() if value}
        if stored.keys() != {"observation", "action"}:
            stored = _build_flat_spaces(StoredRun.read(run_directory)) | stored
        return cls(stored["observation"], stored["action"])


class EnvPolicy:
    """A deterministic policy from an Env's observations to its actions, in its spaces and units.

    Calling it keeps no state. If `action_repeat` is above 1, training held each action for that
    many steps; `create_actor` does the same.
    """

    def __init__(self, policy: Policy, env_spaces: EnvSpaces) -> None:
        self.observation_space, self.action_space = env_spaces
        self.action_repeat = policy.action_repeat
        self._policy, self._action_scaler = policy, ActionScaler(self.action_space)

    def __call__(self, observation: Any) -> Any:
        """Return the element of `action_space` for one element of `observation_space`."""
        return self._compute_action(self._policy, observation)

    def create_actor(self) -> Callable[[Any], Any]:
        """Return a function to call at each step of one episode. It honors `action_repeat`."""
        flat_actor = self._policy.create_actor()
        return lambda observation: self._compute_action(flat_actor, observation)

    def _compute_action(self, flat_actor: Callable[[Array], Array], observation: Any) -> Any:
        flat_observation = flatten_observation(self.observation_space, observation)
        if not np.isfinite(flat_observation).all():  # The action would be NaN.
            raise InvalidInputError(f"the observation must be finite; got {flat_observation}.")
        return self._action_scaler.scale_action(flat_actor(flat_observation))


def convert_transitions(
    transitions: Mapping[str, NDArray[Any]], env_spaces: EnvSpaces
) -> dict[str, NDArray[Any]]:
    """Convert the result of `load_transitions` to the Env's units.

    A row gets the shape and dtype of its space if that is a Box, and otherwise stays flat.
    """
    actions = ActionScaler(env_spaces.action).scale_flat_actions(transitions["actions"])
    return {
        **transitions,
        "observations": _shape_rows(transitions["observations"], env_spaces.observation),
        "actions": _shape_rows(actions, env_spaces.action),
        "next_observations": _shape_rows(transitions["next_observations"], env_spaces.observation),
    }


def _shape_rows(rows: NDArray[Any], space: spaces.Space[Any]) -> NDArray[Any]:
    if isinstance(space, spaces.Box):
        return rows.reshape(len(rows), *space.shape).astype(space.dtype, copy=False)
    return rows


def _build_flat_spaces(run: StoredRun) -> dict[str, spaces.Space[Any]]:
    signature = run.env_signature
    try:
        low, high = (np.array(signature[key], float) for key in ("action_low", "action_high"))
        return {
            "observation": spaces.Box(-np.inf, np.inf, (int(signature["observation_size"]),)),
            "action": spaces.Box(low.astype(np.float32), high.astype(np.float32)),
        }
    except (KeyError, TypeError, ValueError) as error:
        raise InvalidInputError(
            f"{run.config_path} does not describe the Env's spaces: {error!r}."
        ) from None
