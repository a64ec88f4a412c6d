"""Spaced Episode Repetition, after the IER authors' later code."""

import heapq
from typing import Any

import numpy as np

from ier_core.config.settings import Settings
from ier_core.repetition.selection import SELECTORS, Trajectory
from ier_core.repetition.strategy import STRATEGY_SETTINGS, RepetitionStrategy
from ier_core.replay.transitions import Transitions


class SpacedRepetition(RepetitionStrategy):
    """Every `spaced_every` steps, a block of `rn` episodes repeats random draws from a memory.

    Each selector has a memory of the `spaced_memory` best trajectories that the policy produced.
    """

    supported_settings = STRATEGY_SETTINGS
    unsaved_attributes = frozenset({"_memories", "_steps_since_block"})

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        super().__init__(settings, rng)
        self._memories: list[list[Trajectory]] = [[] for _ in SELECTORS[settings.selection]]
        self._steps_since_block = 0

    def observe(self, transition: Transitions[Any]) -> None:
        super().observe(transition)
        self._steps_since_block += 1

    def select_trajectory(self) -> Trajectory | None:
        if not (memories := [memory for memory in self._memories if memory]):
            return None
        memory = memories[(self.repeat_count - self.repeats_left) % len(memories)]
        return memory[self.rng.integers(len(memory))]

    def update(self, episode: Trajectory, harmful: bool) -> None:
        settings = self.settings
        for memory, selector in zip(self._memories, SELECTORS[settings.selection], strict=True):
            if harmful and self.current:  # All prefixes of one episode have its return.
                source_return = self.current.episode_return
                memory[:] = [item for item in memory if item.episode_return != source_return]
            elif not harmful and not self.current:
                candidates = [
                    item for item in selector(episode) if item.score > settings.initial_record
                ]
                memory[:] = heapq.nlargest(
                    settings.spaced_memory, memory + candidates, lambda item: item.score
                )
        if self._steps_since_block >= settings.spaced_every:
            self._steps_since_block %= settings.spaced_every
            self.repeats_left = self.repeat_count if any(self._memories) else 0

    def state_dict(self) -> dict[str, Any]:
        memories = [list(map(Trajectory.to_stored, memory)) for memory in self._memories]
        return super().state_dict() | {"memories": memories, "since": self._steps_since_block}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self._memories = [list(map(Trajectory.from_stored, memory)) for memory in state["memories"]]
        self._steps_since_block = state["since"]
