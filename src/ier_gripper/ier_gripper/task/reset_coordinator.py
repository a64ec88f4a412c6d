"""Serve reset requests: grant leases, retry, recover from faults, and pause for an operator."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from ier_core.errors import OPERATOR_RESET, StepFault, TriggerResult
from ier_core.storage.log_records import EventKind
from ier_core.system import emergency_stop
from ier_core.system.console import format_command
from ier_core.system.latch import Latch
from ier_dynamixel.ownership import format_owner
from ier_gripper.rig import RigSettings
from ier_gripper.task.faults import (
    CameraMovedFault,
    EmergencyStopFault,
    GraspFailedFault,
    InterruptionFault,
)
from ier_gripper.task.grasp_observer import GraspObserver
from ier_gripper.task.interfaces import Event, RecoverableRig
from ier_gripper.task.reset import reset_grasp

TASK_REQUEST_TIMEOUT = 3.0  # Seconds after its last renewal at which a task's request expires.
_POLL_SECONDS = 0.05
_FAULT_WINDOW_SECONDS = 3600.0


class ResetState(Enum):
    """RigStatus.msg describes each state."""

    READY = auto()
    RESETTING = auto()
    RECOVERING = auto()
    WAITING = auto()
    PAUSED = auto()


class ResetStatus(NamedTuple):
    """What the coordinator is doing, and who may command the servos."""

    state: ResetState
    message: str = ""
    needs_operator: bool = False
    reset_id: int = 0  # Rises when a reset begins, and is that reset's lease.
    command_owner: str = ""  # "NAME/LEASE"; empty until the first reset.


class TaskReset(NamedTuple):
    """A completed reset, with the events since the previous one that the task requested."""

    reset_id: int
    events: list[Event]


def format_task_owner(reset_id: int) -> str:
    """Return the command owner of the episode that follows the reset `reset_id`."""
    return format_owner("reward", reset_id + 1)


class ResetCoordinator:
    """One thread calls `process_requests` in a loop. The other methods are thread-safe.

    `pause_latch` stores a pause. The driver also sets it, at an emergency stop.
    """

    def __init__(
        self,
        rig: RecoverableRig,
        settings: RigSettings,
        publish_status: Callable[[ResetStatus], None],
        pause_latch: Latch,
    ) -> None:
        self._rig, self._settings = rig, settings
        self._publish_status, self._pause_latch = publish_status, pause_latch
        self._observer = GraspObserver(rig, settings)  # Keeps the camera's reference pose.
        self._lock = threading.RLock()
        self._operator_requests: list[Future[TriggerResult]] = []
        self._task_request: Future[TaskReset | None] | None = None
        self._task_deadline = 0.0
        self._events: list[Event] = []
        self._active_fault = ""  # The message of the fault that is being recovered from.
        self._fault_times: deque[float] = deque()
        self.status = ResetStatus(ResetState.READY)
        if pause_latch.is_set:
            message = _describe_pause(pause_latch.reason)
            self._set_state(ResetState.PAUSED, message, needs_operator=True)
        else:
            publish_status(self.status)

    def request_task_reset(self, fault: str = "") -> Future[TaskReset | None]:
        """Start a reset or join one. `fault` is what aborted the last episode, if anything.

        The future completes once the cube is held, or with None when a newer request replaces it.
        Unless `renew_task_request` is called, the request expires after TASK_REQUEST_TIMEOUT.
        """
        with self._lock:
            if self._task_request:
                self._task_request.set_result(None)
            self._task_request = request = Future[TaskReset | None]()
            self._task_deadline = self._rig.now() + TASK_REQUEST_TIMEOUT
            self._record_fault(fault)
        return request

    def renew_task_request(self) -> None:
        """Extend the task's request, if one is pending, and confirm it by publishing the status."""
        with self._lock:
            if self._is_task_waiting():
                self._task_deadline = self._rig.now() + TASK_REQUEST_TIMEOUT
                self._publish_status(self.status)

    def request_operator_reset(self) -> Future[TriggerResult]:
        """Start a reset or join one. This alone ends a pause."""
        with self._lock:
            self._operator_requests.append(request := Future[TriggerResult]())
            self._events.append((EventKind.RESET, OPERATOR_RESET))
        return request

    def count_recent_faults(self) -> int:
        """Return the number of faults in the last hour."""
        with self._lock:
            window_start = self._rig.now() - _FAULT_WINDOW_SECONDS
            while self._fault_times and self._fault_times[0] < window_start:
                self._fault_times.popleft()
            return len(self._fault_times)

    def process_requests(self) -> None:
        """Block for as long as a pause is stored, then do a reset if one is requested."""
        if self._pause_latch.is_set:
            self._wait_for_operator(self._pause_latch.reason)
        if not self._has_request():
            self._rig.wait_idle(_POLL_SECONDS)
            return
        failure_count = 0
        while self._has_request():
            if self.count_recent_faults() > (limit := self._settings.recovery.max_faults_per_hour):
                reason = f"over {limit} faults in an hour, the last: {self._active_fault}"
                self._pause_rig(f"{reason} Find what keeps failing.")
            try:
                self._attempt_reset()
            except EmergencyStopFault:
                self._pause_rig(emergency_stop.PAUSE_REASON)
            except InterruptionFault as interruption:
                self._set_state(ResetState.WAITING, str(interruption))
                self._rig.wait_idle(_POLL_SECONDS)
            except StepFault as fault:
                failure_count = self._recover_from_fault(fault, failure_count)
            else:
                self._complete_requests()
                return
        self._set_state(ResetState.READY)

    def _attempt_reset(self) -> None:
        self._rig.start_monitoring()
        if self._pause_latch.is_set:  # A stop was engaged and cleared since the last attempt.
            raise EmergencyStopFault
        state = ResetState.RECOVERING if self._active_fault else ResetState.RESETTING
        self._set_state(state, self._active_fault)
        self._rig.set_command_owner(self.status.command_owner)
        self._observer.wait_for_base_markers()
        events = reset_grasp(self._rig, self._settings)
        self._events += events

    def _recover_from_fault(self, fault: StepFault, failure_count: int) -> int:
        """Return the new number of consecutive failures."""
        message = str(fault)
        if message != self._active_fault:
            self._events.append((EventKind.FAULT, message))
        self._record_fault(message)
        if (
            isinstance(fault, CameraMovedFault | GraspFailedFault)
            or failure_count >= self._settings.recovery.max_attempts
        ):
            self._pause_rig(message)
            if isinstance(fault, CameraMovedFault):
                self._observer.accept_camera_pose()
            failure_count = 0
        self._set_state(ResetState.RECOVERING, message)
        self._rig.wait_idle(2**failure_count // 2)  # A backoff of 0, 1, 2, 4 ... seconds.
        self._rig.recover_servos()
        return failure_count + 1

    def _pause_rig(self, reason: str) -> None:
        with suppress(OSError):  # With a full disk, the pause still lasts as long as this process.
            self._pause_latch.set(reason)
        self._answer_operators(False, self._get_stop_message() or _describe_pause(reason))
        self._wait_for_operator(reason)

    def _wait_for_operator(self, reason: str) -> None:
        """Nothing is commanded meanwhile, so the driver disables the fingers' torque."""
        while True:
            # Read before the stop, so that a request made under the stop cannot end the pause.
            has_request = bool(self._operator_requests)
            if stop_message := self._get_stop_message():
                self._set_state(ResetState.WAITING, stop_message, needs_operator=True)
                self._answer_operators(False, stop_message)
            elif has_request:
                break
            else:
                self._set_state(ResetState.PAUSED, _describe_pause(reason), needs_operator=True)
            self._rig.wait_idle(_POLL_SECONDS)
        self._pause_latch.clear()
        self._set_state(ResetState.RESETTING)
        self._fault_times.clear()
        self._events.append((EventKind.RESUMED, "by the operator."))

    def _get_stop_message(self) -> str:
        """Return the driver's message if the emergency stop is engaged. Commands nothing."""
        try:
            self._rig.start_monitoring()
        except StepFault as fault:
            return str(fault) if isinstance(fault, EmergencyStopFault) else ""
        return ""

    def _complete_requests(self) -> None:
        with self._lock:
            if self._active_fault:
                self._events.append((EventKind.RECOVERED, f"from: {self._active_fault}"))
            self._active_fault = ""
            if self._task_request and self._is_task_waiting():
                reset_id = self.status.reset_id
                self._set_state(ResetState.READY, owner=format_task_owner(reset_id))
                self._task_request.set_result(TaskReset(reset_id, self._events))
                self._task_request, self._events = None, []
            else:  # The events are kept for the task's next request.
                self._set_state(ResetState.READY)
            self._answer_operators(True, "the cube is held.")

    def _record_fault(self, message: str) -> None:
        """All faults up to the next successful reset count as one."""
        with self._lock:
            if message and not self._active_fault:
                self._fault_times.append(self._rig.now())
            self._active_fault = message or self._active_fault

    def _is_task_waiting(self) -> bool:
        return self._task_request is not None and self._rig.now() < self._task_deadline

    def _has_request(self) -> bool:
        with self._lock:
            return self._is_task_waiting() or bool(self._operator_requests)

    def _answer_operators(self, success: bool, message: str) -> None:
        with self._lock:
            while self._operator_requests:
                self._operator_requests.pop().set_result((success, message))

    def _set_state(
        self, state: ResetState, message: str = "", *, needs_operator: bool = False, owner: str = ""
    ) -> None:
        """Publish a changed status. Leaving READY begins a reset, and revokes the task's lease."""
        with self._lock:
            previous = self.status
            reset_id, owner = previous.reset_id, owner or previous.command_owner
            if previous.state is ResetState.READY and state is not ResetState.READY:
                # This clock is system-wide and never stepped, so leases rise across restarts.
                reset_id = time.monotonic_ns()
                owner = format_owner("reset_manager", reset_id)
            self.status = ResetStatus(state, message, needs_operator, reset_id, owner)
            if self.status != previous:
                self._publish_status(self.status)


def _describe_pause(reason: str) -> str:
    return f"{reason} Then run {format_command('reset')} to go on."
