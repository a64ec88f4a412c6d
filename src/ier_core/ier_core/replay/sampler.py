"""Samplers, which draw a learner's batches from the replay buffer."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from ier_core.config.settings import Settings
from ier_core.replay.replay_buffer import Indices, ReplayBuffer
from ier_core.replay.transitions import Array, Batch


class Sampler[BatchType](ABC):
    """Draws batches from `replay`. A sampler with state overrides the two state methods."""

    def __init__(self, replay: ReplayBuffer, settings: Settings) -> None:
        self.replay, self.settings = replay, settings

    @abstractmethod
    def can_sample(self) -> bool:
        """Return whether `sample` may be called. While this is false, updates are skipped."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> BatchType:
        """Draw `settings.batch_size` rows, with `rng` as the only source of randomness."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the result of `state_dict`. `replay` has already been restored."""
        return


class ReplaySampler(Sampler[Batch[Array]]):
    """Draws n-step transitions of `target_steps` steps, uniformly or weighted by `recency`."""

    def can_sample(self) -> bool:
        """Return False while replay is empty or damage leaves under `batch_size` valid rows."""
        row_count, damaged_count = len(self.replay), self.replay.count_damaged()
        if not damaged_count:
            return row_count > 0
        return row_count - damaged_count >= min(self.settings.batch_size, row_count)

    def sample(self, rng: np.random.Generator) -> Batch[Array]:
        indices = self.sample_indices(rng)
        return self.replay.build_batch(indices, self.settings.target_steps, self.settings.gamma)

    def sample_indices(self, rng: np.random.Generator) -> Indices:
        """Draw the replay index of each transition's first step, which starts a held action."""
        replay, settings = self.replay, self.settings
        damaged_count = replay.count_damaged()
        if not settings.recency and settings.target_steps == 1 and not damaged_count:
            return rng.integers(len(replay), size=settings.batch_size)
        valid_count = len(replay) - damaged_count
        ranks = (valid_count * rng.power(1 + settings.recency, settings.batch_size)).astype(int)
        indices = replay.get_valid_indices(np.minimum(ranks, valid_count - 1))
        if settings.action_repeat == 1:
            return indices
        held_step_counts = replay.get_episode_steps(indices) % settings.action_repeat
        starts = np.maximum(indices - held_step_counts, replay.oldest_index)
        return np.where(replay.is_damaged(starts), indices, starts) if damaged_count else starts
