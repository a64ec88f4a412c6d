"""A named pipe that emulates a video device.

It carries raw grayscale frames in an IVF container, which OpenCV can read. As with V4L2, frames are
stamped with the monotonic clock, and are queued for a slow reader.
"""

import errno
import fcntl
import os
import struct
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from ier_vision.detections import Image

_TICKS_PER_SECOND = 100  # With a finer time base, FFmpeg probes the frame rate for a second.
_PIPE_CAPACITY = 2**20  # Bytes.


class VideoPipe:
    """The writing end of the pipe at `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stream: BinaryIO | None = None

    def create_device(self) -> None:
        """Create the named pipe, unless it exists."""
        if not self._path.is_fifo():
            os.mkfifo(self._path)

    def remove_device(self) -> None:
        """Remove the path and end the reader's stream, as unplugging a camera does."""
        if self._path.is_fifo():
            hidden_path = self._path.rename(self._path.with_name(f".{self._path.name}.unplugged"))
            self._stream = self._stream or _open_writer(hidden_path)  # Unblocks a reader's open().
            hidden_path.unlink()
        self._close_stream()

    def write_frame(self, image: Image, timestamp: float) -> None:
        """Write a grayscale image with its `time.monotonic` timestamp, if there is a reader."""
        chunks = [_pack_frame(image, timestamp)]
        if self._stream is None:
            self._stream = _open_writer(self._path)
            # OpenCV reports times relative to the first frame, so prepend one with timestamp 0.
            chunks = [_pack_header(image), _pack_frame(image, 0), *chunks]
        try:
            if self._stream:
                self._stream.writelines(chunks)
                self._stream.flush()
        except BrokenPipeError:
            self._close_stream()

    def _close_stream(self) -> None:
        if self._stream:
            with suppress(BrokenPipeError):
                self._stream.close()
        self._stream = None


def _open_writer(path: Path) -> BinaryIO | None:
    """Return None if the pipe has no reader."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:
            return None
        raise
    os.set_blocking(descriptor, True)
    with suppress(PermissionError):  # Over the user's quota, the pipe keeps its default capacity.
        fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _PIPE_CAPACITY)
    return os.fdopen(descriptor, "wb")


def _pack_header(image: Image) -> bytes:
    height, width = image.shape
    fields = b"DKIF", 0, 32, b"Y800", width, height, _TICKS_PER_SECOND, 1
    return struct.pack("<4sHH4sHHII8x", *fields)


def _pack_frame(image: Image, timestamp: float) -> bytes:
    return struct.pack("<IQ", image.size, int(timestamp * _TICKS_PER_SECOND)) + image.tobytes()
