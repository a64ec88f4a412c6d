"""Operations on all the servos of a bus. Safety depends on the order of their reads and writes."""

from collections.abc import Callable, Container, Iterable, Mapping

from ier_dynamixel.bus import Bus, ServoRegisters
from ier_dynamixel.commands import build_target
from ier_dynamixel.control_tables import WATCHDOG_UNIT, Registers
from ier_dynamixel.fault_detection import (
    find_hardware_fault,
    find_max_torque_fault,
    find_position_fault,
    find_setup_fault,
)
from ier_dynamixel.faults import FaultType, ServoFault, cpu_monitor, explain_timeout
from ier_dynamixel.servo_state import decode_registers
from ier_dynamixel.settings import BusSettings, Servo

_MAX_WRITE_ATTEMPTS = 4
_MIN_SPEED = {"speed": 1}
_BRAKING_TIME = 0.015  # A held position lies this many seconds ahead of the measured one.
_PROBE_TIMEOUT = 0.3


class ServoGroup:
    """The servos in `settings`, on an open Bus. `should_preempt` is as for Bus."""

    def __init__(self, settings: BusSettings, should_preempt: Callable[[], bool] = lambda: False):
        self.settings = settings
        self.bus = Bus(settings.port, settings.baud, should_preempt)

    def close(self) -> None:
        self.bus.close()

    def read_individually(self, first_register: str = "torque") -> ServoRegisters:
        """Read each servo separately, with one retry, and return those that replied.

        In a sync read, a servo that does not reply also blocks the replies after it.
        """
        snapshot: ServoRegisters = {}
        for servo in self.settings.servos:
            reply = self.bus.read([servo], first_register)
            snapshot |= reply or self.bus.read([servo], first_register)
        return snapshot

    def read_all(self, first_register: str = "torque") -> ServoRegisters:
        """Return every servo's registers from `first_register` on, or raise ServoFault."""
        servos = self.settings.servos
        snapshot = self.bus.read(servos, first_register)
        if len(snapshot) < len(servos):
            snapshot |= self.read_individually(first_register)
        if len(snapshot) < len(servos):  # One stall can cost a servo both individual attempts.
            snapshot |= self.bus.read(servos, first_register)
        if len(snapshot) < len(servos):
            raise self.diagnose_timeout(snapshot)
        return snapshot

    def diagnose_timeout(self, responsive_servos: Container[Servo]) -> ServoFault:
        """Probe the servos other than `responsive_servos`, and return a fault with the cause."""
        silent_servos: list[Servo] = []
        for servo in self.settings.servos:
            # A late reply rules out a broken cable. Only one long timeout may expire, because
            # the driver sends no heartbeat meanwhile.
            extra_timeout = 0 if silent_servos else _PROBE_TIMEOUT
            if servo not in responsive_servos and not self.bus.probe_servo(servo, extra_timeout):
                silent_servos.append(servo)
        if not silent_servos:
            cause = explain_timeout("Check the servo cables.")
            return ServoFault(FaultType.SILENT, f"too many replies were late or lost. {cause}")
        if len(silent_servos) == len(self.settings.servos):
            connection = f"{self.settings.port} at {self.settings.baud} baud"
            cause = explain_timeout("Check their power and cable.")
            return ServoFault(FaultType.SILENT, f"no servo answers on {connection}. {cause}")
        message = f"no reply from {', '.join(map(str, silent_servos))}. Check the cable."
        message += f" {cpu_monitor.describe_starvation()}"
        return ServoFault(FaultType.SILENT, message.rstrip(), silent_servos[0].joint)

    def halt_servos(self) -> ServoRegisters:
        """Stop all motion, and return the targets of the servos that keep their torque.

        A servo with `hold_on_halt` holds its position if it replies and its torque is enabled.
        Every other servo's torque is disabled.
        """
        holding_servos = [servo for servo in self.settings.servos if servo.hold_on_halt]
        self.disable_torque(servo for servo in self.settings.servos if not servo.hold_on_halt)
        # Decelerate first, or a servo would overshoot the position that is read, and swing back.
        self.bus.write(dict.fromkeys(holding_servos, _MIN_SPEED))
        targets: ServoRegisters = {}
        for servo in holding_servos:  # Separately, so that one lost reply drops no other joint.
            targets |= self._hold_position(servo)
        return targets

    def disable_torque(self, servos: Iterable[Servo]) -> None:
        """Disable the torque of `servos`, without verification."""
        self.bus.write({servo: {"torque": 0} for servo in servos})

    def disable_all_torque(self) -> None:
        """Disable every servo's torque, regardless of `hold_on_halt`, and verify it."""
        self._write_and_verify({servo: {"torque": 0} for servo in self.settings.servos})

    def configure_servos(self) -> ServoRegisters:
        """Check the servos, write their limits, and return their registers. Enables no torque."""
        snapshot = self.read_all("model")
        for servo, registers in snapshot.items():
            if fault := (
                find_setup_fault(servo, registers, self.settings.pause_temperature)
                or find_max_torque_fault(self.settings, servo, registers)
                or find_hardware_fault(servo, registers)
            ):
                raise fault
        self._update_eeprom(snapshot)
        self._write_and_verify(
            {servo: {"watchdog": 0} for servo in snapshot if snapshot[servo].get("watchdog")}
        )
        snapshot = self._write_and_verify(
            {servo: self._build_ram_limits(servo) for servo in snapshot}
        )
        for servo, registers in snapshot.items():
            if fault := find_position_fault(servo, registers):
                raise fault
        return snapshot

    def enable_torque(self) -> ServoRegisters:
        """Enable every servo's torque with its present position as goal; return those targets."""
        targets = {
            servo: build_target(servo, servo.ticks_to_radians(registers["position"]))
            for servo, registers in self.configure_servos().items()
        }
        self._write_and_verify(
            {servo: {"goal": target["goal"], "torque": 1} for servo, target in targets.items()}
        )
        return targets

    def attempt_recovery(self, allow_reboot: bool) -> None:
        """Configure the servos, or raise ServoFault if one is silent or reports an error.

        With `allow_reboot`, such a servo is also rebooted, so a later attempt may succeed.
        """
        snapshot = self.read_individually()
        for servo in self.settings.servos:
            if allow_reboot and (servo not in snapshot or snapshot[servo]["error"]):
                self.bus.reboot_servo(servo)
        if len(snapshot) < len(self.settings.servos):
            raise self.diagnose_timeout(snapshot)
        for servo, registers in snapshot.items():
            if fault := find_hardware_fault(servo, registers):
                raise fault
        self.configure_servos()

    def _hold_position(self, servo: Servo) -> ServoRegisters:
        """Make `servo` hold its position and return that target, or else disable its torque."""
        registers = self.bus.read([servo]).get(servo)
        if not registers or not registers["torque"]:
            self.disable_torque([servo])
            return {}
        reading = decode_registers(servo, registers)
        position = reading.position + reading.velocity * _BRAKING_TIME
        targets = {servo: build_target(servo, position) | _MIN_SPEED}
        self.bus.write(targets)
        return targets

    def _update_eeprom(self, snapshot: ServoRegisters) -> None:
        """Write only the limits that differ, because EEPROM wears, and verify each in turn."""
        changes: dict[str, ServoRegisters] = {}
        for servo, registers in snapshot.items():
            for name, value in self.settings.get_eeprom_limits(servo).items():
                if registers[name] != value:
                    changes.setdefault(name, {})[servo] = {name: value}
        # The EEPROM is write-protected while torque is enabled.
        self._write_and_verify(
            {servo: {"torque": 0} for change in changes.values() for servo in change}
        )
        for change in changes.values():
            self._write_and_verify(change)

    def _build_ram_limits(self, servo: Servo) -> Registers:
        limits = {"effort": servo.raw_torque_limit, "speed": servo.encode_speed(servo.max_speed)}
        # The LED reveals a reboot, which turns it off. On an XL-320, the next goal write would
        # restore every other register.
        limits["led"] = servo.table.led_on
        if "watchdog" in servo.table.registers:
            limits["watchdog"] = round(self.settings.response_timeout / WATCHDOG_UNIT)
        return limits

    def _write_and_verify(self, expected: Mapping[Servo, Registers]) -> ServoRegisters:
        """Write the `expected` registers in order, and return a snapshot that confirms them.

        A servo rejects a sync write without a reply, so only a read can tell.
        """
        if not expected:
            return {}
        for _ in range(_MAX_WRITE_ATTEMPTS):
            for name in dict.fromkeys(name for values in expected.values() for name in values):
                self.bus.write(
                    {servo: {name: row[name]} for servo, row in expected.items() if name in row}
                )
            snapshot = self.read_all("model")
            expected = find_mismatches(snapshot, expected)
            if not expected:
                return snapshot
        servo, values = next(iter(expected.items()))
        rejection = ServoFault(FaultType.SETUP, f"{servo} does not accept {values}.", servo.joint)
        raise find_hardware_fault(servo, snapshot[servo]) or rejection


def find_mismatches(
    snapshot: ServoRegisters, expected: Mapping[Servo, Registers]
) -> ServoRegisters:
    """Return the entries of `expected` that `snapshot` contradicts. Absent servos are skipped."""
    return {
        servo: values
        for servo, values in expected.items()
        if servo in snapshot and not values.items() <= snapshot[servo].items()
    }
