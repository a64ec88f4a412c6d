"""The agent: a learner, a repetition strategy and the replay buffer, behind one interface."""

from typing import Any

import numpy as np
from torch import Tensor

from ier_core.algorithms.learner import MetricValues
from ier_core.algorithms.policy import Policy, decode_policy, encode_policy
from ier_core.algorithms.torch_context import TorchContext, select_device
from ier_core.config.settings import Settings
from ier_core.errors import Failure, InvalidInputError
from ier_core.replay.replay_buffer import ReplayBuffer
from ier_core.replay.sil_buffer import SilBuffer
from ier_core.replay.transitions import Array, SpaceDimensions, Transitions
from ier_core.storage.log_records import EpisodeMode
from ier_core.storage.state_codec import decode_state, encode_state
from ier_core.training.factories import create_learner, create_strategy


class Agent:
    """Acts uniformly at random in the warm-up, by stored actions in a repeat, else by its learner.

    Call `learner.prepare` once. Then call `start_episode`; `select_action`, `update` and `observe`
    at each step; and `end_episode`. Runs are reproducible inside `torch_context.activate()`.
    """

    def __init__(self, settings: Settings, dimensions: SpaceDimensions) -> None:
        self.settings, self.dimensions = settings, dimensions
        self.rng = np.random.default_rng(settings.seed)
        self.torch_context = TorchContext(settings.seed, select_device(settings.device))
        self.replay = ReplayBuffer(settings.buffer_size, dimensions, settings.steps)
        with self.torch_context.activate():
            self.learner = create_learner(settings, dimensions, self.rng)
            self.strategy = create_strategy(settings, self.rng)
            self.sampler = self.learner.create_sampler(self.replay)
        self.sil_buffer = SilBuffer(self.replay, settings)
        self._episode_step = 0
        self._learner_metrics: dict[str, Any] = {}

    @property
    def step(self) -> int:
        """The number of training steps so far."""
        return self.replay.added

    @property
    def _acts_randomly(self) -> bool:
        # A pretrained policy collects better data, and moves a robot more smoothly.
        return self.step < self.settings.warmup_steps and not self.settings.init_from

    def start_episode(self) -> EpisodeMode:
        self._episode_step = 0
        self.strategy.start_episode(self._acts_randomly)
        if self._acts_randomly:
            return EpisodeMode.EXPLORE
        return EpisodeMode.REPEAT if self.strategy.current else EpisodeMode.POLICY

    def select_action(self, observation: Array) -> Array:
        """Return a float32 action in [-1, 1]. It is held for `action_repeat` steps."""
        if self._episode_step % self.settings.action_repeat:
            return self._last_action
        if self._acts_randomly:
            action = self.rng.uniform(-1, 1, self.dimensions.action_size).astype(np.float32)
        elif (stored_action := self.strategy.get_stored_action()) is not None:
            action = self._validate_action(stored_action, self.strategy)
        else:
            action = self._validate_action(self.learner.sample_action(observation), self.learner)
        self._last_action: Array = action
        return action

    def observe(self, transition: Transitions[Any]) -> Array:
        """Store one step, and return its row in the replay buffer."""
        self.strategy.observe(transition)
        self.learner.observe(transition)
        row = self.replay.add(transition, self._episode_step)
        self._episode_step += 1
        return row

    def update(self) -> None:
        """Make the updates that are due at this step."""
        settings = self.settings
        if self.step < max(settings.warmup_steps, 1) or not self.sampler.can_sample():
            return
        for _ in range(settings.updates_per_step):
            self._learner_metrics.update(self.learner.update(self.sampler.sample(self.rng)) or {})
        if settings.sil and self.step % settings.sil_period == 0 and self.sil_buffer.can_sample():
            for _ in range(settings.sil_updates):
                self.update_sil()

    def update_sil(self) -> Array:
        """Make one self-imitation update, and return the advantages of its batch."""
        advantages, metrics = self.learner.update_sil(self.sil_buffer.sample(self.rng))
        self.sil_buffer.update_priorities(advantages)
        self._learner_metrics.update(metrics)
        return advantages

    def end_episode(self, episode_return: float | None, harmful: bool = False) -> None:
        """Finish the episode. `episode_return` is None if a fault aborted it."""
        if episode_return is not None:
            self.strategy.end_episode(episode_return, harmful)
        if self.settings.sil:
            self.sil_buffer.end_episode()

    def get_metrics(self) -> dict[str, float]:
        """Return the latest value of each of the learner's metrics, and the strategy's."""
        strategy_metrics = _average_metrics(self.strategy.get_metrics(), "repetition/")
        return _average_metrics(self._learner_metrics, "") | strategy_metrics

    def get_policy(self) -> Policy:
        """Return a snapshot of the learner's policy. Taking it changes no result of the run."""
        with self.torch_context.preserve_rng():
            policy = self.learner.get_policy()
        if not isinstance(policy, Policy):
            raise InvalidInputError(
                f"{type(self.learner).__name__}.get_policy() must return a Policy, such as "
                f"ModulePolicy(module, self.dimensions); got {type(policy).__name__}."
            )
        policy.action_repeat = self.settings.action_repeat
        return policy

    def restore_policy(self, stored_policy: dict[str, Any]) -> Policy:
        """Invert `encode_policy` for a policy of this agent's learner."""
        return decode_policy(stored_policy, lambda _: self.get_policy())

    def build_final_policy_file(self) -> dict[str, Any]:
        """Return the content of policy_final.npz as of now."""
        return {
            "step": self.step,
            "policy": encode_policy(self.get_policy()),
            "networks": self.learner.get_weights(),
            "record_actions": self.strategy.best.actions,
        }

    def can_load_weights(self, final_policy_file: dict[str, Any]) -> bool:
        """Return whether the networks in another run's policy_final.npz have this run's shapes."""

        def get_layout(content: dict[str, Any]) -> tuple[Any, ...]:
            sizes = [content["policy"].get(key) for key in ("sizes", "observation_size")]
            return sizes, {name: array.shape for name, array in content["networks"].items()}

        return get_layout(final_policy_file) == get_layout(self.build_final_policy_file())

    def load_weights(self, final_policy_file: dict[str, Any]) -> None:
        self.learner.load_weights(final_policy_file["networks"])

    def state_dict(self) -> dict[str, Any]:
        """Return a storable snapshot of all but the replay buffer, which is too large to copy."""
        state = {
            key: encode_state(component.state_dict(), type(component).__name__)
            for key, component in self._get_components().items()
        }
        return state | {"random": self.rng.bit_generator.state}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`. Fill the replay buffer first."""
        with self.torch_context.activate():
            for key, component in self._get_components().items():
                if key in state:  # Older checkpoints lack "sampler" and "torch_rng".
                    component.load_state_dict(decode_state(state[key]))
        self.rng.bit_generator.state = state["random"]

    def _get_components(self) -> dict[str, Any]:
        """Return the stateful components by checkpoint key, in the order of restoring."""
        return {
            "learner": self.learner,
            "repetition": self.strategy,
            "sampler": self.sampler,
            **({"hindsight": self.sil_buffer} if self.settings.sil else {}),
            "torch_rng": self.torch_context,  # Last, since restoring the others may draw from it.
        }

    def _validate_action(self, action: Any, source: object) -> Array:
        """Return a float32 copy of the `action` that `source` selected, clipped to [-1, 1]."""
        if isinstance(action, Tensor):
            action = action.detach().cpu().numpy()
        action = np.array(action, np.float32)
        if action.shape != (self.dimensions.action_size,):
            raise Failure(
                f"{type(source).__name__} must return actions of shape "
                f"({self.dimensions.action_size},); got {action.shape}."
            )
        if np.abs(action).max() <= 1:
            return action
        if not np.isfinite(action).all():
            raise Failure(
                f"the policy has diverged: its action at step {self.step + 1} is not finite. "
                "Try a lower learning_rate, or smaller observations and rewards."
            )
        return action.clip(-1, 1)


def _average_metrics(metrics: MetricValues, prefix: str) -> dict[str, float]:
    averages = {}
    for name, value in metrics.items():
        try:
            mean = value.detach().float().mean() if isinstance(value, Tensor) else np.mean(value)
        except (TypeError, ValueError):
            raise Failure(
                f"the metric {name!r} must be a number, an array or a tensor; got {value!r:.80}."
            ) from None
        averages[f"{prefix}{name}"] = float(mean)
    return averages
