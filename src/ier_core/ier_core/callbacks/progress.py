"""Log a run's progress, evaluations and events at the INFO level."""

import sys
import time
from pathlib import Path

from tqdm import tqdm

from ier_core.callbacks.base import Callback
from ier_core.config.settings import Settings
from ier_core.storage.csv_log import exclude_faults
from ier_core.storage.log_records import Episode, Evaluation, Event, EventKind
from ier_core.storage.run_directory import RunDirectory
from ier_core.system.console import format_number, get_logger

logger = get_logger(__name__)

_BAR_FORMAT = (
    "{percentage:3.0f}% |{bar}| {n_fmt}/{total_fmt} steps, {rate_noinv_fmt}, "
    "{remaining} left{postfix}"
)
_TERMINAL_PERIOD, _PIPE_PERIOD = 0.5, 10.0  # Seconds between progress lines.
_RATE_SMOOTHING_SECONDS = 3.0


class ProgressCallback(Callback):
    """On a terminal, each progress line is transient, so the next line overwrites it."""

    def on_training_start(self, settings: Settings, run_directory: Path, step: int) -> None:
        self._is_terminal = sys.stdout.isatty()
        self._period = _TERMINAL_PERIOD if self._is_terminal else _PIPE_PERIOD
        self._total_steps, self._step = settings.steps, step
        self._mode, self._last_return = "", "none"
        self._logged_step, self._logged_time = step, time.monotonic()
        self._steps_per_second: float | None = None
        self._is_final_line_pending = False
        if step and (episodes := exclude_faults(RunDirectory(run_directory).episodes.read_rows())):
            self._last_return = format_number(float(episodes[-1]["return"]))
        logger.info("Run directory: %s", run_directory)

    def on_step(self, step: int, mode: str) -> None:
        is_first_step = not self._mode
        self._step, self._mode = step, mode
        if step == self._total_steps:
            self._is_final_line_pending = True  # Until the return of its episode is known.
        elif is_first_step or time.monotonic() - self._logged_time > self._period:
            self._log_progress()

    def on_episode_start(self, mode: str) -> None:
        self._flush_final_line()

    def on_episode_end(self, episode: Episode) -> None:
        if not episode.is_faulted:
            self._last_return = format_number(episode.episode_return)
        self._flush_final_line()

    def on_evaluation(self, evaluation: Evaluation) -> None:
        mean_return = format_number(evaluation.mean_return)
        logger.info("Evaluation at step %d: mean return %s", evaluation.step, mean_return)

    def on_event(self, event: Event) -> None:
        if event.kind in (EventKind.FINISHED, EventKind.STOPPED):
            self._is_final_line_pending |= 0 < self._step < self._total_steps
            self._flush_final_line()
        if event.kind != EventKind.FAILED:  # The caller reports the exception.
            logger.info("%s: %s", event.kind.capitalize(), event.detail)

    def _flush_final_line(self) -> None:
        if self._is_final_line_pending:
            self._is_final_line_pending = False
            self._log_progress()

    def _log_progress(self) -> None:
        now = time.monotonic()
        if (elapsed := now - self._logged_time) > self._period / 10:
            rate = (self._step - self._logged_step) / elapsed
            weight = min(1.0, elapsed / _RATE_SMOOTHING_SECONDS)
            self._steps_per_second = weight * rate + (1 - weight) * (self._steps_per_second or rate)
        self._logged_step, self._logged_time = self._step, now
        line = tqdm.format_meter(
            self._step,
            self._total_steps,
            elapsed=0,
            rate=self._steps_per_second,
            unit="",
            ascii=not self._is_terminal,
            bar_format=_BAR_FORMAT,
            postfix=f"last return {self._last_return}, {self._mode}",
        )
        logger.info("%s", line, extra={"transient": self._is_terminal})
