"""Sync reads and writes of named registers over dynamixel-sdk, with workarounds for its defects."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import dynamixel_sdk as sdk

from ier_dynamixel.control_tables import XL320, ControlTable, Registers
from ier_dynamixel.faults import cpu_monitor
from ier_dynamixel.port import Port
from ier_dynamixel.settings import Servo

ServoRegisters = dict[Servo, Registers]

_STATUS_OVERHEAD = 4  # The length field also counts the instruction, the error and the CRC.
_FENCE_LENGTHS = range(4, 24)  # No other reply has one of these lengths.
_EEPROM_DELAY = 0.01  # ROBOTIS's DYNAMIXEL Workbench waits this long before a register write.
_POLL_PERIOD = 0.001


class BusPreemptedError(Exception):
    """A bus operation was aborted because `should_preempt` returned true."""


class _PacketHandler(sdk.Protocol2PacketHandler):
    def addStuffing(self, packet: list[int]) -> list[int]:
        packet[:] = super().addStuffing(packet)  # The SDK discards the byte-stuffed copy.
        return packet


class Bus:
    """A connection to the serial adapter at `port`, for use by one thread.

    While `should_preempt` returns true, reads, reboots and EEPROM writes raise BusPreemptedError.
    RAM writes are still sent.
    """

    def __init__(self, port: str, baud: int, should_preempt: Callable[[], bool] = lambda: False):
        self._port = Port(port, baud, should_preempt)
        self._packet_handler = _PacketHandler()
        self._has_pending_replies = True  # A killed process may have left requests unanswered.
        self._fence_count = 0

    def close(self) -> None:
        self._port.closePort()

    def read(self, servos: Iterable[Servo], first_register: str = "torque") -> ServoRegisters:
        """Return the registers from `first_register` on, of the servos whose reply was valid."""
        cpu_monitor.update()
        snapshot = {}
        for table, series in _group_by_table(servos).items():
            if self._has_pending_replies and not self._send_fence(series):
                continue
            start = table.registers[first_register].address
            block = {
                name: register
                for name, register in table.registers.items()
                if register.address >= start
            }
            length = max(register.end for register in block.values()) - start
            for servo, data in self._sync_read(series, start, length).items():
                snapshot[servo] = {
                    name: register.decode(data[register.address - start : register.end - start])
                    for name, register in block.items()
                }
        return snapshot

    def probe_servo(self, servo: Servo, extra_timeout: float) -> bool:
        """Return whether `servo` replies within `extra_timeout` more seconds than usual."""
        self._port.timeout_extension = extra_timeout
        try:
            return bool(self.read([servo]))
        finally:
            self._port.timeout_extension = 0.0
            self._port.deadline -= extra_timeout  # The next write waits until the deadline.

    def write(self, values: Mapping[Servo, Registers]) -> None:
        """Write `values`, without acknowledgment.

        All servos of one series must be given the same registers, at adjacent addresses.
        """
        for table, series in _group_by_table(values).items():
            rows = {servo: values[servo] for servo in series}
            if any(table.is_eeprom(table.registers[name].address) for name in rows[series[0]]):
                self._wait_for_eeprom()
                self._sync_write(table, rows)
                self._wait_for_eeprom()
            elif table is XL320 and any(
                "goal" in row or row.get("torque") for row in rows.values()
            ):
                self._write_with_torque_limit(rows)
            else:
                self._sync_write(table, rows)

    def reboot_servo(self, servo: Servo) -> None:
        self._raise_if_preempted()
        self._acquire_line()
        self._has_pending_replies = True
        self._packet_handler.reboot(self._port, servo.id)

    def scan_ids(self) -> dict[int, int]:
        """Return the model number of each servo that replies to a broadcast ping, by ID."""
        self._acquire_line()
        replies, _ = self._packet_handler.broadcastPing(self._port)
        return {servo_id: model for servo_id, (model, _firmware) in replies.items()}

    def _write_with_torque_limit(self, rows: Mapping[Servo, Registers]) -> None:
        """Write XL-320 registers that enable torque, between two writes of Torque Limit.

        A reboot that no read has yet revealed resets Torque Limit to Max Torque, and the register
        is not adjacent to the goal. The second write covers a boot that ends during the first.
        """
        limits = {servo: {"effort": servo.raw_torque_limit} for servo in rows}
        with self._port.batch_writes():
            for values in (limits, rows, limits):
                self._sync_write(XL320, values)

    def _sync_write(self, table: ControlTable, rows: Mapping[Servo, Registers]) -> None:
        names = sorted(next(iter(rows.values())), key=lambda name: table.registers[name].address)
        start, end = table.registers[names[0]].address, table.registers[names[-1]].end
        data = b"".join(
            bytes([servo.id]) + b"".join(table.registers[name].encode(row[name]) for name in names)
            for servo, row in rows.items()
        )
        assert len(data) == len(rows) * (1 + end - start), f"{names} are not adjacent"
        self._acquire_line()
        self._packet_handler.syncWriteTxOnly(self._port, start, end - start, list(data), len(data))

    def _wait_for_eeprom(self) -> None:
        """Wait, preemptibly, because a servo may ignore packets while it programs its EEPROM."""
        deadline = time.monotonic() + _EEPROM_DELAY
        while time.monotonic() < deadline:
            self._raise_if_preempted()
            time.sleep(_POLL_PERIOD)

    def _send_fence(self, series: Sequence[Servo]) -> bool:
        """Discard late replies to earlier requests, and return whether none can be left.

        Replies have no sequence number, so this requests a length that no earlier reply can have.
        """
        self._fence_count += 1
        length = _FENCE_LENGTHS[self._fence_count % len(_FENCE_LENGTHS)]
        return bool(self._sync_read([series[self._fence_count % len(series)]], 0, length))

    def _sync_read(self, series: Sequence[Servo], start: int, length: int) -> dict[Servo, bytes]:
        """Return `length` bytes from the address `start`, for each servo with a valid reply.

        The SDK's GroupSyncRead would return a short reply's CRC as data, and 0 for a lost reply.
        """
        self._raise_if_preempted()
        self._acquire_line()
        self._has_pending_replies = True
        pending = {servo.id: servo for servo in series}
        self._packet_handler.syncReadTx(
            self._port, start, length, list(pending), len(pending), False
        )
        replies: dict[Servo, bytes] = {}
        while pending:
            packet, result = self._packet_handler.rxPacket(self._port, False)
            if result != sdk.COMM_SUCCESS:
                if self._port.isPacketTimeout():
                    self._raise_if_preempted()
                    return replies
            elif packet[sdk.PKT_ID] in pending and (data := _extract_data(packet, length)):
                replies[pending.pop(packet[sdk.PKT_ID])] = data
        self._has_pending_replies, self._port.deadline = False, 0
        return replies

    def _raise_if_preempted(self) -> None:
        if self._port.should_preempt():
            raise BusPreemptedError

    def _acquire_line(self) -> None:
        """Clear the SDK's busy flag and wait out a pending reply. An exception can leave both."""
        self._port.is_using = False
        if remaining_time := self._port.get_remaining_time():
            time.sleep(remaining_time)


def _extract_data(packet: list[int], length: int) -> bytes | None:
    """Return the data of a status packet, or None if it has an error or not `length` bytes."""
    length_field = sdk.DXL_MAKEWORD(packet[sdk.PKT_LENGTH_L], packet[sdk.PKT_LENGTH_H])
    # The alert bit leaves the data valid, and the data includes the error register that caused it.
    if length_field != length + _STATUS_OVERHEAD or packet[sdk.PKT_ERROR] & ~sdk.ERRBIT_ALERT:
        return None
    return bytes(packet[sdk.PKT_ERROR + 1 :][:length])


def _group_by_table(servos: Iterable[Servo]) -> dict[ControlTable, list[Servo]]:
    groups: dict[ControlTable, list[Servo]] = {}
    for servo in servos:
        groups.setdefault(servo.table, []).append(servo)
    return groups
