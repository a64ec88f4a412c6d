"""The prioritized sampler of self-imitation learning (SIL)."""

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ier_core.config.settings import Settings
from ier_core.replay.replay_buffer import ReplayBuffer
from ier_core.replay.sampler import Sampler
from ier_core.replay.transitions import Array, SilBatch

# Values and entropy change during training, so every step keeps a nonzero priority.
_MIN_ADVANTAGE = 1e-3
# Checkpoints store these field names.
_RETURN, _REMAINING_STEPS, _PRIORITY = "rewards", "steps", "priority"
_ENTRY = np.dtype([(_RETURN, np.float32), (_REMAINING_STEPS, np.int32), (_PRIORITY, np.float32)])


class SilBuffer(Sampler[SilBatch[Array]]):
    """A return and a priority for each of the latest `sil_buffer_size` steps of ended episodes.

    The steps themselves stay in `replay`.
    """

    def __init__(self, replay: ReplayBuffer, settings: Settings) -> None:
        super().__init__(replay, settings)
        self._entries: NDArray[Any] = np.zeros(0, _ENTRY)
        self._end_index = 0  # The replay index after the last step of the last ended episode.

    def can_sample(self) -> bool:
        entries = self._get_available_entries()
        return bool(entries[_PRIORITY].any()) if len(self.replay.damaged) else len(entries) > 0

    def end_episode(self) -> None:
        """Add the steps that `replay` has gained since the last call, at the highest priority."""
        end_index, gamma = self.replay.added, self.settings.gamma
        indices = np.arange(max(self._end_index, self.replay.oldest_index), end_index)
        reversed_rewards = self.replay.get_transitions(indices[::-1]).reward.ravel().tolist()
        entries = np.ones(len(indices), _ENTRY)
        entries[_RETURN][::-1] = list(
            accumulate(reversed_rewards, lambda later_return, reward: reward + gamma * later_return)
        )
        entries[_REMAINING_STEPS] = end_index - indices
        self._entries = np.concatenate([self._entries, entries])[-self.settings.sil_buffer_size :]
        self._end_index = end_index

    def sample(self, rng: np.random.Generator) -> SilBatch[Array]:
        available, gamma = self._get_available_entries(), self.settings.gamma
        cumulative_priorities = available[_PRIORITY].cumsum(dtype=np.float64)
        thresholds = rng.uniform(0, cumulative_priorities[-1], self.settings.batch_size)
        # Negative, so that they index `available` and `_entries` alike.
        self._sampled_offsets = cumulative_priorities.searchsorted(thresholds) - len(available)
        entries, indices = available[self._sampled_offsets], self._end_index + self._sampled_offsets
        step_counts, priorities = entries[_REMAINING_STEPS], entries[_PRIORITY]

        first = self.replay.get_transitions(indices)
        last = self.replay.get_transitions(indices + step_counts - 1)
        discounts = gamma ** step_counts.astype(float)
        columns = [
            entries[_RETURN],
            (gamma - discounts) / (1 - gamma) if gamma < 1 else step_counts - 1,
            discounts * (1 - last.terminated.ravel()),
            (priorities.min() / priorities) ** self.settings.sil_beta,
        ]
        scalar_fields = np.array(columns, np.float32)[..., None]
        return SilBatch(first.observation, first.action, last.next_observation, *scalar_fields)

    def update_priorities(self, advantages: Array) -> None:
        """Set the priorities of the last sampled batch from `advantages`, one for each row."""
        floored = np.maximum(advantages.ravel(), _MIN_ADVANTAGE)
        self._entries[_PRIORITY][self._sampled_offsets] = floored**self.settings.sil_alpha

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self._entries.copy(), "closed": self._end_index}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._entries, self._end_index = state["steps"].copy(), state["closed"]
        first_indices = np.arange(self._end_index - len(self._entries), self._end_index)
        last_indices = first_indices + self._entries[_REMAINING_STEPS] - 1
        for indices in (first_indices, last_indices):  # The rows that `sample` reads.
            self._entries[_PRIORITY][self.replay.is_damaged(indices)] = 0

    def _get_available_entries(self) -> NDArray[Any]:
        """Return the entries whose steps `replay` has not overwritten."""
        available_count = max(0, self._end_index - self.replay.oldest_index)
        return self._entries[max(0, len(self._entries) - available_count) :]
