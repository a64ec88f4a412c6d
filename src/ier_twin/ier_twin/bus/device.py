"""One servo's firmware. Where the manual specifies nothing, it takes a driver's worst case."""

import math
from typing import NamedTuple

from ier_dynamixel.control_tables import BAUD_RATES, WATCHDOG_UNIT, XL320, Registers
from ier_dynamixel.faults import FaultType
from ier_dynamixel.settings import Servo
from ier_twin.bus.control_table import RegisterFile
from ier_twin.bus.protocol import (
    ALERT_BIT,
    ErrorCode,
    Instruction,
    InstructionError,
    Packet,
    read_uint16,
)

# Estimates: ROBOTIS publishes none of these values. Times are in seconds.
_BOOT_TIME = 0.3
_EEPROM_WRITE_TIME = 0.005  # No packet is received meanwhile.
_AMBIENT_TEMPERATURE = 25.0
_STALL_TEMPERATURE_RISE = 300.0  # In the steady state.
_THERMAL_TIME_CONSTANT = 120.0
_OVERLOAD_THRESHOLD = 0.6  # As a fraction of the maximum output.
_OVERLOAD_TIME = 2.0

_CLEAR_MULTI_TURN = b"\x01DXL\x22"
_KEPT_BY_FACTORY_RESET = {b"\xff": (), b"\x01": ("id",), b"\x02": ("id", "baud")}


class MotorCommand(NamedTuple):
    """The input of a servo's position controller."""

    goal: float  # rad
    speed_limit: float  # rad/s; may be infinite.
    torque_limit: float  # Fraction of the stall torque.


