"""The shared bus: which servos execute a packet, and which reply, in what order."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ier_dynamixel.control_tables import XL320
from ier_twin.bus.device import EmulatedServo
from ier_twin.bus.faults import FaultInjector
from ier_twin.bus.protocol import (
    BROADCAST_ID,
    ErrorCode,
    Instruction,
    InstructionError,
    Packet,
    encode_status,
    read_uint16,
)

_RETURN_DELAY_UNIT = 2e-6  # Seconds.
# The Status Return Level from which an instruction gets a reply; 2 for all others.
_MIN_RETURN_LEVELS: dict[int, int] = {Instruction.PING: 0, Instruction.READ: 1}
_BULK_INSTRUCTIONS = (Instruction.BULK_READ, Instruction.BULK_WRITE)
_GROUP_READS = (Instruction.SYNC_READ, Instruction.BULK_READ)


def dispatch_packet(
    packet: Packet, baud: int, devices: Sequence[EmulatedServo], faults: FaultInjector
) -> tuple[bytes, float]:
    """Execute `packet`, and return the servos' replies and their duration in seconds."""
    receivers = [
        device
        for device in devices
        if not faults.is_fault_active("silent", device.servo.joint) and device.receive_packet(baud)
    ]
    if packet.instruction in _BULK_INSTRUCTIONS:  # According to the SDK, an XL-320 has none.
        receivers = [device for device in receivers if device.servo.table is not XL320]
    is_group_read = packet.instruction in _GROUP_READS
    allows_reply = (
        packet.id != BROADCAST_ID or is_group_read or packet.instruction == Instruction.PING
    )
    output, return_delay = b"", 0.0
    for request in _split_into_requests(packet, receivers):
        addressees = [device for device in receivers if device.id == request.id]
        replies = [
            reply
            for device in addressees
            if (reply := _execute_request(device, request, allows_reply, faults))
        ]
        if replies:  # The replies of servos that share an ID collide.
            output += replies[0] if len(replies) == 1 else _corrupt_reply(replies[0])
            return_delay += addressees[0].memory["return_delay"] * _RETURN_DELAY_UNIT
        elif is_group_read:  # Each servo waits for the reply of the one before it.
            break
    return output, return_delay + compute_transmission_time(len(output), baud)


def compute_transmission_time(byte_count: int, baud: int) -> float:
    """Return the seconds that `byte_count` bytes take, with their start and stop bits."""
    return 10 * byte_count / baud


def _split_into_requests(packet: Packet, receivers: Sequence[EmulatedServo]) -> list[Packet]:
    """Return one packet for each addressed ID. A malformed broadcast addresses none."""
    if packet.instruction == Instruction.STATUS:
        return []
    if packet.id != BROADCAST_ID:
        return [packet]
    with suppress(InstructionError):
        if packet.is_valid:
            requests = list(_unpack_broadcast(packet, sorted({device.id for device in receivers})))
            if len({request.id for request in requests}) == len(requests):
                return requests
    return []


def _unpack_broadcast(packet: Packet, all_ids: Sequence[int]) -> Iterator[Packet]:
    data = packet.parameters
    match packet.instruction:
        case Instruction.SYNC_READ:
            yield from (Packet(servo_id, Instruction.READ, data[:4]) for servo_id in data[4:])
        case Instruction.SYNC_WRITE:
            address, length, data = data[:2], read_uint16(data, 2), data[4:]
            while data:
                entry, data = _split_bytes(data, 1 + length)
                yield Packet(entry[0], Instruction.WRITE, address + entry[1:])
        case Instruction.BULK_READ:
            while data:
                entry, data = _split_bytes(data, 5)
                yield Packet(entry[0], Instruction.READ, entry[1:])
        case Instruction.BULK_WRITE:
            while data:
                entry, data = _split_bytes(data, 5 + read_uint16(data, 3))
                yield Packet(entry[0], Instruction.WRITE, entry[1:3] + entry[5:])
        case _:
            yield from (Packet(servo_id, packet.instruction, data) for servo_id in all_ids)


def _split_bytes(data: bytes, length: int) -> tuple[bytes, bytes]:
    if len(data) < length:
        raise InstructionError(ErrorCode.LENGTH)
    return data[:length], data[length:]


def _execute_request(
    device: EmulatedServo, request: Packet, allows_reply: bool, faults: FaultInjector
) -> bytes:
    """Execute `request`, and return the reply as it reaches the adapter, or no bytes."""
    min_return_level = _MIN_RETURN_LEVELS.get(request.instruction, 2)
    should_reply = allows_reply and device.memory["return_level"] >= min_return_level
    try:
        error_code, data = ErrorCode.NONE, device.execute_instruction(request)
    except InstructionError as error:
        error_code, data = error.code, b""
    joint = device.servo.joint
    if not should_reply or faults.is_fault_active("lost_reply", joint):
        return b""
    if faults.is_fault_active("empty_reply", joint):
        data = b""
    reply = encode_status(request.id, error_code | device.alert_bit, data)
    return _corrupt_reply(reply) if faults.is_fault_active("corrupt_reply", joint) else reply


def _corrupt_reply(reply: bytes) -> bytes:
    """Flip one bit of the last byte before the CRC."""
    return reply[:-3] + bytes([reply[-3] ^ 0x10]) + reply[-2:]
