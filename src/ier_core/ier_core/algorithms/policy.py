"""Policies: deterministic snapshots of a learner's actor, for evaluation and export."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from ier_core.algorithms.networks import Mlp
from ier_core.replay.transitions import Array, SpaceDimensions
from ier_core.storage.state_codec import decode_state, encode_state


class Policy(ABC):
    """Maps flat observations in the Env's units to actions in [-1, 1], on the CPU.

    Later updates of the learner must not change it. The agent sets `action_repeat`, the number of
    steps for which each action is held.
    """

    def __init__(self, dimensions: SpaceDimensions) -> None:
        self.dimensions, self.action_repeat = dimensions, 1

    @abstractmethod
    def compute_actions(self, observations: Tensor) -> Tensor:
        """Map shape (n, observation_size) to (n, action_size). ONNX export traces this method."""

    @abstractmethod
    def state_dict(self) -> dict[str, Any]:
        """Return all that differs from the policy of a newly constructed learner."""

    @abstractmethod
    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`."""

    @torch.inference_mode()
    def __call__(self, observation: Array) -> Array:
        """Map one float32 observation of shape (observation_size,) to shape (action_size,)."""
        return self.compute_actions(torch.from_numpy(observation[None])).numpy()[0]

    def create_actor(
        self, initial_actions: Sequence[Array] | Array = ()
    ) -> Callable[[Array], Array]:
        """Return a function that acts for one episode, and holds actions for `action_repeat` steps.

        It executes `initial_actions` first, one per step.
        """
        pending_actions = list(initial_actions[::-1])

        def select_action(observation: Array) -> Array:
            if not pending_actions:
                pending_actions.extend([self(observation)] * self.action_repeat)
            return pending_actions.pop()

        return select_action


class ModulePolicy(Policy):
    """A copy of a `torch.nn.Module` whose `forward` maps a batch of observations to actions.

    The copy is in evaluation mode, and its outputs are clipped to [-1, 1]. Only its `state_dict`
    is saved, so what changes during training must be a parameter or a buffer.
    """

    def __init__(self, module: torch.nn.Module, dimensions: SpaceDimensions) -> None:
        super().__init__(dimensions)
        self.module = deepcopy(module).cpu().eval().requires_grad_(False)

    def compute_actions(self, observations: Tensor) -> Tensor:
        return self.module(observations).clamp(-1, 1)

    def state_dict(self) -> dict[str, Any]:
        return self.module.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.module.load_state_dict(state)


class MlpPolicy(Policy):
    """The policy of SAC and TD3: tanh of the first `action_size` outputs of an MLP.

    Args:
        layer_sizes: The width of each layer, from the input to the output.
        weights: The flat parameter vector of an `Mlp`.
        observation_scaling: Shape (3, observation_size): each element's mean, scale and clipping
            limit. None leaves observations unchanged.
    """

    def __init__(
        self,
        layer_sizes: Sequence[int],
        weights: Array,
        action_size: int,
        observation_scaling: Array | None = None,
    ) -> None:
        super().__init__(SpaceDimensions(layer_sizes[0], action_size))
        self.layer_sizes = list(layer_sizes)
        self._set_parameters(weights, observation_scaling)

    def compute_actions(self, observations: Tensor) -> Tensor:
        if self._scaling_rows:
            mean, scale, limit = self._scaling_rows
            observations = ((observations - mean) * scale).clamp(-limit, limit)
        return self._network(observations)[:, : self.dimensions.action_size].tanh()

    def state_dict(self) -> dict[str, Any]:
        return {"sizes": self.layer_sizes, "weights": self._weights, "scaling": self._scaling}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._set_parameters(state["weights"], state["scaling"])

    def _set_parameters(self, weights: Array, scaling: Array | None) -> None:
        self._weights, self._scaling = weights, scaling
        self._scaling_rows = () if scaling is None else torch.tensor(scaling).unbind()
        self._network = Mlp(self.layer_sizes, torch.tensor(weights))


def encode_policy(policy: Policy) -> dict[str, Any]:
    """Return the form of `policy` that policy files and checkpoints hold."""
    stored = {"action_size": policy.dimensions.action_size, "action_repeat": policy.action_repeat}
    if type(policy) is MlpPolicy:  # It loads without its learner.
        return stored | policy.state_dict()
    return stored | {
        "observation_size": policy.dimensions.observation_size,
        "state": encode_state(policy.state_dict(), type(policy).__name__),
    }


def decode_policy(
    stored: dict[str, Any], create_policy: Callable[[SpaceDimensions], Policy]
) -> Policy:
    """Invert `encode_policy`.

    `create_policy` returns a new policy of the run's learner. It is not called for an MlpPolicy.
    """
    if "state" in stored:
        policy = create_policy(SpaceDimensions(stored["observation_size"], stored["action_size"]))
        policy.load_state_dict(decode_state(stored["state"]))
    else:
        policy = MlpPolicy(
            stored["sizes"], stored["weights"], stored["action_size"], stored.get("scaling")
        )
    policy.action_repeat = stored.get("action_repeat", 1)
    return policy
