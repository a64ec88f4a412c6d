"""The interface of an off-policy learner. docs/extending.md has an example."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from ier_core.algorithms.policy import Policy
from ier_core.algorithms.torch_context import select_device
from ier_core.config.settings import Settings
from ier_core.replay.replay_buffer import ReplayBuffer
from ier_core.replay.sampler import ReplaySampler, Sampler
from ier_core.replay.transitions import Array, Batch, SilBatch, SpaceDimensions, Transitions
from ier_core.storage.state_codec import storable
from ier_core.storage.stateful import Stateful

# By name. The mean of an array or a tensor is logged.
MetricValues = Mapping[str, float | Array | Tensor]

# The settings that take effect only if the learner reads them.
LEARNER_SETTINGS = frozenset(
    {
        *("learning_rate", "actor_rate", "tau", "hidden_sizes", "actor_sizes", "layer_norm"),
        *("normalise", "observation_scaling", "centre_values", "pessimism", "averaged_policy"),
        *("initial_temperature", "target_entropy", "lowest_log_std", "sac_actor_delay"),
        *("exploration_noise", "target_noise", "target_noise_limit", "actor_delay", "sil"),
    }
)

storable(SpaceDimensions)


class Learner(Stateful, ABC):
    """Selects exploring actions, and learns from batches of replay.

    A subclass implements `sample_action`, `update` and `get_policy`. Its attributes, such as
    modules, optimizers and counters, are checkpointed as `Stateful` describes. Observations are
    flat float32 arrays in the Env's units, and actions are in [-1, 1].

    Attributes:
        rng: The run's NumPy generator. It and torch's global generator are seeded and checkpointed.
        device: "cpu" or "cuda", from the setting `device`.
    """

    label: ClassVar[str]  # Its name in reports. The default is the class name.
    settings_class: ClassVar[type | None] = None  # A frozen dataclass of its own settings.
    # Those of LEARNER_SETTINGS that it reads. A run that changes any other is rejected.
    supported_settings: ClassVar[Collection[str]] = ()
    # Compiling fixes every Python number and branch of an update at its first value. So this flag
    # is not inherited: a class that does not set it in its own body runs eagerly.
    supports_compilation: ClassVar[bool] = False
    unsaved_attributes: ClassVar[Collection[str]] = ("settings", "dimensions", "rng", "device")

    def __init__(
        self, settings: Settings, dimensions: SpaceDimensions, rng: np.random.Generator
    ) -> None:
        self.settings, self.dimensions, self.rng = settings, dimensions, rng
        self.device = select_device(settings.device)

    @classmethod
    def can_compile(cls) -> bool:
        """Return whether this class itself, and not just a base, sets `supports_compilation`."""
        return bool(vars(cls).get("supports_compilation"))

    @property
    def backend(self) -> Literal["eager", "compiled"]:
        """The setting `backend`, with "auto" resolved."""
        return "compiled" if self.can_compile() and self.settings.backend != "eager" else "eager"

    @abstractmethod
    def sample_action(self, observation: Array) -> Array:
        """Return an exploring action of shape (action_size,) for one observation."""

    @abstractmethod
    def update(self, batch: Batch[Array]) -> MetricValues | None:
        """Make one update, and return the metrics to log."""

    @abstractmethod
    def get_policy(self) -> Policy:
        """Return a snapshot of the deterministic policy, such as a `ModulePolicy`."""

    def prepare(self) -> None:
        """Do slow setup. It is called once, after any state is loaded and before the first step."""

    def observe(self, transition: Transitions[Any]) -> None:
        """Process one training step, also of the warm-up or of a repeat."""

    def create_sampler(self, replay: ReplayBuffer) -> Sampler[Any]:
        """Return the source of the batches for `update`."""
        return ReplaySampler(replay, self.settings)

    def update_sil(self, batch: SilBatch[Array]) -> tuple[Array, MetricValues]:
        """Make one self-imitation update. Return each row's advantage, and the metrics to log.

        A learner that lists `sil` in `supported_settings` implements it.
        """
        raise NotImplementedError(f"{type(self).__name__} supports sil, but lacks update_sil().")

    def get_weights(self) -> dict[str, Array]:
        """Return copies of what `init_from` transfers: the modules and the trainable tensors."""
        tensors = _iterate_weights(vars(self))
        return {name: np.array(tensor.detach().cpu().numpy()) for name, tensor in tensors}

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        """Load the result of `get_weights` of another run."""
        for name, tensor in _iterate_weights(vars(self)):
            tensor.detach().copy_(torch.tensor(weights[name]))

    def to_tensors(self, batch: Batch[Array]) -> Batch[Tensor]:
        """Return `batch` as float32 tensors on `device`."""
        return Batch(*(torch.as_tensor(field, device=self.device) for field in batch))


def _iterate_weights(values: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for key, value in values.items():
        name = f"{prefix}{key}"
        if isinstance(value, torch.nn.Module):
            yield from value.state_dict(prefix=f"{name}.").items()
        elif isinstance(value, Tensor) and value.requires_grad and value.is_leaf:
            yield name, value
        elif isinstance(value, list | tuple | dict):
            items = value if isinstance(value, dict) else dict(enumerate(value))
            yield from _iterate_weights(items, f"{name}.")
