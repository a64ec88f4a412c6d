"""The driver's state machine. One thread runs it and owns the bus; others submit requests."""

import dataclasses
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path

from ier_core.errors import InvalidInputError, TriggerResult
from ier_core.system import emergency_stop
from ier_core.system.latch import Latch
from ier_dynamixel.bus import BusPreemptedError, ServoRegisters
from ier_dynamixel.commands import parse_command
from ier_dynamixel.fault_detection import (
    find_hardware_fault,
    find_power_fault,
    has_watchdog_expired,
)
from ier_dynamixel.faults import FaultType, ServoFault
from ier_dynamixel.ownership import NO_COMMAND_ID, CommandId, parse_lease
from ier_dynamixel.servo_group import ServoGroup, find_mismatches
from ier_dynamixel.servo_state import decode_registers
from ier_dynamixel.settings import BusSettings, Servo
from ier_dynamixel.status import DriverCounters, DriverState, DriverStatus

RECOVERY_TIMEOUT = 3.0
_STARTUP_TIMEOUT = 10.0
_BOOT_TIME = 0.5  # The delay between recovery attempts.
_CONFIRMATION_TIMEOUT = 1.0
_SHUTDOWN_TIMEOUT = 3.0
STOP_RESULTS = {  # By whether every servo confirmed the halt.
    True: (True, "stopped: every servo has disabled its torque or holds its position."),
    False: (False, "stopped, but not every servo has confirmed it. Cut the power."),
}
UNCONFIRMED_HALT_MESSAGE = "not every servo confirmed that it halted. Cut the power."
_STOPPED_MESSAGE = emergency_stop.describe_stop("reset")


