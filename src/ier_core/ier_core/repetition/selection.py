"""Trajectories, and the selectors that extract scored candidates for repetition from an episode."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from ier_core.replay.transitions import Array
from ier_core.storage.state_codec import storable

# Earlier rewards depend more on the initial state than on the actions.
_MIN_PREFIX_LENGTH = 3


@storable
class Trajectory(NamedTuple):
    """The actions and rewards of an episode, or of its first steps."""

    score: float  # What strategies rank by. For a complete episode, its return.
    episode_return: float  # Of the complete source episode.
    steps: Array  # Shape (length, action_size + 1): each action in [-1, 1], then its reward.

    @property
    def actions(self) -> Array:
        return self.steps[:, :-1]

    @property
    def rewards(self) -> Array:
        return self.steps[:, -1]

    @classmethod
    def create_empty(cls, score: float) -> Self:
        return cls(score, 0.0, np.zeros((0, 0), np.float32))

    def with_actions(self, actions: Array) -> Self:
        """Return a copy with other `actions` of the same shape, clipped to [-1, 1]."""
        steps = self.steps.copy()
        steps[:, :-1] = np.clip(actions, -1, 1)
        return self._replace(steps=steps)

    def to_stored(self) -> list[Any]:
        """Return the form in which checkpoints hold the built-in strategies' trajectories."""
        return [self.score, self.episode_return, self.steps]

    @classmethod
    def from_stored(cls, stored: list[Any]) -> Self:
        score, episode_return, steps = stored
        return cls(score=score, episode_return=episode_return, steps=steps)


Selector = Callable[[Trajectory], Iterator[Trajectory]]


def _select_episode(episode: Trajectory) -> Iterator[Trajectory]:
    yield episode


def _select_prefixes(episode: Trajectory) -> Iterator[Trajectory]:
    """Yield each prefix, scored by the reward of its last step."""
    for length, reward in enumerate(episode.rewards.tolist(), 1):
        if length >= _MIN_PREFIX_LENGTH:
            yield Trajectory(reward, episode.episode_return, episode.steps[:length])


# By the value of the setting `selection`.
SELECTORS: dict[str, list[Selector]] = {
    "episode": [_select_episode],
    "step": [_select_prefixes],
    "mixed": [_select_episode, _select_prefixes],
}
