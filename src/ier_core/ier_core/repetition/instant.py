"""Instant Episode Repetition: Algorithm 1 of Yamani et al. (2026)."""

from typing import Any

import numpy as np

from ier_core.config.settings import Settings
from ier_core.repetition.selection import SELECTORS, Trajectory
from ier_core.repetition.strategy import STRATEGY_SETTINGS, RepetitionStrategy


class InstantRepetition(RepetitionStrategy):
    """After a new best score, the next `rn` episodes repeat its actions.

    Each selector has its own best score.
    """

    supported_settings = STRATEGY_SETTINGS
    unsaved_attributes = frozenset({"_best_scores", "_stored_trajectory"})

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(settings, rng)
        self._best_scores = [settings.initial_record] * len(SELECTORS[settings.selection])
        self._stored_trajectory = self.best

    def update(self, episode: Trajectory, harmful: bool) -> None:
        if improvement := self._update_best_scores(episode):
            self._stored_trajectory = improvement
            self.repeats_left = 0 if harmful else self.repeat_count

    def select_trajectory(self) -> Trajectory | None:
        return self._stored_trajectory

    def state_dict(self) -> dict[str, Any]:
        state = {"records": self._best_scores.copy(), "stored": self._stored_trajectory.to_stored()}
        return super().state_dict() | state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._best_scores = list(state["records"])
        self._stored_trajectory = Trajectory.from_stored(state["stored"])

    def _update_best_scores(self, episode: Trajectory) -> Trajectory | None:
        """Return the best candidate of the first selector whose best score `episode` exceeds."""
        improvement = None
        for index, selector in enumerate(SELECTORS[self.settings.selection]):
            candidate = max(selector(episode), key=lambda item: item.score, default=None)
            if candidate and candidate.score > self._best_scores[index]:
                self._best_scores[index] = candidate.score
                improvement = improvement or candidate
        return improvement
