"""Read timestamped frames from a V4L2 device, a video file or a named pipe."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from ier_core.errors import Failure
from ier_core.system.cpu_load import CpuMonitor
from ier_vision.detections import Image
from ier_vision.settings import CameraSettings

FRAME_TIMEOUT = 1.0  # Seconds without a usable frame after which the camera is disconnected.
# FFmpeg reports a corrupt frame and the end of the stream in the same way.
_MAX_CONSECUTIVE_READ_FAILURES = 100
_V4L2_EXPOSURE_MANUAL = 1
_V4L2_EXPOSURE_UNIT = 1e-4  # Seconds.


class CameraDisconnectedError(Failure):
    """The source delivers no usable frames. Reopening it may help."""


@dataclass(frozen=True)
class Frame:
    """A grayscale image (height, width), and the `time.monotonic` start of its exposure."""

    image: Image
    time: float


class Capture:
    """One connection to `settings.source`. Opening a named pipe blocks until it has a writer.

    `control_mismatches` describes every setting that a V4L2 device did not accept.
    """

    def __init__(self, settings: CameraSettings) -> None:
        self._settings, self._cpu_monitor = settings, CpuMonitor()
        source = require_source(settings.source)
        is_device, self._is_file = source.is_char_device(), source.is_file()
        if is_device:
            self._video = cv2.VideoCapture(str(source.resolve()), cv2.CAP_V4L2)
        else:  # Every additional decoding thread would add one frame of latency.
            self._video = cv2.VideoCapture(str(source), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        if not self._video.isOpened():
            raise CameraDisconnectedError(
                f"cannot open {source}: it is in use, not readable or not a video source."
            )
        self.control_mismatches = configure_capture(self._video, settings) if is_device else []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._video.release()

    def read_frames(self) -> Iterator[Frame]:
        """Yield frames in real time, until the end of a video file.

        A live source that ends, freezes or sends only stale frames raises CameraDisconnectedError.
        """
        return self._read_file_frames() if self._is_file else self._read_live_frames()

    def _read_file_frames(self) -> Iterator[Frame]:
        start_time = time.monotonic()
        for image, stamp in self._decode_images():
            time.sleep(max(start_time + stamp - time.monotonic(), 0))
            yield Frame(image, start_time + stamp - self._settings.latency)

    def _read_live_frames(self) -> Iterator[Frame]:
        """V4L2 stamps frames with the monotonic clock, so their age includes any queueing."""
        settings = self._settings
        previous_image: Image = np.empty(0, np.uint8)
        rejected_since = math.inf
        for index, (image, stamp) in enumerate(self._decode_images()):
            now = time.monotonic()
            if index == 0:  # A frozen image can only be detected by comparison with a previous one.
                previous_image = image
                continue
            if np.array_equal(image, previous_image):  # Sensor noise never repeats.
                reason = "is frozen: it repeats one image."
            elif not 0 <= now - stamp <= settings.max_age:
                reason = (
                    f"sends images {now - stamp:.2f} s old, beyond camera.max_age. "
                    f"{self._cpu_monitor.describe_starvation()}"
                )
            else:
                previous_image, rejected_since = image, math.inf
                self._cpu_monitor.update()
                yield Frame(image, stamp - settings.exposure - settings.latency)
                continue
            rejected_since = min(rejected_since, now)
            if now - rejected_since > FRAME_TIMEOUT:
                raise CameraDisconnectedError(f"{settings.source} {reason}".rstrip())
        raise CameraDisconnectedError(
            f"{settings.source} stopped sending decodable images. Check its cable."
        )

    def _decode_images(self) -> Iterator[tuple[Image, float]]:
        """Yield each image with the source's timestamp in seconds."""
        while (image := self._read_intact_image()) is not None:
            yield image, self._video.get(cv2.CAP_PROP_POS_MSEC) / 1000

    def _read_intact_image(self) -> Image | None:
        """Skip frames that do not decode. Return None if the source delivers no others."""
        deadline = math.inf
        for _ in range(_MAX_CONSECUTIVE_READ_FAILURES):
            with suppress(cv2.error):  # Raised for an empty MJPG payload.
                if (image := self._video.read()[1]) is not None:
                    return np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8)
            deadline = min(deadline, time.monotonic() + FRAME_TIMEOUT)
            if time.monotonic() > deadline:
                break
        return None


def require_source(source: str) -> Path:
    """Return `source` as a path. Raise CameraDisconnectedError if it does not exist."""
    path = Path(source).expanduser()
    if not path.exists():
        devices = ", ".join(sorted(map(str, Path("/dev").glob("video*")))) or "none"
        raise CameraDisconnectedError(
            f"no camera at {source} (available video devices: {devices}). "
            "Plug it in, or correct camera.source in the rig file."
        )
    return path


def configure_capture(video: cv2.VideoCapture, settings: CameraSettings) -> list[str]:
    """Set a device's format, exposure and focus. Return a message for each rejected control."""
    exposure = round(settings.exposure / _V4L2_EXPOSURE_UNIT)
    # The order matters: the size limits the frame rate, and an automatic mode locks its value.
    controls = [
        ("width", cv2.CAP_PROP_FRAME_WIDTH, settings.width),
        ("height", cv2.CAP_PROP_FRAME_HEIGHT, settings.height),
        ("fps", cv2.CAP_PROP_FPS, settings.fps),
        ("exposure mode", cv2.CAP_PROP_AUTO_EXPOSURE, _V4L2_EXPOSURE_MANUAL),
        ("exposure in 0.1 ms", cv2.CAP_PROP_EXPOSURE, exposure),
    ]
    if settings.focus is not None:
        controls += [
            ("autofocus", cv2.CAP_PROP_AUTOFOCUS, 0),
            ("focus", cv2.CAP_PROP_FOCUS, settings.focus),
        ]
    video.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    for _, property_id, value in controls:
        video.set(property_id, value)
    return [
        f"the camera's {name} is {video.get(property_id):g}, not {value:g}"
        for name, property_id, value in controls
        if not math.isclose(video.get(property_id), value, rel_tol=0.05)
    ]
