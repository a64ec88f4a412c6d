"""The interface of a repetition strategy. docs/extending.md has an example."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np

from ier_core.config.settings import Settings
from ier_core.repetition.selection import Trajectory
from ier_core.replay.transitions import Array, Transitions
from ier_core.storage.stateful import Stateful

# The settings that take effect only if the strategy reads them.
STRATEGY_SETTINGS = frozenset({"selection", "spaced_every", "spaced_memory"})


class RepetitionStrategy(Stateful, ABC):
    """Decides which episodes execute stored actions instead of the policy's.

    A subclass implements `update` and `select_trajectory`. The agent calls `start_episode`, then
    `get_stored_action` and `observe` at each step, then `end_episode`. An episode that a fault
    aborts gets no `end_episode`, so it sets no record and consumes no repeat.

    Attributes:
        rng: The run's generator, whose state is checkpointed.
        repeat_count: The setting `rn`, which an operator may change during the run.
        repeats_left: How many of the next episodes call `select_trajectory`.
        best: The episode with the highest return; empty until one exceeds `initial_record`.
        current: The trajectory that this episode repeats, or None.
        repeated_step_count: How many steps of this episode executed a stored action.
    """

    label: ClassVar[str]  # Its name in reports. The default is the class name.
    settings_class: ClassVar[type | None] = None  # A frozen dataclass of its own settings.
    supported_settings: ClassVar[Collection[str]] = ()  # Those of STRATEGY_SETTINGS that it reads.
    unsaved_attributes: ClassVar[Collection[str]] = (
        *("settings", "rng", "repeat_count", "repeats_left", "best", "current"),
        *("repeated_step_count", "_episode_steps"),
    )

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng
        self.repeat_count, self.repeats_left = settings.repeats, 0
        self.best = Trajectory.create_empty(settings.initial_record)
        self.current: Trajectory | None = None
        self.repeated_step_count = 0
        self._episode_steps: list[tuple[Array, float]] = []

    @abstractmethod
    def update(self, episode: Trajectory, harmful: bool) -> None:
        """Consider the `episode` that has just ended, and set `repeats_left` to start repeating.

        `repeats_left` is already decremented, and `best` does not include `episode` yet. A
        `harmful` episode overloaded the equipment, so its actions must not be repeated.
        """

    @abstractmethod
    def select_trajectory(self) -> Trajectory | None:
        """Return what the next episode repeats, or None to let the policy act."""

    def get_metrics(self) -> Mapping[str, float]:
        """Return the scalars to log. Their names get the prefix `repetition/`."""
        return {}

    def start_episode(self, is_warmup: bool) -> None:
        self.current = self.select_trajectory() if self.repeats_left and not is_warmup else None
        self.repeated_step_count, self._episode_steps = 0, []

    def get_stored_action(self) -> Array | None:
        """Return the action to repeat at this step, or None if the policy acts."""
        step_index = len(self._episode_steps)
        if self.current and step_index < len(self.current.steps):
            return self.current.steps[step_index, :-1]
        return None

    def observe(self, transition: Transitions[Any]) -> None:
        """Record one training step."""
        self.repeated_step_count += self.get_stored_action() is not None
        self._episode_steps.append((transition.action, transition.reward))

    def end_episode(self, episode_return: float, harmful: bool = False) -> None:
        """Finish a complete episode. A `harmful` repeat cancels the remaining repeats."""
        steps = np.column_stack(list(zip(*self._episode_steps, strict=True))).astype(np.float32)
        steps.flags.writeable = False  # Checkpoints then share it instead of copying it.
        episode = Trajectory(episode_return, episode_return, steps)
        self.repeats_left = 0 if harmful and self.current else max(0, self.repeats_left - 1)
        self.update(episode, harmful)
        if episode.score > self.best.score:
            self.best = episode

    def set_repeat_count(self, repeat_count: int) -> None:
        """Change `rn` between episodes. This may shorten the current cycle, but not extend it."""
        self.repeat_count, self.repeats_left = repeat_count, min(self.repeats_left, repeat_count)

    def state_dict(self) -> dict[str, Any]:
        state = {"best": self.best.to_stored(), "repeats_left": self.repeats_left}
        return super().state_dict() | state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.best, self.repeats_left = Trajectory.from_stored(state["best"]), state["repeats_left"]