class Driver:
    """Applies commands to the servos within their limits, and halts them at any fault.

    `stop_file` stores the emergency stop. The bus thread, which is the one that calls `run`, passes
    a DriverStatus to `publish_status` in each cycle. Any thread may call `get_state`,
    `submit_command`, `request_stop`, `clear_stop` and `request_recovery`.
    """

    def __init__(
        self, settings: BusSettings, stop_file: Path, publish_status: Callable[[DriverStatus], None]
    ):
        self.settings = settings
        self.counters = DriverCounters()
        self.send_heartbeat: Callable[[], None] = lambda: None  # Called by the bus thread.
        stop_file.parent.mkdir(parents=True, exist_ok=True)  # Fail now, and not in an emergency.
        self.stop_latch = Latch(stop_file)
        self._publish_status = publish_status

        # Requests from other threads.
        self._lock = threading.Lock()
        self._wakeup = threading.Event()
        self._pending_targets: ServoRegisters = {}
        self._accepted_id: CommandId | None = None  # None while there is no owner.
        self._last_command_time = 0.0
        self._is_stop_requested = False
        self._has_unsaved_stop = False
        self._recovery: Future[TriggerResult] | None = Future()  # Startup is the first recovery.

        # Written by the bus thread.
        self._group: ServoGroup | None = None
        self._is_active = False
        self._targets: ServoRegisters = {}  # Of the servos whose torque should be enabled.
        self._written_id = self._confirmed_id = NO_COMMAND_ID
        self._halt_confirmed = threading.Event()
        self._fault: ServoFault | None = None
        self._hot_servos: dict[Servo, int] = {}  # With their temperatures in °C.
        self._first_loss_time: float | None = None  # Of consecutive incomplete readings.

    def get_state(self) -> tuple[DriverState, str]:
        """Return the state, and a message with its cause for the operator."""
        fault, hot_servos = self._fault, self._hot_servos
        if self._is_stopped():
            return DriverState.STOPPED, _STOPPED_MESSAGE
        if self._recovery:
            return DriverState.RECOVERING, str(fault or "connecting to the servos.")
        if hot_servos and (not fault or fault.fault_type is FaultType.HEAT):
            cause = ", ".join(f"{servo} is at {value} °C" for servo, value in hot_servos.items())
            threshold = self.settings.resume_temperature
            return DriverState.COOLING, f"{cause}; waiting for {threshold:g} °C."
        if fault:
            return DriverState.FAULT, str(fault)
        if self._is_active:
            return DriverState.ACTIVE, "following commands."
        return DriverState.RELAXED, "waiting for a command."

    def submit_command(
        self,
        joints: Sequence[str],
        positions: Sequence[float],
        velocities: Sequence[float] = (),
        age: float = 0.0,
        command_id: CommandId = NO_COMMAND_ID,
    ) -> None:
        """Queue a command, or ignore it unless the state is relaxed or active.

        The arguments are as for `parse_command`. Raises InvalidInputError, and changes no target,
        if any part is invalid, or if another owner holds an equal or higher lease.
        """
        try:
            targets = parse_command(self.settings, joints, positions, velocities, age)
            with self._lock:
                if self._is_accepting_commands():
                    self._validate_owner(command_id.owner)
                    self._accepted_id = command_id
                    self._pending_targets |= targets
                    self._last_command_time = time.monotonic()
                    self._wakeup.set()
        except InvalidInputError:
            self.counters.rejections += 1
            raise

    def request_stop(self) -> TriggerResult:
        """Halt the servos, store the emergency stop, and wait for the servos' confirmation."""
        self._halt_confirmed.clear()
        self._has_unsaved_stop = self._is_stop_requested = True
        self._wakeup.set()
        try:
            emergency_stop.store_stop(self.stop_latch)
        except OSError as error:
            return False, f"stopping, but the stop cannot be stored for a restart: {error}"
        self._has_unsaved_stop = False
        return STOP_RESULTS[self._halt_confirmed.wait(_CONFIRMATION_TIMEOUT)]

    def clear_stop(self) -> TriggerResult:
        self._has_unsaved_stop = False
        return emergency_stop.clear_stop(self.stop_latch)

    def request_recovery(self) -> Future[TriggerResult]:
        """Start a recovery, unless one is in progress, and return the future of its result."""
        with self._lock:
            self._recovery = recovery = self._recovery or Future()
        self._wakeup.set()
        return recovery

    def run(self, done: threading.Event) -> bool:
        """Drive the servos until `done` is set, then halt them, also after an exception.

        Returns whether every servo confirmed the halt.
        """
        period, next_cycle_time = 1 / self.settings.rate, time.monotonic()
        startup_recovery = self._recovery
        try:
            while not done.is_set():
                self._wakeup.clear()
                with suppress(BusPreemptedError):
                    # Another process may have stored a stop.
                    if self._is_stop_requested or (self._is_active and self._is_stopped()):
                        self._halt_servos()
                    if self._recovery:
                        self._run_recovery(done, is_startup=self._recovery is startup_recovery)
                        next_cycle_time = time.monotonic()
                    with self._halt_on_fault():
                        self._apply_command()
                    if time.monotonic() >= next_cycle_time:
                        self._run_cycle()
                        self.counters.overruns += time.monotonic() > next_cycle_time + period
                        next_cycle_time = max(next_cycle_time + period, time.monotonic())
                    self._wakeup.wait(next_cycle_time - time.monotonic())
        finally:
            is_confirmed = self.shut_down()
        return is_confirmed

    def shut_down(self) -> bool:
        """Halt the servos and close the port. Returns whether every servo confirmed the halt."""
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT
        self._halt_confirmed.clear()
        with suppress(ServoFault):
            while not self._halt_confirmed.is_set() and time.monotonic() < deadline:
                self.send_heartbeat()
                with suppress(BusPreemptedError):
                    self._halt_servos()
                    self._enforce_targets(self._ensure_connected().bus.read(self.settings.servos))
        self._disconnect()
        return self._halt_confirmed.is_set()

    def _is_stopped(self) -> bool:
        return self._has_unsaved_stop or self.stop_latch.is_set

    def _is_accepting_commands(self) -> bool:
        return self.get_state()[0] in (DriverState.RELAXED, DriverState.ACTIVE)

    def _is_complete(self, snapshot: ServoRegisters) -> bool:
        return len(snapshot) == len(self.settings.servos)

    def _validate_owner(self, owner: str) -> None:
        current_owner = self._accepted_id.owner if self._accepted_id else owner
        if owner != current_owner and parse_lease(owner) <= parse_lease(current_owner):
            raise InvalidInputError(
                f"header.frame_id {owner!r:.100} needs a higher lease than the current owner, "
                f"{current_owner!r:.100}."
            )

    def _release_ownership(self) -> None:
        """Leave the servos without an owner, and discard any pending command."""
        with self._lock:
            self._pending_targets, self._accepted_id = {}, None
        self._written_id = self._confirmed_id = NO_COMMAND_ID

    def _apply_command(self) -> None:
        """Write the pending command, or halt the servos if the command timeout has expired."""
        with self._lock:
            targets, self._pending_targets = self._pending_targets, {}
            command_id = self._accepted_id
        if targets and command_id and self._is_accepting_commands():
            self._halt_confirmed.clear()
            if not self._is_active:
                self._targets = self._ensure_connected().enable_torque()
                self._is_active = True
            self._targets |= targets
            self._ensure_connected().bus.write(targets)
            self._written_id = command_id
        elif self._is_active:
            if time.monotonic() - self._last_command_time > self.settings.command_timeout:
                self._halt_servos()
        elif targets:  # The state changed after the command was accepted, and no halt may follow.
            self._release_ownership()

    def _run_cycle(self) -> None:
        request_time = time.monotonic()
        snapshot: ServoRegisters = {}
        with self._halt_on_fault():
            snapshot = self._ensure_connected().bus.read(self.settings.servos)
            self._check_faults(snapshot, request_time)
            self._enforce_targets(snapshot)
        self._confirm_command(snapshot)
        self._report_status(request_time, snapshot)

    def _check_faults(self, snapshot: ServoRegisters, request_time: float) -> None:
        """Halt if a servo is hot, and raise ServoFault for any new fault in `snapshot`."""
        self._hot_servos = self._find_hot_servos(snapshot)
        if self._hot_servos and self._is_active:
            self._halt_servos()
        if self._fault:
            return
        faults = [find_hardware_fault(servo, snapshot[servo]) for servo in snapshot]
        if self._is_active:
            faults += [find_power_fault(servo, snapshot[servo]) for servo in snapshot]
        if fault := next(filter(None, faults), None):
            raise fault
        now = time.monotonic()
        if self._is_complete(snapshot):
            self._first_loss_time = None
        elif now - (self._first_loss_time or now) < self.settings.response_timeout:
            self._first_loss_time = self._first_loss_time or request_time
            self.counters.retries += 1
        else:
            self._halt_servos()
            group = self._ensure_connected()
            raise group.diagnose_timeout(group.read_individually())

    def _find_hot_servos(self, snapshot: ServoRegisters) -> dict[Servo, int]:
        """Return the servos that have reached `pause_temperature` and have not yet cooled down."""
        temperatures = self._hot_servos | {
            servo: registers["temperature"] for servo, registers in snapshot.items()
        }
        return {
            servo: temperature
            for servo, temperature in temperatures.items()
            if temperature >= self.settings.pause_temperature
            or (servo in self._hot_servos and temperature > self.settings.resume_temperature)
        }

    def _enforce_targets(self, snapshot: ServoRegisters) -> None:
        """Repeat the writes that `snapshot` does not confirm, since sync writes get no reply."""
        if not self._is_active:  # A servo that is hot or has lost its torque holds no position.
            disabled_servos = (servo for servo in snapshot if not snapshot[servo]["torque"])
            for servo in [*self._hot_servos, *disabled_servos]:
                self._targets.pop(servo, None)
        servos_to_disable = [
            servo
            for servo in self.settings.servos
            if servo not in self._targets and (servo not in snapshot or snapshot[servo]["torque"])
        ]
        mismatches = find_mismatches(snapshot, self._targets)
        self._ensure_connected().disable_torque(servos_to_disable)
        self._ensure_connected().bus.write(mismatches)
        may_move = any(not has_watchdog_expired(snapshot[servo]) for servo in mismatches)
        if self._is_complete(snapshot) and not (self._is_active or servos_to_disable or may_move):
            self._halt_confirmed.set()

    def _confirm_command(self, snapshot: ServoRegisters) -> None:
        """Confirm the last written command if `snapshot` shows every servo with its target."""
        if self._is_complete(snapshot) and not find_mismatches(snapshot, self._targets):
            self._confirmed_id = self._written_id
        elif self._confirmed_id.owner != self._written_id.owner:
            self._confirmed_id = NO_COMMAND_ID  # Some goals may already be the new owner's.

    def _halt_servos(self) -> None:
        self._is_stop_requested = False
        self.counters.interruptions += self._is_active
        self._is_active, self._targets, self._first_loss_time = False, {}, None
        self._release_ownership()
        try:
            self._targets = self._group.halt_servos() if self._group else {}
        except ServoFault as fault:
            self._fault = self._fault or fault
            self._disconnect()

    @contextmanager
    def _halt_on_fault(self) -> Iterator[None]:
        """Catch the block's ServoFault, record it unless one is recorded, and halt the servos."""
        try:
            yield
        except ServoFault as fault:
            if fault.fault_type is FaultType.DISCONNECTED:
                self._disconnect()
            self._fault = self._fault or fault
            self._halt_servos()

    def _run_recovery(self, done: threading.Event, is_startup: bool) -> None:
        """Reconnect and configure the servos, and resolve the recovery's future.

        Startup reboots no servo, and so retries only while the adapter or a servo is absent.
        """
        deadline = time.monotonic() + (_STARTUP_TIMEOUT if is_startup else RECOVERY_TIMEOUT)
        result = False, _STOPPED_MESSAGE
        try:
            self._halt_servos()
            while not (self._is_stopped() or done.is_set()):
                self._wakeup.clear()
                self._report_status(time.monotonic(), {})
                self._disconnect()
                try:
                    self._ensure_connected().attempt_recovery(allow_reboot=not is_startup)
                except ServoFault as fault:
                    self._fault, result = fault, (False, str(fault))
                    if fault.fault_type is FaultType.SETUP or time.monotonic() > deadline:
                        return
                    is_absent = fault.fault_type in (FaultType.DISCONNECTED, FaultType.SILENT)
                    if is_startup and not is_absent:
                        return
                    self._report_status(time.monotonic(), {})
                    self._wakeup.wait(_BOOT_TIME)
                else:
                    self._fault, result = None, (True, "every servo answers, within its limits.")
                    return
        finally:
            with self._lock:
                recovery, self._recovery = self._recovery, None
            self._report_status(time.monotonic(), {})
            assert recovery
            recovery.set_result(result)

    def _ensure_connected(self) -> ServoGroup:
        """Return the servo group. A new connection first halts the servos.

        An XL-320 keeps its torque through a driver crash or the loss of the adapter.
        """
        if not self._group:
            self._group = ServoGroup(self.settings, lambda: self._is_stop_requested)
            self._targets = self._group.halt_servos()
        return self._group

    def _disconnect(self) -> None:
        if self._group:
            self._group.close()
        self._group = None

    def _report_status(self, request_time: float, snapshot: ServoRegisters) -> None:
        servos = self.settings.servos if self._is_complete(snapshot) else ()
        readings = tuple(decode_registers(servo, snapshot[servo]) for servo in servos)
        self.send_heartbeat()
        state, message = self.get_state()
        self._publish_status(
            DriverStatus(
                time=request_time,
                state=state,
                message=message,
                fault_type=self._fault.fault_type if self._fault else None,
                fault_joint=self._fault.joint if self._fault else "",
                counters=dataclasses.replace(self.counters),
                servos=readings,
                command_id=self._confirmed_id if state is DriverState.ACTIVE else NO_COMMAND_ID,
            )
        )
