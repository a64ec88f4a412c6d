"""The twin's camera device: renders the simulation in real time, with fault injection."""

import math
import threading
import time
from collections.abc import Callable
from enum import StrEnum, auto
from itertools import cycle
from pathlib import Path
from typing import Self

import cv2
import mujoco
import numpy as np

from ier_core.errors import InvalidInputError, suggest_names
from ier_twin.camera.pipe import VideoPipe
from ier_twin.camera.sensor import Sensor
from ier_twin.camera.software_renderer import SoftwareRenderer
from ier_vision.calibration import Calibration
from ier_vision.detections import FloatArray, Image
from ier_vision.settings import CameraSettings, MarkerSettings


class CameraFault(StrEnum):
    """The values are the fault names of the `twin/inject_fault` service."""

    HIDDEN_MARKER = auto()
    GLITCH = auto()
    BLACKOUT = auto()
    FROZEN_CAMERA = auto()
    UNPLUGGED_CAMERA = auto()
    BUMPED_CAMERA = auto()


FAULTS: dict[str, str] = {
    CameraFault.HIDDEN_MARKER: "A marker is half covered; by default, all of the cube's.",
    CameraFault.GLITCH: (
        "For one frame the cube's markers jump: 6 mm aside, or the next time 40 mm down."
    ),
    CameraFault.BLACKOUT: "The image is nearly black.",
    CameraFault.FROZEN_CAMERA: "The last image repeats, with new timestamps.",
    CameraFault.UNPLUGGED_CAMERA: "The stream ends and the device is removed.",
    CameraFault.BUMPED_CAMERA: "The camera is rotated by 2 degrees.",
}
_GLITCH_OFFSETS = ((0.006, 0, 0), (0, -0.04, 0))  # Meters along the MuJoCo camera's axes.
_BUMP_ROTATION = cv2.Rodrigues(np.radians([1.2, 1.6, 0]))[0]
_BLACKOUT_LEVEL = 4


class TwinCamera:
    """A context manager whose thread writes images to a named pipe that it creates at `path`.

    That thread calls `get_qpos` for a copy of the simulation's current `qpos`. `seed` seeds the
    sensor noise.
    """

    def __init__(
        self,
        path: Path,
        model: mujoco.MjModel,
        camera: CameraSettings,
        markers: MarkerSettings,
        calibration: Calibration,
        get_qpos: Callable[[], FloatArray],
        seed: int = 0,
    ) -> None:
        self._model, self._data, self._get_qpos = model, mujoco.MjData(model), get_qpos
        self._camera_settings, self._marker_settings = camera, markers
        self._renderer = SoftwareRenderer(model, markers, calibration)
        self._sensor = Sensor(calibration.width, calibration.height, seed)
        self._pipe = VideoPipe(path)
        self._fault_end_times: dict[CameraFault, float] = {}
        self._hidden_ids: tuple[int, ...] = ()
        self._glitch_offsets = cycle(_GLITCH_OFFSETS)
        self._last_image: Image | None = None
        self._stop_requested = threading.Event()
        self._thread = threading.Thread(target=self._stream_images, name="twin camera", daemon=True)

    def __enter__(self) -> Self:
        self._pipe.create_device()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_requested.set()
        self._thread.join(2)  # A stalled reader blocks the thread's write indefinitely.

    def inject_fault(self, name: str, seconds: float = math.inf, marker: int | None = None) -> None:
        """Start the CameraFault `name`, until `seconds` have passed or `clear_faults` is called.

        `marker` is the ID for `hidden_marker`. A `glitch` always lasts one frame.
        """
        if name not in FAULTS:
            raise InvalidInputError(
                f"the camera has no fault '{name}'. {suggest_names(name, FAULTS)}"
            )
        fault, settings = CameraFault(name), self._marker_settings
        if fault is CameraFault.HIDDEN_MARKER:
            if marker is not None and marker not in settings.all_ids:
                raise InvalidInputError(
                    f"there is no marker {marker} to hide: the IDs are {list(settings.all_ids)}."
                )
            self._hidden_ids = settings.cube_ids if marker is None else (marker,)
        duration = math.inf if fault is CameraFault.GLITCH else seconds
        self._fault_end_times[fault] = time.monotonic() + duration

    def clear_faults(self) -> None:
        self._fault_end_times = {}

    def capture_image(self) -> Image:
        """Return the next grayscale image, with the active faults applied."""
        if self._last_image is not None and self._is_fault_active(CameraFault.FROZEN_CAMERA):
            return self._last_image
        has_glitch, settings = self._is_fault_active(CameraFault.GLITCH), self._camera_settings
        self._update_scene(has_glitch)
        hidden_ids = self._hidden_ids if self._is_fault_active(CameraFault.HIDDEN_MARKER) else ()
        exposure_fraction = 0 if has_glitch else min(settings.exposure * settings.fps, 1)
        image = self._renderer.render_image(self._data, exposure_fraction, hidden_ids)
        if self._is_fault_active(CameraFault.BLACKOUT):
            image[:] = _BLACKOUT_LEVEL
        self._last_image = self._sensor.degrade_image(image)
        return self._last_image

    def _is_fault_active(self, fault: CameraFault) -> bool:
        return time.monotonic() < self._fault_end_times.get(fault, -math.inf)

    def _update_scene(self, has_glitch: bool) -> None:
        model, data = self._model, self._data
        data.qpos[:] = self._get_qpos()
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        camera_axes = data.cam_xmat[self._renderer.projector.camera_id].reshape(3, 3)
        if self._is_fault_active(CameraFault.BUMPED_CAMERA):
            camera_axes[:] = camera_axes @ _BUMP_ROTATION
        if has_glitch:
            self._fault_end_times.pop(CameraFault.GLITCH, None)
            offset = camera_axes @ next(self._glitch_offsets)
            for marker_id in self._marker_settings.cube_ids:
                data.site(f"marker_{marker_id}").xpos += offset

    def _stream_images(self) -> None:
        next_frame_time = time.monotonic()
        while not self._stop_requested.wait(max(next_frame_time - time.monotonic(), 0)):
            now = time.monotonic()
            next_frame_time = max(next_frame_time + 1 / self._camera_settings.fps, now)
            if self._is_fault_active(CameraFault.UNPLUGGED_CAMERA):
                self._pipe.remove_device()
            else:
                self._pipe.create_device()
                self._pipe.write_frame(self.capture_image(), now)
        self._pipe.remove_device()
