"""Queue operator commands from other threads, for the training loop to run between episodes."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ier_core.errors import OPERATOR_RESET, StepFault, TriggerResult
from ier_core.system import control, emergency_stop, shutdown
from ier_core.system.console import format_command
from ier_core.system.latch import PAUSE_FILE, Latch


class Command(StrEnum):
    """An operator's command. Its value is the name of its service or parameter."""

    PAUSE = "pause"
    RESUME = "resume"
    SAVE = "save"
    EVALUATE = "evaluate"
    SET_RN = "rn"


# The commands that take no argument, and so are offered as Trigger services.
TRIGGER_COMMANDS = (Command.PAUSE, Command.RESUME, Command.SAVE, Command.EVALUATE)
_RESET = "reset"  # This command is not queued, because it aborts the episode in progress.
_POLL_PERIOD = 0.05  # Seconds.
_RUN_ENDED_RESULT = False, "the run has ended."


class _Request(NamedTuple):
    command: Command
    arguments: tuple[Any, ...]
    future: Future[TriggerResult]


class CommandQueue:
    """The operator's pending commands, and the state of a pause.

    Only the training thread calls `serve_commands`, `process_commands` and `raise_if_aborted`. Any
    thread may call the other methods. `namespace` is the run's ROS namespace, or empty if the Env
    is in this process.

    Set `obeys_emergency_stop` before `serve_commands` if the Env is a robot without an IER driver.
    """

    def __init__(self, namespace: str = "") -> None:
        self.obeys_emergency_stop = False
        self._namespace = namespace
        self._lock = threading.RLock()
        self._requests: deque[_Request] = deque()
        self._pause_latch: Latch | None = None
        self._pause_reason = ""  # Not empty from the request for a pause to that for a resume.
        self._abort_reason = ""
        self._is_paused = self._is_closed = False

    @contextmanager
    def serve_commands(self, run_directory: Path) -> Iterator[None]:
        """Restore the pause stored in `run_directory`, and serve commands until the block ends."""
        handlers: dict[str, Any] = {
            command: partial(self.submit_command, command) for command in TRIGGER_COMMANDS
        }
        handlers[control.GET_RUN_DIRECTORY] = lambda: (True, str(run_directory))
        if not self._namespace:  # Otherwise the Env's own node resets it.
            handlers[_RESET] = self._abort_episode
        with self._lock:
            self._pause_latch = latch = Latch(run_directory / PAUSE_FILE)
            if self._pause_reason or latch.is_set:
                self.request_pause(self._pause_reason or latch.reason or "before the restart.")
        if self.obeys_emergency_stop:
            handlers[_RESET] = self._reset_robot
            handlers[control.EMERGENCY_STOP] = self.trigger_emergency_stop
            handlers[emergency_stop.CLEAR] = emergency_stop.clear_stop
            if self._is_emergency_stopped():
                self.trigger_emergency_stop()
        try:
            with control.serve_commands(self._namespace, handlers, self.obeys_emergency_stop):
                yield
        finally:
            self._close()

    def submit_command(self, command: str, *arguments: Any) -> Future[TriggerResult]:
        """Queue `command`, a Command or its value. The future completes once it has run."""
        command = Command(command)
        if command == Command.PAUSE:
            return self.request_pause("by the operator.")
        with self._lock:
            if command in (Command.RESUME, Command.EVALUATE) and self._is_emergency_stopped():
                return _make_done_future(False, emergency_stop.describe_stop(_RESET))
            if command == Command.RESUME and not self._is_closed:
                if not self._pause_reason:
                    hint = f"If the rig is paused, run {format_command(_RESET)}."
                    return _make_done_future(False, f"the agent is not paused. {hint}")
                self._pause_reason = self._abort_reason = ""
                if self._pause_latch:
                    self._pause_latch.clear()
            return self._enqueue_request(command, *arguments)

    def request_pause(self, reason: str) -> Future[TriggerResult]:
        """Queue a pause. It is stored at once, so that it survives a crash before it begins."""
        with self._lock:
            if self._pause_latch and not self._is_closed:
                with suppress(OSError):  # The pause's checkpoint reports a full disk.
                    self._pause_latch.set(reason)
            if self._pause_reason:
                return _make_done_future(True, "a pause has been requested already.")
            self._pause_reason = reason
            return self._enqueue_request(Command.PAUSE, reason)

    def trigger_emergency_stop(self) -> TriggerResult:
        """Abort the episode and pause, so that a robot without an IER driver gets no action."""
        self._abort_reason = "emergency stop."
        self.request_pause(
            f"emergency stop. When it is safe, run {format_command(emergency_stop.CLEAR)}."
        )
        emergency_stop.store_stop()
        return True, "the agent sends no more actions. The robot's own driver must halt it."

    def process_commands(self, handlers: Mapping[Command, Callable[..., str]]) -> None:
        """Run the queued commands, and block for the duration of a pause.

        `handlers` maps each Command to a function that returns a message for the operator.
        """
        while self._is_paused or self._requests:
            shutdown.raise_if_shutdown()
            if not self._requests:
                shutdown.requested.wait(_POLL_PERIOD)
                continue
            command, arguments, future = self._requests.popleft()
            # An evaluation that was requested in a pause reenters this method after each fault.
            was_paused, self._is_paused = self._is_paused, False
            result = _RUN_ENDED_RESULT
            try:
                result = True, handlers[command](*arguments)
            finally:
                future.set_result(result)
            self._is_paused = command == Command.PAUSE or (was_paused and bool(self._pause_reason))

    def raise_if_aborted(self) -> None:
        """Raise StepFault, once, if the episode in progress must end now."""
        if reason := self._abort_reason:
            self._abort_reason = ""
            raise StepFault(reason)

    def _abort_episode(self) -> TriggerResult:
        self._abort_reason = OPERATOR_RESET
        return True, "the episode in progress ends at its next step."

    def _reset_robot(self) -> TriggerResult | Future[TriggerResult]:
        """End a pause, as a reset does on the gripper, or else abort the episode."""
        return self.submit_command(Command.RESUME) if self._pause_reason else self._abort_episode()

    def _is_emergency_stopped(self) -> bool:
        return self.obeys_emergency_stop and emergency_stop.get_stop_latch().is_set

    def _enqueue_request(self, command: Command, *arguments: Any) -> Future[TriggerResult]:
        if self._is_closed:
            return _make_done_future(*_RUN_ENDED_RESULT)
        self._requests.append(request := _Request(command, arguments, Future()))
        return request.future

    def _close(self) -> None:
        with self._lock:
            self._is_closed = True
            while self._requests:
                self._requests.popleft().future.set_result(_RUN_ENDED_RESULT)


def _make_done_future(success: bool, message: str) -> Future[TriggerResult]:
    future = Future[TriggerResult]()
    future.set_result((success, message))
    return future
