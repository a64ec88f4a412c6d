"""Twin Delayed DDPG (Fujimoto et al. 2018)."""

from collections.abc import Sequence

from torch import Tensor

from ier_core.algorithms.actor_critic import ActorCriticLearner
from ier_core.backends.compiled_function import Metrics
from ier_core.replay.transitions import Batch


class Td3(ActorCriticLearner):
    """The policy is deterministic. Exploration and the critics' targets add Gaussian noise."""

    outputs_per_action = 1
    noises_per_update = 1
    supports_compilation = True

    @property
    def actor_delay(self) -> int:
        return self.settings.actor_delay

    def compute_update(
        self, batch: Batch[Tensor], noises: Sequence[Tensor], updates_actor: bool
    ) -> Metrics:
        next_value = self.compute_target_value(batch.next_observation, noises[0])
        metrics = self.update_critics(batch, next_value)
        if not updates_actor:
            return metrics

        action = self.actor.online(batch.observation).tanh()
        actor_loss = -self.critics[0].detached(batch.observation, action).mean()
        self.actor.minimize_loss(actor_loss)

        for network in (self.actor, *self.critics):
            network.polyak_update(self.settings.tau)
        return metrics | {"actor_loss": actor_loss}

    def compute_target_value(self, observation: Tensor, noise: Tensor) -> Tensor:
        limit = self.settings.target_noise_limit
        smoothing_noise = (noise * self.settings.target_noise).clamp(-limit, limit)
        action = (self.actor.target(observation).tanh() + smoothing_noise).clamp(-1, 1)
        return self.compute_target_q_value(observation, action)

    def compute_exploring_action(self, actor_outputs: Tensor, noise: Tensor) -> Tensor:
        return actor_outputs.tanh().add(noise, alpha=self.settings.exploration_noise).clamp(-1, 1)

    def compute_imitation_loss(self, actor_outputs: Tensor, action: Tensor) -> Tensor:
        return (actor_outputs.tanh() - action).square().sum(1, keepdim=True)
