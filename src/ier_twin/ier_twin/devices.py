"""The twin as a serial port and a camera, which share one real-time simulation."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ier_core.errors import InvalidInputError, suggest_names
from ier_gripper.rig import RigFile
from ier_twin.bus import faults as bus_faults
from ier_twin.bus.emulator import Emulator
from ier_twin.camera import source
from ier_twin.simulation import Simulation
from ier_vision.detections import FloatArray

FAULTS = (*bus_faults.FAULTS, *source.FAULTS, "missing_cube")  # docs/twin.md describes each.
_CAMERA_FAULT_SECONDS = 3.0
_MISSING_CUBE_POINT = (1000.0, 0.0)  # In mm, outside the tray.


class EmulatedHardware:
    """The devices of `rig`, which appear at the paths `port` and `camera`."""

    def __init__(self, rig: RigFile, port: Path, camera: Path) -> None:
        self.simulation = Simulation(rig)
        self.bus = Emulator(rig.bus, self.simulation, port)
        self.camera = source.TwinCamera(
            camera, self.simulation.model, rig.camera, rig.markers, rig.calibration, self._get_qpos
        )
        self._is_cube_missing = False

    @contextmanager
    def open_devices(self) -> Iterator[None]:
        """Run the camera during the block, and remove both devices after it."""
        with closing(self.bus), self.camera:
            yield

    def serve_bus(self, seconds: float) -> None:
        """Answer packets on the serial port for `seconds`."""
        self.bus.serve_requests(seconds)
        with self.bus.lock:
            if self._is_cube_missing:
                self.simulation.place_cube(*_MISSING_CUBE_POINT)

    def inject_fault(
        self, kind: str, joint: str = "", marker: int = -1, seconds: float = 0.0
    ) -> None:
        """Start one of FAULTS. InjectFault.srv describes the parameters.

        With `seconds` 0 it lasts for its default duration, and if negative until `clear_faults`.
        """
        seconds = math.inf if seconds < 0 else seconds
        if kind not in FAULTS:
            raise InvalidInputError(f"unknown fault '{kind}'. {suggest_names(kind, FAULTS)}")
        if kind in bus_faults.FAULTS:
            self.bus.inject_fault(kind, joint, seconds)
        elif kind in source.FAULTS:
            default_seconds = math.inf if kind == "bumped_camera" else _CAMERA_FAULT_SECONDS
            self.camera.inject_fault(
                kind, seconds or default_seconds, marker if marker >= 0 else None
            )
        else:
            self._is_cube_missing = True

    def clear_faults(self) -> None:
        """End every fault, and drop a missing cube into the tray, as an operator would."""
        self.bus.clear_faults()
        self.camera.clear_faults()
        with self.bus.lock:
            if self._is_cube_missing:
                rig = self.simulation.rig
                self.simulation.place_cube(0, rig.geometry.lift_depth - rig.markers.cube_size * 0.6)
            self._is_cube_missing = False

    def _get_qpos(self) -> FloatArray:
        with self.bus.lock:
            self.bus.advance_simulation()
            return self.simulation.data.qpos.copy()
