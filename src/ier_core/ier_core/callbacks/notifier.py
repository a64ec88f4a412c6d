"""Run the `notify` command when a run pauses or ends."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ier_core.callbacks.base import Callback
from ier_core.config.settings import Settings
from ier_core.storage.log_records import Event, EventKind
from ier_core.system.notify_command import run_notify_command

_NOTIFIED_KINDS = (EventKind.PAUSED, EventKind.FAILED, EventKind.STOPPED, EventKind.FINISHED)


class NotifyCallback(Callback):
    """Runs the command in a thread of its own, so that a slow command delays no step."""

    def on_training_start(self, settings: Settings, run_directory: Path, step: int) -> None:
        self._command, self._run_directory = settings.notify, run_directory
        self._executor = ThreadPoolExecutor(1, "notify")

    def on_event(self, event: Event) -> None:
        if self._command and event.kind in _NOTIFIED_KINDS:
            arguments = self._command, event.kind, event.detail, str(self._run_directory)
            self._executor.submit(run_notify_command, *arguments)

    def on_training_end(self) -> None:
        self._executor.shutdown()
