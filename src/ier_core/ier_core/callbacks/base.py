"""The interface for code that monitors a training run."""

from collections.abc import Mapping
from pathlib import Path

from ier_core.config.settings import Settings
from ier_core.storage.log_records import Episode, Evaluation, Event


class Callback:
    """Base class of training callbacks. Every method does nothing, so override those you need.

    The training thread calls the methods, so a slow one delays the next step, and an exception
    fails the run. A callback is not saved in checkpoints. After a resume, it sees again the steps
    that followed the checkpoint.
    """

    def on_training_start(self, settings: Settings, run_directory: Path, step: int, /) -> None:
        """Called once, before any other method. `step` is 0, or that of the resumed checkpoint."""

    def on_episode_start(self, mode: str, /) -> None:
        """Called before a training episode, and once per evaluation. `mode` is an EpisodeMode."""

    def on_step(self, step: int, mode: str, /) -> None:
        """Called after each training step. `step` counts from 1 over the whole run."""

    def on_metrics(self, step: int, metrics: Mapping[str, float], /) -> None:
        """Called every 100 steps with the learner's and the strategy's metrics, if there are any.

        No name is guaranteed to be in `metrics`, and the names may differ between calls.
        """

    def on_episode_end(self, episode: Episode, /) -> None:
        """Called after each training episode, except one that the end of the run interrupts."""

    def on_evaluation(self, evaluation: Evaluation, /) -> None:
        """Called after each scheduled evaluation."""

    def on_event(self, event: Event, /) -> None:
        """Called for each row of events.csv."""

    def on_training_end(self) -> None:
        """Called once, whether the run has finished, been stopped or failed."""
