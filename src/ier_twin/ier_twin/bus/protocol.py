"""Protocol 2.0 framing, written from the ROBOTIS e-Manual independently of the SDK."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

HEADER = b"\xff\xff\xfd\x00"
BROADCAST_ID = 254
ALERT_BIT = 0x80

_HEADER_PREFIX = HEADER[:3]
_STUFFED_PREFIX = _HEADER_PREFIX + b"\xfd"
_ID_OFFSET, _LENGTH_OFFSET, _BODY_OFFSET = 4, 5, 7
_MAX_LENGTH = 1024
_CRC_POLYNOMIAL = 0x8005


class Instruction(IntEnum):
    """The instruction byte of a Dynamixel Protocol 2.0 packet."""

    PING = 0x01
    READ = 0x02
    WRITE = 0x03
    REG_WRITE = 0x04
    ACTION = 0x05
    FACTORY_RESET = 0x06
    REBOOT = 0x08
    CLEAR = 0x10
    STATUS = 0x55
    SYNC_READ = 0x82
    SYNC_WRITE = 0x83
    BULK_READ = 0x92
    BULK_WRITE = 0x93


class ErrorCode(IntEnum):
    """The error field of a status packet, without ALERT_BIT."""

    NONE = 0
    RESULT = 1
    INSTRUCTION = 2
    CRC = 3
    RANGE = 4
    LENGTH = 5
    LIMIT = 6
    ACCESS = 7


class InstructionError(Exception):
    """A servo rejects an instruction, and replies with `code`."""

    def __init__(self, code: ErrorCode) -> None:
        self.code = code


@dataclass(frozen=True)
class Packet:
    """An instruction or status packet. `is_valid` is false if its CRC or stuffing was wrong."""

    id: int
    instruction: int
    parameters: bytes = b""
    is_valid: bool = True

    def encode(self) -> bytes:
        body = bytes([self.instruction]) + self.parameters
        body = body.replace(_HEADER_PREFIX, _STUFFED_PREFIX)
        frame = HEADER + bytes([self.id]) + (len(body) + 2).to_bytes(2, "little") + body
        return frame + compute_crc(frame).to_bytes(2, "little")


def encode_status(servo_id: int, error: int, data: bytes = b"") -> bytes:
    """Return the frame of a status packet."""
    return Packet(servo_id, Instruction.STATUS, bytes([error]) + data).encode()


def take_packets(buffer: bytearray) -> Iterator[Packet]:
    """Remove each complete frame from `buffer`, with the noise before it, and yield its packet."""
    while (start := buffer.find(HEADER)) >= 0:
        del buffer[:start]
        if len(buffer) < _BODY_OFFSET:
            return
        length = read_uint16(buffer, _LENGTH_OFFSET)
        if not 3 <= length <= _MAX_LENGTH:
            del buffer[: len(HEADER)]
            continue
        if len(buffer) < _BODY_OFFSET + length:
            return
        frame = bytes(buffer[: _BODY_OFFSET + length])
        del buffer[: len(frame)]
        body = frame[_BODY_OFFSET:-2]
        is_stuffed = body.count(_HEADER_PREFIX) == body.count(_STUFFED_PREFIX)
        is_valid = is_stuffed and compute_crc(frame[:-2]) == read_uint16(frame, len(frame) - 2)
        parameters = body.replace(_STUFFED_PREFIX, _HEADER_PREFIX)[1:]
        yield Packet(frame[_ID_OFFSET], body[0], parameters, is_valid)
    del buffer[: -len(_HEADER_PREFIX)]


def read_uint16(data: bytes | bytearray, offset: int) -> int:
    """Return the little-endian value at `offset`. Raises InstructionError if `data` is short."""
    if len(data) < offset + 2:
        raise InstructionError(ErrorCode.LENGTH)
    return int.from_bytes(data[offset : offset + 2], "little")


def _compute_crc_entry(byte: int) -> int:
    value = byte << 8
    for _ in range(8):
        value = (value << 1 ^ (_CRC_POLYNOMIAL if value & 0x8000 else 0)) & 0xFFFF
    return value


_CRC_TABLE = [_compute_crc_entry(byte) for byte in range(256)]


def compute_crc(data: bytes) -> int:
    """Return the CRC-16 of `data`."""
    value = 0
    for byte in data:
        value = (value << 8 & 0xFFFF) ^ _CRC_TABLE[value >> 8 ^ byte]
    return value
