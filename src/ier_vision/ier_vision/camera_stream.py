"""Read a camera continuously in a background thread, and reconnect after every failure."""

import threading
import time
from collections.abc import Callable
from typing import Self

import cv2

from ier_core.errors import Failure
from ier_core.system.cpu_load import CpuMonitor
from ier_vision.capture import FRAME_TIMEOUT, Capture, Frame
from ier_vision.settings import CameraSettings

_RECONNECT_DELAY = 0.3  # Seconds.


class CameraStream:
    """A context manager whose thread calls `on_frame` with every frame.

    A Failure that `on_frame` raises is handled as a camera failure.
    """

    def __init__(self, settings: CameraSettings, on_frame: Callable[[Frame], None]) -> None:
        self._settings, self._on_frame = settings, on_frame
        self._stop_requested = threading.Event()
        # A daemon, because OpenCV's blocking read cannot be interrupted.
        self._thread = threading.Thread(target=self._read_until_stopped, name="camera", daemon=True)
        self._failure_message, self._cpu_monitor = "", CpuMonitor()
        self._last_frame_time = -FRAME_TIMEOUT
        self.frame_count = self.disconnect_count = 0
        self.control_mismatches: list[str] = []

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_requested.set()
        self._thread.join(FRAME_TIMEOUT)

    @property
    def error_message(self) -> str:
        """The reason that no frames arrive, or "" while they do."""
        if self._failure_message or time.monotonic() - self._last_frame_time <= FRAME_TIMEOUT:
            return self._failure_message
        starvation = self._cpu_monitor.describe_starvation()
        return f"no images from {self._settings.source}. {starvation}".rstrip()

    def _read_until_stopped(self) -> None:
        while not self._stop_requested.is_set():
            try:
                self._connect_and_read()
            except (Failure, cv2.error) as error:
                if not self._failure_message:
                    self.disconnect_count += 1
                self._failure_message = str(error)
            self._stop_requested.wait(_RECONNECT_DELAY)

    def _connect_and_read(self) -> None:
        with Capture(self._settings) as capture:
            self.control_mismatches = capture.control_mismatches
            for frame in capture.read_frames():
                if self._stop_requested.is_set():
                    return
                self._on_frame(frame)
                self._failure_message, self._last_frame_time = "", time.monotonic()
                self.frame_count += 1
                self._cpu_monitor.update()
