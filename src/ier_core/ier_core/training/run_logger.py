"""The single path from the training loop to a run's CSV logs and callbacks."""

from collections.abc import Mapping, Sequence

from ier_core.callbacks.base import Callback
from ier_core.envs.metadata import StepInfo
from ier_core.storage.log_records import Episode, Evaluation, Event, format_current_time
from ier_core.storage.run_directory import RunDirectory


class RunLogger:
    """Writes each record to its log in `run_directory`, and passes it to all `callbacks`.

    `step` and `episode` are the position that events and rows of steps.csv get. The training loop
    sets `episode`. `Callback` describes the `on_*` methods.
    """

    def __init__(self, run_directory: RunDirectory, callbacks: Sequence[Callback]) -> None:
        self._run_directory, self.callbacks = run_directory, callbacks
        self.step = self.episode = 0

    def on_episode_start(self, mode: str) -> None:
        for callback in self.callbacks:
            callback.on_episode_start(mode)

    def on_step(self, step: int, mode: str) -> None:
        self.step = step
        for callback in self.callbacks:
            callback.on_step(step, mode)

    def on_metrics(self, metrics: Mapping[str, float]) -> None:
        for callback in self.callbacks:
            callback.on_metrics(self.step, metrics)

    def on_episode_end(self, episode: Episode) -> None:
        self._run_directory.episodes.add(episode.to_row())
        for callback in self.callbacks:
            callback.on_episode_end(episode)

    def on_evaluation(self, evaluation: Evaluation) -> None:
        for row in evaluation.to_rows():
            self._run_directory.evaluations.add(row)
        for callback in self.callbacks:
            callback.on_evaluation(evaluation)

    def log_event(self, kind: str, detail: str) -> None:
        """Log an event at the current position. `kind` is an EventKind, or an Env's own kind."""
        event = Event(self.step, self.episode, format_current_time(), kind, detail)
        for callback in self.callbacks:  # First, so that they get the event on a full disk too.
            callback.on_event(event)
        self._run_directory.events.add(event.to_row())

    def log_env_info(self, info: StepInfo, mode: str) -> None:
        """Log the events and details that the Env returned from a reset or a step."""
        for kind, detail in info.events:
            self.log_event(kind, detail)
        if info.details:
            row = {"step": self.step, "episode": self.episode, "mode": mode}
            for column, value in info.details.items():
                while column in row:
                    column = f"details.{column}"
                row[column] = value
            self._run_directory.steps.add(row)
