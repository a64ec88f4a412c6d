"""Warn when nothing is repeated because no return exceeds `initial_record`."""

import math
from collections.abc import Callable
from pathlib import Path

from ier_core.callbacks.base import Callback
from ier_core.config.settings import Settings
from ier_core.storage.log_records import Episode, EventKind
from ier_core.system.console import format_number

_EPISODES_BEFORE_WARNING = 10


class NoRepetitionWarning(Callback):
    """Calls `log_event(kind, detail)` at most once: after 10 episodes, or when training ends."""

    def __init__(self, log_event: Callable[[str, str], None]) -> None:
        self._log_event = log_event
        self._max_return, self._episode_count = -math.inf, 0

    def on_training_start(self, settings: Settings, run_directory: Path, step: int) -> None:
        self._initial_record = settings.initial_record
        # Every return exceeds an initial_record of -inf.
        self._should_warn = settings.repeats > 0 and settings.initial_record > -math.inf

    def on_episode_end(self, episode: Episode) -> None:
        if episode.best_return != self._initial_record or episode.repeats_left:
            self._should_warn = False
        if not episode.is_faulted:
            self._max_return = max(self._max_return, episode.episode_return)
            self._episode_count += 1
        if self._episode_count == _EPISODES_BEFORE_WARNING:
            self._warn_once()

    def on_training_end(self) -> None:
        self._warn_once()

    def _warn_once(self) -> None:
        if self._should_warn and self._episode_count:
            self._should_warn = False
            self._log_event(
                EventKind.NOTICE,
                "nothing has been repeated, because the best return, "
                f"{format_number(self._max_return)}, is not above initial_record, "
                f"{self._initial_record:g}. To repeat from the first episode on, start a run with "
                "initial_record:=-inf.",
            )
