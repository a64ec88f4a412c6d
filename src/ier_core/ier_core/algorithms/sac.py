"""Soft Actor-Critic with a learned temperature (Haarnoja et al. 2018)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from ier_core.algorithms.actor_critic import ActorCriticLearner
from ier_core.algorithms.networks import Adam
from ier_core.backends.compiled_function import Metrics
from ier_core.config.settings import Settings
from ier_core.replay.transitions import Batch, SpaceDimensions

MAX_LOG_STD = 2.0
SIL_MAX_NEGATIVE_LOG_PROB = 5.0
_MAX_ATANH_INPUT = 1 - 1e-6


class Sac(ActorCriticLearner):
    """The policy is a tanh-squashed Gaussian. The actor outputs its means, then its deviations."""

    outputs_per_action = 2
    noises_per_update = 2
    supports_compilation = True
    unsaved_attributes = frozenset({"log_temperature", "_temperature_optimizer"})

    def __init__(
        self, settings: Settings, dimensions: SpaceDimensions, rng: np.random.Generator
    ) -> None:
        super().__init__(settings, dimensions, rng)
        vector = torch.tensor([math.log(settings.initial_temperature)], device=self.device)
        self._temperature_optimizer = Adam(vector, settings.actor_rate * settings.learning_rate)
        self.log_temperature = vector.detach().requires_grad_()

    @property
    def actor_delay(self) -> int:
        return self.settings.sac_actor_delay

    def compute_update(
        self, batch: Batch[Tensor], noises: Sequence[Tensor], updates_actor: bool
    ) -> Metrics:
        next_value = self.compute_target_value(batch.next_observation, noises[0])
        metrics = self.update_critics(batch, next_value)

        if updates_actor:
            temperature = self.get_temperature()
            action, log_prob = self.sample_policy(self.actor.online(batch.observation), noises[1])
            q_value = self.compute_q_value(batch.observation, action)
            actor_loss = (temperature * log_prob - q_value).mean()
            self.actor.minimize_loss(actor_loss)

            entropy = -log_prob.detach().mean()
            target_entropy = self.settings.target_entropy * self.dimensions.action_size
            temperature_loss = self.log_temperature * (entropy - target_entropy)
            self._temperature_optimizer.minimize_loss(temperature_loss, [self.log_temperature])
            metrics |= {"actor_loss": actor_loss, "temperature": temperature, "entropy": entropy}

        for critic in self.critics:
            critic.polyak_update(self.settings.tau)
        if updates_actor and self.settings.averaged_policy:
            self.actor.polyak_update(self.settings.tau)
        return metrics

    def compute_target_value(self, observation: Tensor, noise: Tensor) -> Tensor:
        action, log_prob = self.sample_policy(self.actor.detached(observation), noise)
        return self.compute_target_q_value(observation, action) - self.get_temperature() * log_prob

    def compute_exploring_action(self, actor_outputs: Tensor, noise: Tensor) -> Tensor:
        return self._sample_gaussian(actor_outputs, noise)[0].tanh()

    def compute_imitation_loss(self, actor_outputs: Tensor, action: Tensor) -> Tensor:
        mean, log_std = self._get_gaussian_parameters(actor_outputs)
        pre_tanh = action.clamp(-_MAX_ATANH_INPUT, _MAX_ATANH_INPUT).atanh()
        loss = -_compute_log_prob(pre_tanh, (pre_tanh - mean) / log_std.exp(), log_std)
        # Rescaled to the limit. Clipping would leave a narrow policy without a gradient.
        limit = SIL_MAX_NEGATIVE_LOG_PROB
        return loss * (limit / loss.detach().clamp(min=limit))

    def compute_entropy_bonus(self, actor_outputs: Tensor, noise: Tensor) -> Tensor:
        # A critic's target includes the bonus once, however many steps it spans.
        temperature = self.get_temperature() / self.settings.target_steps
        return -temperature * self.sample_policy(actor_outputs, noise)[1].mean()

    def get_temperature(self) -> Tensor:
        """Return the weight of entropy, without a gradient."""
        return self.log_temperature.detach().exp()

    def sample_policy(self, actor_outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return reparameterized actions, and their log-probabilities of shape (batch_size, 1)."""
        pre_tanh, log_std = self._sample_gaussian(actor_outputs, noise)
        log_prob = _compute_log_prob(pre_tanh, noise, log_std)
        return pre_tanh.tanh(), log_prob

    def _sample_gaussian(self, actor_outputs: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Return a sample before tanh, and the log standard deviation."""
        mean, log_std = self._get_gaussian_parameters(actor_outputs)
        return torch.addcmul(mean, log_std.exp(), noise), log_std

    def _get_gaussian_parameters(self, actor_outputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean, and the log standard deviation in [lowest_log_std, MAX_LOG_STD]."""
        mean, raw_log_std = actor_outputs.chunk(2, 1)
        half_range = (MAX_LOG_STD - self.settings.lowest_log_std) / 2
        return mean, raw_log_std.contiguous().tanh() * half_range + (MAX_LOG_STD - half_range)

    def _get_state_tensors(self) -> dict[str, dict[str, Tensor]]:
        temperature_tensors = self._temperature_optimizer.get_state_tensors()
        return super()._get_state_tensors() | {"log_temperature": temperature_tensors}


def _compute_log_prob(pre_tanh: Tensor, noise: Tensor, log_std: Tensor) -> Tensor:
    """Return the log-probability of tanh(pre_tanh), where pre_tanh = mean + std * noise."""
    # log(1 - tanh²), in a form that is finite for every input.
    log_jacobian = 2 * (math.log(2) - pre_tanh - softplus(-2 * pre_tanh))
    log_density = -0.5 * noise.square() - 0.5 * math.log(2 * math.pi) - log_std
    return (log_density - log_jacobian).sum(1, keepdim=True)
