"""An emulated USB serial adapter."""

import os
import termios
import tty
from contextlib import suppress
from pathlib import Path

from ier_dynamixel.control_tables import BAUD_RATES

_BAUD_BY_FLAG = {getattr(termios, f"B{baud}", None): baud for baud in BAUD_RATES}


class VirtualSerialPort:
    """A pseudo-terminal behind the symbolic link `link`, whose path survives a reconnection."""

    def __init__(self, link: Path) -> None:
        self._link = link
        # The host's end stays open here too, or the bus's end would hang up between two hosts.
        self._bus_fd, self._host_fd = os.openpty()
        tty.setraw(self._host_fd)
        os.set_blocking(self._bus_fd, False)
        if link.is_symlink():
            link.unlink()
        link.symlink_to(os.ttyname(self._host_fd))

    def close(self) -> None:
        self._link.unlink(missing_ok=True)
        os.close(self._bus_fd)
        os.close(self._host_fd)

    def fileno(self) -> int:
        return self._bus_fd

    @property
    def baud(self) -> int | None:
        """The baud rate that the host has set, or None if no servo supports it."""
        return _BAUD_BY_FLAG.get(termios.tcgetattr(self._host_fd)[tty.OSPEED])

    def read(self) -> bytes:
        """Return the bytes that the host has sent, without blocking."""
        with suppress(BlockingIOError):
            return os.read(self._bus_fd, 65536)
        return b""

    def write(self, data: bytes) -> None:
        """Send `data` to the host. What does not fit in the buffer is lost."""
        with suppress(BlockingIOError):
            os.write(self._bus_fd, data)
