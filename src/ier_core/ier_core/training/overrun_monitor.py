"""Report updates that take longer than the Env's step period, and so delay the next action."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ier_core.storage.log_records import EventKind


class OverrunMonitor:
    """Calls `log_event(kind, detail)` for overruns 1, 2, 4, 8 and so on, to keep the log short.

    `step_period` is in wall-clock seconds, or None if the Env waits for each action.
    """

    def __init__(self, step_period: float | None, log_event: Callable[[str, str], None]) -> None:
        self._step_period, self._log_event = step_period or math.inf, log_event
        self._overrun_count = 0

    @contextmanager
    def measure_updates(self) -> Iterator[None]:
        """Time a block that holds all updates of one step."""
        start_time = time.monotonic()
        yield
        if (duration := time.monotonic() - start_time) > self._step_period:
            self._overrun_count += 1
            if self._overrun_count.bit_count() == 1:
                self._log_event(
                    EventKind.OVERRUN,
                    f"number {self._overrun_count}: updates took {duration:.3f} s of a "
                    f"{self._step_period:g} s step. If this recurs, free a core, or start a run "
                    "with fewer updates_per_step.",
                )
