"""The implementation that SAC and TD3 share: an actor, twin critics and self-imitation."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from ier_core.algorithms.learner import LEARNER_SETTINGS, Learner
from ier_core.algorithms.networks import TrainableMlp
from ier_core.algorithms.normalizer import IdentityNormalizer, RunningNormalizer
from ier_core.algorithms.policy import MlpPolicy, Policy
from ier_core.backends.compiled_function import CompiledFunction, Metrics
from ier_core.config.settings import Settings
from ier_core.replay.transitions import Array, Batch, SilBatch, SpaceDimensions, Transitions
from ier_core.storage.state_codec import decode_state, encode_state

SIL_MAX_ADVANTAGE = 1.0
SIL_CRITIC_WEIGHT = 0.01  # Relative to the weight of the actor's loss.


class ActorCriticLearner(Learner):
    """An MLP actor and two MLP critics, whose updates are functions of tensors alone.

    The `compute_*` methods get normalized observations and rewards. Each `noise` is standard
    normal with shape (batch_size, action_size), and `actor_outputs` are the actor's raw outputs.
    """

    outputs_per_action: ClassVar[int]
    noises_per_update: ClassVar[int]
    supported_settings = LEARNER_SETTINGS
    unsaved_attributes = frozenset(
        {"update_count", "normalizer", "actor", "critics"}
        | {"_update_functions", "_sil_function", "_action_function"}
    )

    def __init__(
        self, settings: Settings, dimensions: SpaceDimensions, rng: np.random.Generator
    ) -> None:
        super().__init__(settings, dimensions, rng)
        self.update_count = 0
        self.normalizer = (
            RunningNormalizer(settings, dimensions) if settings.normalise else IdentityNormalizer()
        )
        actor_sizes = [
            dimensions.observation_size,
            *(settings.actor_sizes or settings.hidden_sizes),
            dimensions.action_size * self.outputs_per_action,
        ]
        critic_sizes = [sum(dimensions), *settings.hidden_sizes, 1]
        learning_rate = settings.learning_rate
        self.actor = TrainableMlp(
            actor_sizes, False, settings.actor_rate * learning_rate, rng, self.device
        )
        self.critics = [
            TrainableMlp(critic_sizes, settings.layer_norm, learning_rate, rng, self.device)
            for _ in range(2)
        ]
        # Freeing a 24 MiB block raises glibc's dynamic mmap threshold, so later updates reuse heap
        # memory.
        torch.empty(24 << 20, dtype=torch.uint8)

    @property
    @abstractmethod
    def actor_delay(self) -> int:
        """The number of critic updates per actor update."""

    @abstractmethod
    def compute_update(
        self, batch: Batch[Tensor], noises: Sequence[Tensor], updates_actor: bool
    ) -> Metrics:
        """Update the critics, and the actor if `updates_actor`. Return the metrics to log."""

    @abstractmethod
    def compute_target_value(self, observation: Tensor, noise: Tensor) -> Tensor:
        """Return V(observation) from the target networks, with shape (batch_size, 1)."""

    @abstractmethod
    def compute_exploring_action(self, actor_outputs: Tensor, noise: Tensor) -> Tensor:
        """Return the action in [-1, 1] that training executes."""

    @abstractmethod
    def compute_imitation_loss(self, actor_outputs: Tensor, action: Tensor) -> Tensor:
        """Return each row's loss for imitating `action`, with shape (batch_size, 1)."""

    def compute_entropy_bonus(self, actor_outputs: Tensor, noise: Tensor) -> Tensor | float:
        """Return the mean amount per step that the critics' values include beside the reward."""
        return 0.0

    def combine_q_values(self, q1: Tensor, q2: Tensor) -> Tensor:
        """Interpolate between mean(q1, q2) at `pessimism=0` and min(q1, q2) at `pessimism=1`."""
        minimum, pessimism = torch.minimum(q1, q2), self.settings.pessimism
        return minimum if pessimism == 1 else minimum.lerp(q1.maximum(q2), (1 - pessimism) / 2)

    def compute_q_value(self, observation: Tensor, action: Tensor) -> Tensor:
        """Return the critics' combined value. Gradients reach `action`, but no critic."""
        return self.combine_q_values(
            *(critic.detached(observation, action) for critic in self.critics)
        )

    def compute_target_q_value(self, observation: Tensor, action: Tensor) -> Tensor:
        """Return the target critics' combined value."""
        inputs = torch.cat([observation, action], 1)
        return self.combine_q_values(*(critic.target(inputs) for critic in self.critics))

    def update_critics(self, batch: Batch[Tensor], next_value: Tensor) -> Metrics:
        """Take one step of each critic toward `reward + gamma * discount * next_value`."""
        # discount * next_value. A plain product rounds differently, which would change stored runs.
        discounted_value = next_value.addcmul(next_value, 1 - batch.discount, value=-1)
        target = batch.reward.add(discounted_value, alpha=self.settings.gamma)
        inputs = torch.cat([batch.observation, batch.action], 1)
        q_values = [critic.online(inputs) for critic in self.critics]
        losses = [mse_loss(q_value, target) for q_value in q_values]
        for critic, loss in zip(self.critics, losses, strict=True):
            critic.minimize_loss(loss)
        return {"critic_loss": losses[0] + losses[1], "q_value": q_values[0]}

    def compute_sil_update(self, batch: SilBatch[Tensor], noises: Sequence[Tensor]) -> Metrics:
        """Self-imitation (Oh et al. 2018): imitate the actions whose return exceeded their value.

        The result holds each row's clipped advantage as "advantage", beside the metrics.
        """
        actor_outputs = self.actor.online(batch.observation)
        # The critics include entropy and bootstrap on truncation, so the return does both too.
        achieved_return = (
            batch.discounted_return
            + batch.later_step_count * self.compute_entropy_bonus(actor_outputs.detach(), noises[0])
            + batch.bootstrap_discount
            * self.compute_target_value(batch.last_observation, noises[1])
        )
        mean_action = actor_outputs.detach()[:, : self.dimensions.action_size].tanh()
        expected_return = self.compute_q_value(batch.observation, mean_action)
        advantage = (achieved_return - expected_return).clamp(0, SIL_MAX_ADVANTAGE)
        weight = self.settings.sil_weight * batch.importance_weight

        imitation_loss = self.compute_imitation_loss(actor_outputs, batch.action)
        actor_loss = (weight * advantage * imitation_loss).mean()
        self.actor.minimize_loss(actor_loss, skip=advantage.max() == 0)

        for critic in self.critics:
            q_value = critic.online(batch.observation, batch.action)
            error = (achieved_return - q_value.detach()).clamp(0, SIL_MAX_ADVANTAGE)
            critic_loss = -(SIL_CRITIC_WEIGHT * weight * error * q_value).mean()
            critic.minimize_loss(critic_loss, skip=error.max() == 0)
        return {"advantage": advantage, "sil_loss": actor_loss, "sil_positive": advantage.sign()}

    def prepare(self) -> None:
        """Build the functions that `update`, `update_sil` and `sample_action` call."""
        observation_size, action_size = self.dimensions

        def run_update(updates_actor: bool, *inputs: Tensor) -> Metrics:
            return self.compute_update(Batch(*inputs[:5]), inputs[5:], updates_actor)

        def run_sil_update(*inputs: Tensor) -> Metrics:
            return self.compute_sil_update(SilBatch(*inputs[:-2]), inputs[-2:])

        def run_actor(observation: Tensor, noise: Tensor) -> Metrics:
            actor_outputs = self.actor.detached(observation)
            return {"action": self.compute_exploring_action(actor_outputs, noise)}

        def compile_update(function: Callable[..., Metrics], *widths: int) -> CompiledFunction:
            shapes = [(self.settings.batch_size, width) for width in widths]
            thread_count = self.settings.threads
            return CompiledFunction(function, shapes, self.device, thread_count, self.backend)

        # Compiling runs each update on zeros.
        initial_state = encode_state(self.state_dict(), type(self).__name__)
        widths = [observation_size, action_size, 1, observation_size, 1]
        widths += [action_size] * self.noises_per_update
        self._update_functions = {
            updates_actor: compile_update(partial(run_update, updates_actor), *widths)
            for updates_actor in {True, self.actor_delay == 1}
        }
        if self.settings.sil:
            widths = [observation_size, action_size, observation_size, 1, 1, 1, 1]
            self._sil_function = compile_update(run_sil_update, *widths, action_size, action_size)
        shapes = [(1, observation_size), (action_size,)]
        self._action_function = CompiledFunction(run_actor, shapes, self.device, 1, self.backend)
        self.load_state_dict(decode_state(initial_state))

    def observe(self, transition: Transitions[Any]) -> None:
        self.normalizer.observe(transition)

    def sample_action(self, observation: Array) -> Array:
        observation = self.normalizer.normalize_observations(observation)
        noise = self._sample_noise(self.dimensions.action_size)
        return self._action_function(observation, noise)["action"].cpu().numpy()[0]

    def update(self, batch: Batch[Array]) -> Metrics:
        noises = self._sample_noise(self.noises_per_update, *batch.action.shape)
        self.update_count += 1
        update_function = self._update_functions[self.update_count % self.actor_delay == 0]
        return update_function(*self.normalizer.normalize_batch(batch), *noises)

    def update_sil(self, batch: SilBatch[Array]) -> tuple[Array, Metrics]:
        noises = self._sample_noise(2, *batch.action.shape)
        results = dict(self._sil_function(*self.normalizer.normalize_sil_batch(batch), *noises))
        return _copy_to_array(results.pop("advantage")), results

    def get_policy(self) -> Policy:
        actor = self.actor.target if self.settings.averaged_policy else self.actor.detached
        return MlpPolicy(
            actor.sizes,
            _copy_to_array(actor.vector),
            self.dimensions.action_size,
            self.normalizer.get_policy_scaling(),
        )

    def state_dict(self) -> dict[str, Any]:
        parts = {
            part: {key: _copy_to_array(tensor) for key, tensor in tensors.items()}
            for part, tensors in self._get_state_tensors().items()
        }
        return super().state_dict() | {"updates": self.update_count, "parts": parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.update_count = state["updates"]
        for part, tensors in self._get_state_tensors().items():
            for key, tensor in tensors.items():
                tensor.copy_(torch.tensor(state["parts"][part][key]))

    def get_weights(self) -> dict[str, Array]:
        parts = self._get_state_tensors()
        weights = {part: _copy_to_array(tensors["value"]) for part, tensors in parts.items()}
        return super().get_weights() | weights

    def load_weights(self, weights: Mapping[str, Array]) -> None:
        super().load_weights(weights)
        for part, tensors in self._get_state_tensors().items():
            for key in tensors.keys() & {"value", "target"}:
                tensors[key].copy_(torch.tensor(weights[part]))

    def _get_state_tensors(self) -> dict[str, dict[str, Tensor]]:
        """Return the tensors of each part. Checkpoints and policy files store these keys."""
        parts = {
            "actor": self.actor.get_state_tensors(),
            "critic_1": self.critics[0].get_state_tensors(),
            "critic_2": self.critics[1].get_state_tensors(),
        }
        if self.settings.normalise:
            parts["normaliser"] = {"value": torch.from_numpy(self.normalizer.moments)}
        return parts

    def _sample_noise(self, *shape: int) -> Array:
        return self.rng.standard_normal(shape, dtype=np.float32)


def _copy_to_array(tensor: Tensor) -> Array:
    array = tensor.detach().to("cpu", copy=True).numpy()
    array.flags.writeable = False  # Checkpoints then share it instead of copying it again.
    return array
