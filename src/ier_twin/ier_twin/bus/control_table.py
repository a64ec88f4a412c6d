"""An emulated servo's control table, with its factory values and its validation of writes."""

from collections.abc import Container, Mapping

from ier_dynamixel.control_tables import X_SERIES, XL320, ControlTable, Model, Register, Registers
from ier_twin.bus.protocol import ErrorCode, InstructionError

# Registers that other software uses, but the driver does not.
_EXTRA_REGISTERS = {
    XL320: {
        "d_gain": Register(27, 1),
        "i_gain": Register(28, 1),
        "p_gain": Register(29, 1),
        "moving": Register(49, 1),
        "punch": Register(51, 2),
    },
    X_SERIES: {
        "d_gain": Register(80, 2),
        "i_gain": Register(82, 2),
        "p_gain": Register(84, 2),
        "acceleration": Register(108, 4),
        "moving": Register(122, 1),
    },
}


def _build_range(maximum: int) -> range:
    """Return the integers from 0 to `maximum`, inclusive."""
    return range(maximum + 1)


# Each writable register's factory value and allowed values.
_COMMON_WRITABLE = {
    "id": (1, _build_range(252)),
    "return_delay": (250, _build_range(254)),
    "return_level": (2, _build_range(2)),
    "torque": (0, _build_range(1)),
}
_WRITABLE: Mapping[ControlTable, Mapping[str, tuple[int, Container[int]]]] = {
    XL320: {
        **_COMMON_WRITABLE,
        "baud": (3, _build_range(3)),
        "min_position": (0, _build_range(1023)),
        "max_position": (1023, _build_range(1023)),
        "mode": (2, (1, 2)),
        "max_temperature": (65, _build_range(150)),
        "min_voltage": (60, range(50, 251)),
        "max_voltage": (90, range(50, 251)),
        "max_effort": (1023, _build_range(1023)),
        "shutdown": (3, _build_range(7)),
        "led": (0, _build_range(7)),
        "d_gain": (0, _build_range(254)),
        "i_gain": (0, _build_range(254)),
        "p_gain": (32, _build_range(254)),
        "goal": (0, _build_range(1023)),
        "speed": (0, _build_range(1023)),
        "effort": (1023, _build_range(1023)),
        "punch": (32, _build_range(1023)),
    },
    X_SERIES: {
        **_COMMON_WRITABLE,
        "baud": (1, _build_range(6)),
        "drive_mode": (0, _build_range(13)),
        "mode": (3, (0, 1, 3, 4, 5, 16)),
        "homing_offset": (0, range(-1044479, 1044480)),
        "max_temperature": (70, _build_range(100)),
        "max_voltage": (70, range(31, 161)),
        "min_voltage": (35, range(31, 161)),
        "max_effort": (885, _build_range(885)),
        "max_position": (4095, _build_range(4095)),
        "min_position": (0, _build_range(4095)),
        "shutdown": (53, _build_range(63)),
        "led": (0, _build_range(1)),
        "d_gain": (0, _build_range(16383)),
        "i_gain": (0, _build_range(16383)),
        "p_gain": (400, _build_range(16383)),
        "watchdog": (0, _build_range(127)),
        "effort": (885, range(-885, 886)),
        "acceleration": (0, _build_range(32767)),
        "speed": (0, _build_range(32767)),
        "goal": (0, range(-1048575, 1048576)),
    },
}
_FACTORY_VALUES_12_VOLT = {"min_voltage": 60, "max_voltage": 140, "shutdown": 52}


class RegisterFile:
    """The registers of a servo of `model`.

    The firmware indexes them by name. Bus instructions go through `read_bytes` and `parse_write`.
    """

    def __init__(self, model: Model) -> None:
        self._table = model.table
        self._registers = {**model.table.registers, **_EXTRA_REGISTERS[model.table]}
        self._names_by_address = {
            register.address: name for name, register in self._registers.items()
        }
        self._writable = _WRITABLE[model.table]
        self._factory_values = {name: value for name, (value, _) in self._writable.items()}
        if model.voltage > 9:
            self._factory_values |= _FACTORY_VALUES_12_VOLT
        self._bytes = bytearray(max(register.end for register in self._registers.values()))
        self["model"], self["firmware"] = model.number, 38
        self.restore_defaults(include_eeprom=True)

    def __contains__(self, name: str) -> bool:
        return name in self._registers

    def __getitem__(self, name: str) -> int:
        register = self._registers[name]
        return register.decode(bytes(self._bytes[register.address : register.end]))

    def __setitem__(self, name: str, value: int) -> None:
        register = self._registers[name]
        self._bytes[register.address : register.end] = register.encode(value)

    def is_eeprom(self, name: str) -> bool:
        return self._table.is_eeprom(self._registers[name].address)

    def restore_defaults(self, include_eeprom: bool = False) -> None:
        """Reset the RAM as a reboot does, and with `include_eeprom` as a factory reset does."""
        for name, value in self._factory_values.items():
            if include_eeprom or not self.is_eeprom(name):
                self[name] = value
        self["effort"], self["error"] = self["max_effort"], 0

    def read_bytes(self, address: int, length: int) -> bytes:
        if address + length > len(self._bytes):
            raise InstructionError(ErrorCode.ACCESS)
        return bytes(self._bytes[address : address + length])

    def parse_write(self, address: int, data: bytes) -> Registers:
        """Return the values in a write. Raises InstructionError unless all of them are allowed."""
        if not data:
            raise InstructionError(ErrorCode.LENGTH)
        values = {}
        while data:
            name = self._names_by_address.get(address, "")
            if name not in self._writable or (self.is_eeprom(name) and self["torque"]):
                raise InstructionError(ErrorCode.ACCESS)
            register = self._registers[name]
            if len(data) < register.size:
                raise InstructionError(ErrorCode.LENGTH)
            values[name] = register.decode(data[: register.size])
            self._validate_value(name, values[name])
            address, data = register.end, data[register.size :]
        return values

    def _validate_value(self, name: str, value: int) -> None:
        has_watchdog_expired = "watchdog" in self and self["watchdog"] < 0
        is_read_only = has_watchdog_expired and name in ("goal", "speed", "effort", "acceleration")
        if is_read_only or value not in self._writable[name][1]:
            raise InstructionError(ErrorCode.RANGE)
        if name == "goal" and not self["min_position"] <= value <= self["max_position"]:
            raise InstructionError(ErrorCode.LIMIT)
        if name == "effort" and abs(value) > self["max_effort"]:
            raise InstructionError(ErrorCode.LIMIT)
