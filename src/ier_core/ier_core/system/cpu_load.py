"""Detect CPU starvation, which otherwise looks like a device that has stopped responding."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SAMPLE_PERIOD = 1.0
_STARVED_FRACTION = 0.2  # Of wall time, spent by one thread in the run queue.


class _Sample(NamedTuple):
    time: float
    run_delays: dict[str, float]


class CpuMonitor:
    """Measures how long this process's threads have recently waited for a CPU core.

    Call `update` whenever the device responds, and `describe_starvation` when it times out.
    """

    def __init__(self) -> None:
        self._baseline = self._latest = _take_sample()

    def update(self) -> None:
        """Move the measurement window forward. Reads /proc at most once per second."""
        if time.monotonic() - self._latest.time >= _SAMPLE_PERIOD:
            self._baseline, self._latest = self._latest, _take_sample()

    def describe_starvation(self) -> str:
        """Return the cause and the remedy if a thread was starved in the window, or else ""."""
        start, end = self._baseline, _take_sample()
        delays = (delay - start.run_delays.get(id, 0) for id, delay in end.run_delays.items())
        delay, duration = max(delays, default=0.0), end.time - start.time
        if delay < _STARVED_FRACTION * max(duration, _SAMPLE_PERIOD):
            return ""
        return (
            f"CPU overrun: this process waited {delay:.1f} s of the last {duration:.1f} s "
            "for a core. Stop other programs, or free a core."
        )


def _take_sample() -> _Sample:
    """Read each thread's total run-queue delay: field 2 of schedstat, in nanoseconds."""
    run_delays = {}
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # The thread has exited.
            run_delays[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return _Sample(time.monotonic(), run_delays)
