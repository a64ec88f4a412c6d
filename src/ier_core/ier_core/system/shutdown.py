"""Turn SIGINT and SIGTERM into a shutdown request, which code checks where it is safe to stop."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

SUPERVISOR_VARIABLE = "IER_SUPERVISOR"  # Holds the PID of the process that started the nodes.
FORCE_EXIT_DELAY = 5.0  # Seconds after the first signal from which SIGINT interrupts at once.
_SUPERVISOR_POLL_PERIOD = 0.2

requested = threading.Event()


def raise_if_shutdown() -> None:
    """Raise KeyboardInterrupt if a shutdown has been requested."""
    if requested.is_set():
        raise KeyboardInterrupt


@contextmanager
def exit_on_shutdown() -> Iterator[None]:
    """Exit the process at a shutdown request. For code that cannot poll and has nothing to save."""
    block_ended = threading.Event()

    def exit_when_requested() -> None:
        requested.wait()
        if not block_ended.is_set():
            os._exit(0)

    threading.Thread(target=exit_when_requested, daemon=True).start()
    try:
        yield
    finally:
        block_ended.set()


class _SignalHandler:
    def __init__(self) -> None:
        self._first_signal_time: float | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        now = time.monotonic()
        if self._first_signal_time is None:
            self._first_signal_time = now
            # The handler may have interrupted the thread that holds the event's lock.
            threading.Thread(target=requested.set).start()
        elif number == signal.SIGINT and now - self._first_signal_time > FORCE_EXIT_DELAY:
            raise KeyboardInterrupt  # The main thread is not polling.


def install_signal_handlers() -> None:
    """From now on SIGINT, SIGTERM, SIGHUP or the supervisor's exit sets `requested`."""
    handler = _SignalHandler()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, handler)
    if pid := os.environ.pop(SUPERVISOR_VARIABLE, None):
        threading.Thread(target=_monitor_supervisor, args=[int(pid)], daemon=True).start()


def has_signal_handlers() -> bool:
    """Return whether this process is one of IER's programs, and not a user's that imports IER."""
    return isinstance(signal.getsignal(signal.SIGTERM), _SignalHandler)


def _monitor_supervisor(pid: int) -> None:
    while os.getppid() == pid:
        time.sleep(_SUPERVISOR_POLL_PERIOD)
    requested.set()
