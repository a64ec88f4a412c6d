"""Write a run's returns and metrics as TensorBoard scalars."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog

from ier_core.callbacks.base import Callback
from ier_core.config.settings import Settings
from ier_core.storage.log_records import Episode, Evaluation

_FLUSH_PERIOD = 10.0  # Seconds.


class TensorBoardCallback(Callback):
    """Writes to tensorboard/ in the run directory.

    A metric's tag is its name, with the prefix "learner/" unless it has a group of its own.
    SummaryWriter is not used, because its thread dies on a full disk and then blocks the run.
    """

    def on_training_start(self, settings: Settings, run_directory: Path, step: int) -> None:
        (log_directory := run_directory / "tensorboard").mkdir(exist_ok=True)
        self._writer = EventsWriter(str(log_directory / "events"))
        self._flush_time = time.monotonic()
        # Makes TensorBoard discard the points that a stopped run logged after its checkpoint.
        self._write_event(step + 1, session_log=SessionLog(status=SessionLog.START))

    def on_metrics(self, step: int, metrics: Mapping[str, float]) -> None:
        self._write_scalars(
            step,
            {name if "/" in name else f"learner/{name}": value for name, value in metrics.items()},
        )

    def on_episode_end(self, episode: Episode) -> None:
        if not episode.is_faulted:
            scalars = {
                "episode/return": episode.episode_return,
                "episode/record": episode.best_return,
                "episode/length": episode.length,
                "episode/repeats_left": episode.repeats_left,
            }
            self._write_scalars(episode.step, scalars)
        if time.monotonic() > self._flush_time + _FLUSH_PERIOD:
            self._writer.flush()
            self._flush_time = time.monotonic()

    def on_evaluation(self, evaluation: Evaluation) -> None:
        self._write_scalars(evaluation.step, {"eval/return": evaluation.mean_return})

    def on_training_end(self) -> None:
        self._writer.close()

    def _write_scalars(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        self._write_event(step, summary={"value": values})

    def _write_event(self, step: int, **fields: Any) -> None:
        self._writer.write_event(Event(wall_time=time.time(), step=step, **fields))