class EmulatedServo:
    """A servo that starts at `angle` radians and is set to `baud`.

    `servo` gives its model, ID and mounting. The limits in `servo` are not applied here.
    """

    def __init__(self, servo: Servo, baud: int, angle: float) -> None:
        self.servo = servo
        self.memory = RegisterFile(servo.specs)
        self.memory["id"], self.memory["baud"] = servo.id, BAUD_RATES.index(baud)
        self.temperature = _AMBIENT_TEMPERATURE
        self.eeprom_writes: list[str] = []  # Register names, in order.
        self._ticks = round(servo.radians_to_ticks(angle))
        self.reboot()
        self.remaining_boot_time = 0.0

    @property
    def id(self) -> int:
        return self.memory["id"]

    @property
    def alert_bit(self) -> int:
        return ALERT_BIT if self.memory["error"] else 0

    def receive_packet(self, baud: int) -> bool:
        """Return whether a packet at `baud` is received. One for any ID resets the watchdog."""
        is_busy = self.remaining_boot_time or self._remaining_eeprom_time
        if is_busy or BAUD_RATES[self.memory["baud"]] != baud:
            return False
        self._bus_idle_time = 0.0
        return True

    def reboot(self) -> None:
        self.memory.restore_defaults()
        self._wrap_position()
        self.memory["goal"] = self.memory["position"]
        self.remaining_boot_time = _BOOT_TIME
        self._bus_idle_time = self._overload_time = self._remaining_eeprom_time = 0.0
        self._registered_write: Registers = {}

    def execute_instruction(self, packet: Packet) -> bytes:
        """Return the data for the status packet, or raise InstructionError."""
        memory, parameters = self.memory, packet.parameters
        if not packet.is_valid:
            raise InstructionError(ErrorCode.CRC)
        match packet.instruction:
            case Instruction.PING:
                return memory.read_bytes(0, 2) + bytes([memory["firmware"]])
            case Instruction.READ:
                return memory.read_bytes(read_uint16(parameters, 0), read_uint16(parameters, 2))
            case Instruction.WRITE:
                self.write_registers(self._parse_write(parameters))
            case Instruction.REG_WRITE:
                self._registered_write = self._parse_write(parameters)
            case Instruction.ACTION if self._registered_write:
                self.write_registers(self._registered_write)
                self._registered_write = {}
            case Instruction.REBOOT:
                self.reboot()
            case Instruction.FACTORY_RESET if parameters in _KEPT_BY_FACTORY_RESET:
                kept_values = {name: memory[name] for name in _KEPT_BY_FACTORY_RESET[parameters]}
                memory.restore_defaults(include_eeprom=True)
                self.write_registers(kept_values)
                self.reboot()
            case Instruction.CLEAR if parameters == _CLEAR_MULTI_TURN and not self._is_xl320:
                self._wrap_position()
            case _:
                raise InstructionError(ErrorCode.INSTRUCTION)
        return b""

    def get_motor_command(self) -> MotorCommand | None:
        """Return None if the torque is disabled, or the servo is not in position mode."""
        memory, table = self.memory, self.servo.table
        if not memory["torque"] or memory["mode"] != table.position_mode:
            return None
        return MotorCommand(
            goal=self.servo.ticks_to_radians(memory["goal"] + self._turn_offset),
            speed_limit=memory["speed"] * table.speed_unit or math.inf,
            torque_limit=abs(memory["effort"]) / table.full_effort,
        )

    def update_motion(self, angle: float, velocity: float, load: float, elapsed: float) -> None:
        """Update the motion registers, and advance the timers and temperature by `elapsed` seconds.

        `angle` is in radians, `velocity` in rad/s, and `load` a signed fraction of stall torque.
        """
        memory, servo = self.memory, self.servo
        self.remaining_boot_time = max(self.remaining_boot_time - elapsed, 0)
        self._remaining_eeprom_time = max(self._remaining_eeprom_time - elapsed, 0)
        self._ticks = round(servo.radians_to_ticks(angle))
        self._update_position_register()
        memory["velocity"] = _round_and_clip(servo.sign * velocity / servo.table.speed_unit, 1023)
        memory["load"] = round(servo.sign * load * servo.specs.stall_load)
        memory["moving"] = abs(memory["velocity"]) > 10
        equilibrium = _AMBIENT_TEMPERATURE + _STALL_TEMPERATURE_RISE * load**2
        self.temperature += (equilibrium - self.temperature) * elapsed / _THERMAL_TIME_CONSTANT
        self._update_overload_timer(load, elapsed)
        self._update_watchdog(elapsed)

    def update_health(self, temperature: float, voltage: float) -> None:
        """Update the registers from `temperature` (°C) and `voltage` (V), and check the limits."""
        memory = self.memory
        memory["temperature"] = _round_and_clip(temperature, 255)
        memory["voltage"] = round(voltage * 10)
        if memory["temperature"] > memory["max_temperature"]:
            self.set_hardware_error(FaultType.HEAT)
        if not memory["min_voltage"] <= memory["voltage"] <= memory["max_voltage"]:
            self.set_hardware_error(FaultType.VOLTAGE)

    def set_hardware_error(self, error: FaultType) -> None:
        """Set the bit of `error`, which disables the torque if the Shutdown register says so."""
        self.memory["error"] |= 1 << self.servo.table.error_bits[error]
        self._apply_shutdown()

    def write_registers(self, values: Registers) -> None:
        """Store validated `values`, with the side effects that a write has."""
        memory = self.memory
        if self._is_xl320 and "goal" in values:
            values = values | {"torque": 1}  # As on its predecessor, the AX-12.
        if "mode" in values or values.get("torque", 0) > memory["torque"]:
            self._wrap_position()
        if "mode" in values and not self._is_xl320:
            memory["speed"], memory["effort"] = 0, memory["max_effort"]
        for name, value in values.items():
            memory[name] = value
            if memory.is_eeprom(name):
                self.eeprom_writes.append(name)
                self._remaining_eeprom_time = _EEPROM_WRITE_TIME
        self._apply_shutdown()

    @property
    def _is_xl320(self) -> bool:
        return self.servo.table is XL320

    def _parse_write(self, parameters: bytes) -> Registers:
        return self.memory.parse_write(read_uint16(parameters, 0), parameters[2:])

    def _apply_shutdown(self) -> None:
        if self.memory["error"] & self.memory["shutdown"]:
            self.memory["torque"] = 0
            if self._is_xl320:
                self.memory["effort"] = 0

    def _update_overload_timer(self, load: float, elapsed: float) -> None:
        max_output = self.memory["max_effort"] / XL320.full_effort if self._is_xl320 else 1
        is_overloaded = self.memory["torque"] and abs(load) > _OVERLOAD_THRESHOLD * max_output
        self._overload_time = self._overload_time + elapsed if is_overloaded else 0
        if self._overload_time > _OVERLOAD_TIME:
            self.set_hardware_error(FaultType.OVERLOAD)

    def _update_watchdog(self, elapsed: float) -> None:
        memory = self.memory
        self._bus_idle_time += elapsed
        is_enabled = memory["torque"] and "watchdog" in memory and memory["watchdog"] > 0
        if is_enabled and self._bus_idle_time > memory["watchdog"] * WATCHDOG_UNIT:
            memory["watchdog"], memory["goal"] = -1, memory["position"]

    def _wrap_position(self) -> None:
        """Wrap an X-series position into one turn."""
        tick_count = self.servo.table.tick_count
        self._turn_offset = 0 if self._is_xl320 else self._ticks // tick_count * tick_count
        self._update_position_register()

    def _update_position_register(self) -> None:
        ticks = self._ticks - self._turn_offset
        self.memory["position"] = min(max(ticks, 0), 1023) if self._is_xl320 else ticks


def _round_and_clip(value: float, max_magnitude: int) -> int:
    return round(min(max(value, -max_magnitude), max_magnitude))
