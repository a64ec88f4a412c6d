"""The SDK's serial port, with an exclusive lock, blocking reads and monotonic timeouts."""

import errno
import os
import select
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import serial
from dynamixel_sdk import PortHandler

from ier_dynamixel.faults import FaultType, ServoFault

_MAX_REPLY_BYTES = 4096  # Per request. Otherwise the SDK would parse continuous noise forever.
_WRITE_TIMEOUT = 0.05
_LINE_IDLE_TIME = 0.008  # After this long without a byte no servo is sending; only USB delays.
_OPEN_ERROR_MESSAGES = {
    errno.EAGAIN: "another program is using it. Stop that one first.",
    errno.EACCES: "permission denied. Join the dialout group, and log in again.",
}


class Port(PortHandler):
    """The serial adapter at `path`. Raises ServoFault if it cannot be opened or is unplugged.

    While `should_preempt` returns true, a read ends as soon as the line is idle.
    """

    def __init__(self, path: str, baud: int, should_preempt: Callable[[], bool] = lambda: False):
        super().__init__(path)
        self.should_preempt = should_preempt
        self.deadline = 0.0  # Of the pending reply, by time.monotonic.
        self.timeout_extension = 0.0  # Seconds added to the SDK's reply timeout.
        self._read_buffer = bytearray()
        self._remaining_byte_count = 0
        self._write_batch: list[int] | None = None
        require_port(path)
        try:
            self.ser = serial.Serial(path, baud, exclusive=True)
        except (OSError, termios.error) as error:
            cause = _OPEN_ERROR_MESSAGES.get(error.args[0], "it is not a working serial port.")
            raise ServoFault(FaultType.DISCONNECTED, f"cannot open {path}: {cause}") from None
        self.baudrate = baud
        self.tx_time_per_byte = 10_000 / baud  # Milliseconds.
        # Reduces the latency timer from 16 ms to 1 ms. Only USB adapters have one.
        with suppress(ValueError):
            self.ser.set_low_latency_mode(True)

    def closePort(self) -> None:
        self.ser.close()

    def clearPort(self) -> None:
        self._read_buffer.clear()
        self._remaining_byte_count = _MAX_REPLY_BYTES
        with self._translate_io_errors():
            self.ser.reset_input_buffer()

    @contextmanager
    def batch_writes(self) -> Iterator[None]:
        """Send the block's packets in one system call, so that no scheduling delay splits them."""
        batch: list[int] = []
        self._write_batch = batch
        try:
            yield
        finally:
            self._write_batch = None
        self.writePort(batch)

    def writePort(self, packet: list[int]) -> int:
        if self._write_batch is not None:
            self._write_batch += packet
            return len(packet)
        with self._translate_io_errors():
            if not select.select([], [self.ser], [], _WRITE_TIMEOUT)[1]:
                raise TimeoutError
            return os.write(self.ser.fileno(), bytes(packet))

    def readPort(self, length: int) -> bytes:
        """Block until `length` bytes arrive or the deadline passes. The SDK would busy-wait."""
        while len(self._read_buffer) < length and self._remaining_byte_count:
            with self._translate_io_errors():
                if not self._wait_until_readable():
                    break
                chunk = os.read(self.ser.fileno(), self._remaining_byte_count)
                if not chunk:
                    raise ConnectionError
            self._read_buffer += chunk
            self._remaining_byte_count -= len(chunk)
        data = bytes(self._read_buffer[: max(length, 0)])
        del self._read_buffer[: len(data)]
        return data

    def setPacketTimeout(self, packet_length: int) -> None:
        super().setPacketTimeout(packet_length)
        self.setPacketTimeoutMillis(self.packet_timeout + 1000 * self.timeout_extension)

    def setPacketTimeoutMillis(self, msec: float) -> None:
        self.deadline = time.monotonic() + msec / 1000

    def isPacketTimeout(self) -> bool:
        return not (self._remaining_byte_count and self.get_remaining_time())

    def get_remaining_time(self) -> float:
        """Return the seconds until `deadline`, or 0 if it has passed."""
        return max(self.deadline - time.monotonic(), 0)

    def _wait_until_readable(self) -> bool:
        while True:
            timeout = min(self.get_remaining_time(), _LINE_IDLE_TIME)
            if select.select([self.ser], [], [], timeout)[0]:
                return True
            if self.should_preempt() or not self.get_remaining_time():
                self.deadline = 0
                return False

    @contextmanager
    def _translate_io_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error):  # termios.error is not a subclass of OSError.
            message = f"lost the serial adapter {self.port_name}. Check its USB cable."
            raise ServoFault(FaultType.DISCONNECTED, message) from None


def require_port(path: str) -> None:
    """Raise ServoFault, listing the adapters that are present, if `path` does not exist."""
    if not Path(path).exists():
        adapters = ", ".join(sorted(map(str, Path("/dev").glob("tty[UA][SC][BM]*")))) or "none"
        raise ServoFault(
            FaultType.DISCONNECTED,
            f"no serial adapter at {path} (adapters here: {adapters}). "
            "Plug it in, or correct bus.port in the rig file.",
        )
