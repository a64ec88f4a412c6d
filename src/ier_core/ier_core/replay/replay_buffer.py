"""The replay buffer: a ring of float32 rows in memory."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from ier_core.errors import InvalidInputError
from ier_core.replay.transitions import Array, Batch, SpaceDimensions, Transitions

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
Indices = NDArray[np.integer[Any]]


class ReplayBuffer:
    """A row is an observation, action, reward, next observation, terminated and episode step.

    The episode step counts from 0 in each episode. A row's index counts all rows ever added, from
    0, so the buffer holds the indices from `oldest_index` up to `added`. A run that adds at most
    `max_steps` rows never wraps a longer ring, so no more than that many are allocated.
    """

    def __init__(
        self, capacity: int, dimensions: SpaceDimensions, max_steps: int | None = None
    ) -> None:
        self.capacity, row_count = capacity, min(capacity, max_steps or capacity)
        offsets = [0, *np.cumsum(_get_column_widths(dimensions)).tolist()]
        self._columns = Transitions(*(slice(*bounds) for bounds in pairwise(offsets[:-1])))
        _validate_memory(row_count, get_row_bytes(dimensions))
        self.rows: Array = np.empty((row_count, offsets[-1]), np.float32)
        self.mark_filled(0, [])

    def __len__(self) -> int:
        return min(self.added, len(self.rows))

    @property
    def oldest_index(self) -> int:
        return self.added - len(self)

    def mark_filled(self, added_count: int, damaged_indices: Sequence[int]) -> None:
        """Declare that the caller has filled `rows` as they were after `added_count` additions.

        The rows with the sorted `damaged_indices` are never sampled.
        """
        self.added, self.damaged = added_count, np.array(damaged_indices, np.int64)
        self._valid_counts_before_damaged = self.damaged - np.arange(len(damaged_indices))
        # An episode step of 0 ends an n-step transition.
        self.rows[self.damaged % len(self.rows)] = 0

    def add(self, transition: Transitions[Any], episode_step: int) -> Array:
        """Store one step, over the oldest if the buffer is full, and return a view of its row."""
        row = self.rows[self.added % len(self.rows)]
        for columns, value in zip(self._columns, transition, strict=True):
            row[columns] = value
        row[-1] = episode_step
        self.added += 1
        return row

    def get_transitions(self, indices: Indices) -> Transitions[Array]:
        """Return copies of the rows at `indices`. Each field has shape (len(indices), width)."""
        rows = self.rows.take(indices % len(self.rows), axis=0)
        return Transitions(*(rows[:, columns] for columns in self._columns))

    def get_episode_steps(self, indices: Indices) -> Indices:
        return self.rows[indices % len(self.rows), -1].astype(int)

    def build_batch(self, indices: Indices, step_count: int, gamma: float) -> Batch[Array]:
        """Build a transition of up to `step_count` steps of one episode from each of `indices`."""
        first = self.get_transitions(indices)
        if step_count == 1:
            return Batch(*first[:-1], discount=1 - first.terminated)
        spans = indices[:, None] + np.arange(step_count)
        slots = spans % len(self.rows)
        continues_episode = (self.rows[slots, -1] != 0) & (spans < self.added)
        continues_episode[:, 0] = True
        is_included = np.logical_and.accumulate(continues_episode, axis=1)
        discounts = (gamma ** np.arange(step_count)).astype(np.float32)
        rewards = np.where(is_included, self.rows[slots, self._columns.reward.start], 0)
        last_offsets = is_included.sum(1) - 1
        last_slots = (indices + last_offsets) % len(self.rows)
        return Batch(
            first.observation,
            first.action,
            (rewards @ discounts)[:, None],
            self.rows[last_slots, self._columns.next_observation],
            discounts[last_offsets, None] * (1 - self.rows[last_slots, self._columns.terminated]),
        )

    def is_damaged(self, indices: Indices) -> NDArray[np.bool_]:
        return self.damaged.searchsorted(indices, "right") > self.damaged.searchsorted(indices)

    def count_damaged(self) -> int:
        """Count the damaged rows that have not been overwritten."""
        if not len(self.damaged):
            return 0
        return len(self.damaged) - int(self.damaged.searchsorted(self.oldest_index))

    def get_valid_indices(self, ranks: Indices) -> Indices:
        """Return the indices of the undamaged rows with these `ranks`, where 0 is the oldest."""
        indices = self.oldest_index + ranks
        if damaged_count := self.count_damaged():
            indices -= len(self.damaged) - damaged_count  # Ranks among all valid rows ever added.
            indices += self._valid_counts_before_damaged.searchsorted(indices, "right")
        return indices


def get_row_bytes(dimensions: SpaceDimensions) -> int:
    """Return the size of one stored transition."""
    return 4 * sum(_get_column_widths(dimensions))


def get_available_memory() -> int:
    """Return the free memory in bytes, or the container's limit if that is less."""
    free_bytes = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # Absent outside a container, and "max" without a limit.
        free_bytes = min(free_bytes, int(_CONTAINER_LIMIT.read_text()))
    return free_bytes


def _get_column_widths(dimensions: SpaceDimensions) -> list[int]:
    observation_size, action_size = dimensions
    return [observation_size, action_size, 1, observation_size, 1, 1]


def _validate_memory(row_count: int, row_bytes: int) -> None:
    if row_count * row_bytes > (free_bytes := get_available_memory()):
        raise InvalidInputError(
            f"a replay of {row_count} rows, the lesser of buffer_size and steps, needs "
            f"{row_count * row_bytes / 1e9:.1f} GB of memory, and {free_bytes / 1e9:.1f} GB is "
            f"free. Give a buffer_size of at most {int(0.8 * free_bytes / row_bytes)}."
        )
