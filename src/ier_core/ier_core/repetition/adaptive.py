"""Repeat a record with correlated noise, for as long as the repeats outperform the policy."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import fmean
from typing import Any

import numpy as np

from ier_core.config.settings import Settings
from ier_core.repetition.instant import InstantRepetition
from ier_core.repetition.selection import Trajectory
from ier_core.replay.transitions import Array, Transitions

MAX_REPEATED_FRACTION = 0.25  # Of all steps.
MAX_DEFICIT_FRACTION = 0.1  # Of the range from the worst return to the best.
NOISE_STD = 0.2  # An exact repeat would add little information to replay.
_NOISE_CORRELATION = 0.7  # Between consecutive actions.
_RECENT_EPISODE_COUNT = 5  # For the estimate of the policy's return.


@dataclass
class _RepetitionStats:
    step_count: int = 0
    repeated_step_count: int = 0
    worst_return: float = math.inf
    recent_policy_returns: tuple[float, ...] = ()
    failed_cycle_count: int = 0  # Consecutive cycles that did not outperform the policy.
    records_to_skip: int = 0


# The checkpoint key of each field of _RepetitionStats.
_STATS_KEYS = {
    "step_count": "steps",
    "repeated_step_count": "repeated",
    "worst_return": "worst",
    "recent_policy_returns": "recent",
    "failed_cycle_count": "failures",
    "records_to_skip": "to_skip",
}


class AdaptiveRepetition(InstantRepetition):
    """Compares returns only with each other, so it is invariant to their offset and scale."""

    unsaved_attributes = frozenset({"_stats", "_reward_deficit", "_is_abandoned"})

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(replace(settings, initial_record=-math.inf), rng)
        self._stats = _RepetitionStats()
        self._reward_deficit = 0.0  # The stored rewards minus this episode's, so far.
        self._is_abandoned = False  # Whether the policy has taken over this repeat.

    def start_episode(self, is_warmup: bool) -> None:
        super().start_episode(is_warmup)
        self._reward_deficit, self._is_abandoned = 0.0, False

    def get_stored_action(self) -> Array | None:
        return None if self._is_abandoned else super().get_stored_action()

    def observe(self, transition: Transitions[Any]) -> None:
        if self.current and self.get_stored_action() is not None:
            stored_reward = float(self.current.steps[len(self._episode_steps), -1])
            self._reward_deficit += stored_reward - transition.reward
        super().observe(transition)
        return_range = self.best.score - self._stats.worst_return
        self._is_abandoned |= self._reward_deficit > MAX_DEFICIT_FRACTION * return_range

    def select_trajectory(self) -> Trajectory:
        actions = self._stored_trajectory.actions
        correlation = _NOISE_CORRELATION ** (1 / self.settings.action_repeat)
        noise = accumulate(
            self.rng.normal(0, NOISE_STD, actions.shape),
            lambda previous, draw: correlation * previous + math.sqrt(1 - correlation**2) * draw,
        )
        return self._stored_trajectory.with_actions(actions + list(noise))

    def update(self, episode: Trajectory, harmful: bool) -> None:
        stats = self._stats
        stats.step_count += len(episode.steps)
        stats.repeated_step_count += self.repeated_step_count
        stats.worst_return = min(stats.worst_return, episode.score)
        if not self.current:
            returns = (*stats.recent_policy_returns, episode.score)
            stats.recent_policy_returns = returns[-_RECENT_EPISODE_COUNT:]
        elif episode.score > fmean(stats.recent_policy_returns):
            stats.failed_cycle_count = 0
        else:
            stats.failed_cycle_count += 1
            self.repeats_left, stats.records_to_skip = 0, 2**stats.failed_cycle_count - 1

        if improvement := self._update_best_scores(episode):
            self._stored_trajectory = improvement
            self.repeats_left = 0 if harmful or stats.records_to_skip else self.repeat_count
            stats.records_to_skip = max(0, stats.records_to_skip - 1)

        length = len(self._stored_trajectory.steps)
        if stats.repeated_step_count + length > MAX_REPEATED_FRACTION * (stats.step_count + length):
            self.repeats_left = 0

    def state_dict(self) -> dict[str, Any]:
        stats = {key: getattr(self._stats, name) for name, key in _STATS_KEYS.items()}
        return super().state_dict() | {"ledger": stats | {"recent": list(stats["recent"])}}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        stats = state["ledger"]
        self._stats = _RepetitionStats(**{name: stats[key] for name, key in _STATS_KEYS.items()})
