"""A RecoverableRig on the topics of the driver and the tracker."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence

from builtin_interfaces.msg import Time
from ier_interfaces.msg import Markers, ServoStates
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger

from ier_core.errors import StepFault
from ier_core.system import shutdown
from ier_core.system.cpu_load import CpuMonitor
from ier_dynamixel.driver import RECOVERY_TIMEOUT
from ier_dynamixel.faults import FaultType
from ier_dynamixel.ownership import parse_lease
from ier_gripper.joints import FINGERS
from ier_gripper.rig import RigSettings
from ier_gripper.task.faults import (
    EmergencyStopFault,
    InterruptionFault,
    OverloadFault,
    TrackingLostFault,
)
from ier_gripper.task.interfaces import SensorSnapshot
from ier_link import qos, services
from ier_link.inbox import Inbox
from ier_link.node import get_message_age
from ier_vision.marker_conversions import message_to_detections

_POLL_SECONDS = 0.02
_RESEND_SECONDS = 0.4  # Well under the default bus.command_timeout.
_MAX_SKEW_CYCLES = 2  # Bus cycles between a frame and the servo reading that is paired with it.
_STARTUP_TIMEOUT = 20.0


class TopicRig:
    """One thread uses it, while `node` spins in another. RecoverableRig documents the methods.

    From `start_monitoring` until `wait_idle`, it raises StepFault at the first message that shows
    that the servos did not follow it. It then also polls `check_lease`, which may raise StepFault.
    """

    def __init__(
        self, node: Node, settings: RigSettings, check_lease: Callable[[], None] = lambda: None
    ) -> None:
        self._node, self._settings, self._check_lease = node, settings, check_lease
        self._joint_names = [servo.joint for servo in settings.bus.servos]
        self._command_publisher = node.create_publisher(JointState, "joint_commands", 10)
        self._servo_inbox = Inbox(node, ServoStates, "servo_states", qos.RELIABLE)
        self._marker_inbox = Inbox(node, Markers, "markers", qos.RELIABLE)
        self._tracker_fault_inbox = Inbox(node, String, "tracker_fault", qos.LATCHED)
        self._recovery_client = node.create_client(Trigger, "recover_servos")
        self._tracker_fault, self._cpu_monitor = "", CpuMonitor()
        self._clock_offset = time.time() - time.monotonic()
        # The latest messages, with their stamps converted to the clock of `now`.
        self._samples: deque[tuple[float, ServoStates]] = deque(maxlen=200)
        self._frames: deque[tuple[float, Markers]] = deque(maxlen=100)
        self._monitoring_start, self._last_send_time = math.inf, -math.inf
        self._owner = ""
        self._targets: list[float] = []
        self._command_stamps: list[Time] = []  # Of every message that has carried `_targets`.
        # The value of ServoStates.interruptions since the driver has had to stay active.
        self._interruption_count: int | None = None

    def wait_for_devices(self) -> None:
        """Wait for a driver and a tracker that are still starting, so that they raise no fault."""
        deadline = self.now() + _STARTUP_TIMEOUT
        while self.now() < deadline:
            self._receive_messages()
            has_tracker = self._frames or self._get_tracker_fault()
            has_driver = self._samples and self._samples[-1][1].state != ServoStates.RECOVERING
            if has_tracker and has_driver:
                return

    def start_monitoring(self) -> None:
        self._stop_monitoring()
        start_time = self.now()
        while not _has_message_after(self._samples, start_time):
            if self.now() > start_time + self._settings.step.frame_timeout:
                raise self._build_driver_timeout_fault()
            self._receive_messages()
        self._monitoring_start = start_time
        self._check_sample(self._samples[-1][1])

    def set_command_owner(self, owner: str) -> None:
        self._owner = owner

    def take_over_pose(self, owner: str, angles: Sequence[float]) -> None:
        """Start monitoring, and as `owner` hold the `angles` (rad) that another node commanded.

        If the driver is no longer active, this raises StepFault and commands nothing.
        """
        self.start_monitoring()
        self.set_command_owner(owner)
        sample = self._samples[-1][1]
        self._interruption_count = sample.interruptions
        self._check_sample(sample)
        self.move_joints(angles)

    def recover_servos(self) -> None:
        self.wait_idle(0)
        self._receive_messages()
        if self._samples and self._samples[-1][1].fault:
            services.call_service(self._recovery_client, Trigger.Request(), RECOVERY_TIMEOUT + 2)

    def wait_idle(self, seconds: float) -> None:
        self._stop_monitoring()
        shutdown.requested.wait(seconds)
        shutdown.raise_if_shutdown()

    def now(self) -> float:
        """Return Unix time, from a clock that is never stepped."""
        return time.monotonic() + self._clock_offset

    def move_joints(self, angles: Sequence[float]) -> None:
        self._receive_messages(timeout=0)  # A fault since the last call must prevent the motion.
        self._targets, self._command_stamps = [float(angle) for angle in angles], []
        self._send_command()

    def wait(self, seconds: float) -> None:
        end_time = self.now() + seconds
        while self.now() < end_time:
            self._poll_and_resend()

    def read_sensors(self, after: float) -> SensorSnapshot:
        deadline = max(after, self.now()) + self._settings.step.frame_timeout
        while not (snapshot := self._find_snapshot(after)):
            if self.now() > deadline:
                raise self._build_read_timeout_fault(after)
            self._poll_and_resend()
        return snapshot

    def _stop_monitoring(self) -> None:
        self._monitoring_start, self._interruption_count = math.inf, None
        self._owner, self._targets, self._command_stamps = "", [], []

    def _poll_and_resend(self) -> None:
        self._receive_messages()
        if self._targets and self.now() > self._last_send_time + _RESEND_SECONDS:
            self._send_command()

    def _send_command(self) -> None:
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._owner)
        self._command_publisher.publish(
            JointState(header=header, name=self._joint_names, position=self._targets)
        )
        self._command_stamps.append(header.stamp)
        self._last_send_time = self.now()

    def _receive_messages(self, timeout: float = _POLL_SECONDS) -> None:
        shutdown.raise_if_shutdown()
        self._cpu_monitor.update()
        while frame := self._marker_inbox.take(timeout):
            self._frames.append((self._convert_stamp(frame.header), frame))
            timeout = 0
        if self._monitoring_start < math.inf:
            self._check_lease()
        while sample := self._servo_inbox.take(0):
            sample_time = self._convert_stamp(sample.header)
            self._samples.append((sample_time, sample))
            if sample_time > self._monitoring_start:
                self._check_sample(sample)

    def _check_sample(self, sample: ServoStates) -> None:
        if sample.state == ServoStates.STOPPED:
            raise EmergencyStopFault(sample.message)
        if sample.state == ServoStates.COOLING:
            raise InterruptionFault(sample.message)
        if sample.fault == FaultType.OVERLOAD and sample.fault_joint in FINGERS:
            raise OverloadFault(sample.message)
        if sample.state in (ServoStates.FAULT, ServoStates.RECOVERING):
            raise StepFault(sample.message)
        # Until it follows this rig, the driver may time out after the previous owner's command.
        if self._interruption_count is None and self._follows_command(sample):
            self._interruption_count = sample.interruptions
        if self._interruption_count is not None and (
            sample.state != ServoStates.ACTIVE or sample.interruptions != self._interruption_count
        ):
            symptom = "the fingers relaxed, because commands or the driver stopped."
            raise StepFault(self._describe_fault(symptom))
        # An active driver changes its owner only for a higher lease.
        if self._owner and parse_lease(sample.command_owner) > parse_lease(self._owner):
            raise StepFault(f"another node commanded the servos, as {sample.command_owner!r}.")

    def _follows_command(self, sample: ServoStates) -> bool:
        """Return whether the driver had read back the latest `move` when it took `sample`."""
        return sample.command_owner == self._owner and sample.command_stamp in self._command_stamps

    def _find_snapshot(self, after: float) -> SensorSnapshot | None:
        samples = [
            (sample_time, sample)
            for sample_time, sample in self._samples
            if sample_time > after
            and sample.servos
            and (not self._targets or self._follows_command(sample))
        ]
        for frame_time, frame in self._frames:
            if frame_time > after and samples:
                sample_time, sample = min(samples, key=lambda entry: abs(entry[0] - frame_time))
                if abs(sample_time - frame_time) <= _MAX_SKEW_CYCLES / self._settings.bus.rate:
                    detections = message_to_detections(frame)
                    return SensorSnapshot.from_servos(frame_time, sample.servos, detections)
        return None

    def _build_read_timeout_fault(self, after: float) -> StepFault:
        if not _has_message_after(self._frames, after):
            if fault := self._get_tracker_fault():
                return TrackingLostFault(f"no usable images: {fault}")
            advice = "Check the camera and its cable."
            return TrackingLostFault(self._describe_fault("no fresh images.", advice))
        if not _has_message_after(self._samples, self.now() - self._settings.bus.response_timeout):
            return self._build_driver_timeout_fault()
        symptom = "no servo reading matched both an image's time and the last command."
        return StepFault(self._describe_fault(symptom))

    def _build_driver_timeout_fault(self) -> StepFault:
        topic = self._servo_inbox.subscription.topic_name
        return StepFault(self._describe_fault(f"{topic} is silent.", "Check the driver."))

    def _describe_fault(self, symptom: str, advice: str = "") -> str:
        """Follow `symptom` with the CPU overrun if there is one, and otherwise with `advice`."""
        return f"{symptom} {self._cpu_monitor.describe_starvation() or advice}".rstrip()

    def _get_tracker_fault(self) -> str:
        if message := self._tracker_fault_inbox.take(0):
            self._tracker_fault = message.data
        return self._tracker_fault

    def _convert_stamp(self, header: Header) -> float:
        return self.now() - get_message_age(self._node, header)


def _has_message_after(messages: Sequence[tuple[float, object]], start_time: float) -> bool:
    return bool(messages) and messages[-1][0] > start_time
