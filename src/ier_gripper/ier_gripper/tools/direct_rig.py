"""The task's Rig interface directly on the servos and the camera, without ROS."""

import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from ier_core.errors import Failure
from ier_core.system.emergency_stop import get_stop_latch
from ier_dynamixel.driver import UNCONFIRMED_HALT_MESSAGE, Driver
from ier_dynamixel.status import BLOCKED_STATES, DriverStatus
from ier_dynamixel.watchdog import supervise_driver
from ier_gripper.joints import JOINTS
from ier_gripper.rig import RigFile
from ier_gripper.task.interfaces import SensorSnapshot
from ier_vision.camera_stream import CameraStream
from ier_vision.capture import Frame
from ier_vision.detector import Detector
from ier_vision.pose_estimation import PoseEstimator

_TIMEOUT = 5.0
_POLL_PERIOD = 0.02


class DirectRig:
    """A Rig that raises Failure for every fault. `open_direct_rig` starts its devices.

    The last command is repeated only while a caller is inside one of its methods.
    """

    def __init__(self, rig: RigFile) -> None:
        self._statuses: deque[DriverStatus] = deque(maxlen=100)
        self._frames: deque[Frame] = deque(maxlen=10)
        self.driver = Driver(rig.bus, get_stop_latch().path, self._statuses.append)
        self.camera_stream = CameraStream(rig.camera, self._frames.append)
        self._detector = Detector(rig.markers)
        self._pose_estimator = PoseEstimator(rig.markers, rig.calibration)
        self._command: tuple[Sequence[float], Sequence[float]] | None = None

    def now(self) -> float:
        return time.monotonic()

    def move_joints(self, angles: Sequence[float], velocities: Sequence[float] = ()) -> None:
        """Set every joint's target in radians, and optionally its velocity in rad/s."""
        self._command = angles, velocities
        self._send_command()

    def wait(self, seconds: float) -> None:
        end_time = self.now() + seconds
        self._wait_until(lambda: self.now() >= end_time, seconds + _TIMEOUT)

    def read_sensors(self, after: float) -> SensorSnapshot:
        # The deques are copied, because other threads append to them.
        def get_new_frames() -> list[Frame]:
            return [frame for frame in list(self._frames) if frame.time > after]

        def get_complete_statuses() -> list[DriverStatus]:
            return [status for status in list(self._statuses) if status.servos]

        self._wait_until(
            lambda: (
                get_new_frames() and any(status.time > after for status in get_complete_statuses())
            )
        )
        frame = get_new_frames()[0]
        nearest = min(get_complete_statuses(), key=lambda status: abs(status.time - frame.time))
        detections = self._pose_estimator.estimate_positions(*self._detector.detect(frame.image))
        return SensorSnapshot.from_servos(frame.time, nearest.servos, detections)

    def _wait_until(self, condition: Callable[[], object], timeout: float = _TIMEOUT) -> None:
        deadline = self.now() + timeout
        self._send_command()
        while not condition():
            if self.now() > deadline:
                raise Failure(self.camera_stream.error_message or self.driver.get_state()[1])
            time.sleep(_POLL_PERIOD)
            self._send_command()

    def _send_command(self) -> None:
        """Submit the last command, if any. Raises Failure if the driver cannot follow commands."""
        state, message = self.driver.get_state()
        if state in BLOCKED_STATES:
            raise Failure(message)
        if self._command:
            self.driver.submit_command(JOINTS, *self._command)


@contextmanager
def open_direct_rig(rig: RigFile) -> Iterator[DirectRig]:
    """Run the camera and the driver until the block ends, and then always halt the servos."""
    direct_rig, done = DirectRig(rig), threading.Event()
    signal.signal(signal.SIGTSTP, signal.default_int_handler)  # Ctrl-Z would suspend the driver.
    with (
        direct_rig.camera_stream,
        supervise_driver(direct_rig.driver),
        ThreadPoolExecutor(1) as executor,
    ):
        driver_future = executor.submit(direct_rig.driver.run, done)
        try:
            yield direct_rig
        finally:
            done.set()
            if not driver_future.result():
                raise Failure(UNCONFIRMED_HALT_MESSAGE)
