"""Publish marker and cube positions from the images of any camera driver."""

import math
import time
from collections import deque
from typing import Any

from geometry_msgs.msg import PoseStamped
from ier_interfaces.msg import Markers
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String

from ier_core.errors import InvalidInputError
from ier_core.system.cpu_load import CpuMonitor
from ier_link import qos
from ier_link.diagnostics import ERROR, OK, WARN, Health, publish_diagnostics
from ier_link.images import image_to_message, message_to_image
from ier_link.node import get_message_age
from ier_vision.calibration import Calibration
from ier_vision.capture import FRAME_TIMEOUT
from ier_vision.detections import CubePose, Detections
from ier_vision.detector import Detector
from ier_vision.marker_conversions import build_pose_message, detections_to_message
from ier_vision.nodes.image_subscription import ImageSubscription
from ier_vision.overlay import draw_overlay
from ier_vision.pose_estimation import PoseEstimator
from ier_vision.settings import CameraSettings, MarkerSettings
from ier_vision.timestamps import TimestampValidator


class ArucoTracker:
    """Subscribes `node` to `camera/image_raw`, and publishes the tracking results of each image.

    `frame_id` names the reference frame in `cube_pose`; `build_pose_message` gives its axes.
    The overlay also shows where the cube was `overlay_lookback` seconds earlier.
    """

    def __init__(
        self,
        node: Node,
        camera: CameraSettings,
        markers: MarkerSettings,
        calibration: Calibration,
        *,
        frame_id: str,
        overlay_lookback: float,
    ) -> None:
        self._node, self._calibration = node, calibration
        self._camera_settings, self._marker_settings = camera, markers
        self._frame_id, self._overlay_lookback = frame_id, overlay_lookback
        self._detector, self._estimator = Detector(markers), PoseEstimator(markers, calibration)
        self._marker_publisher = node.create_publisher(Markers, "markers", 10)
        self._pose_publisher = node.create_publisher(PoseStamped, "cube_pose", 10)
        self._overlay_publisher = node.create_publisher(Image, "overlay", 1)
        self._fault_publisher = node.create_publisher(String, "tracker_fault", qos.LATCHED)
        self._image_subscription = ImageSubscription(node, "camera/image_raw", self._on_image)
        self._cpu_monitor = CpuMonitor()
        self._timestamp_validator = TimestampValidator(camera, self._cpu_monitor)
        self._cube_history: deque[tuple[float, CubePose | None]] = deque()
        self._detections = Detections({}, {}, None)
        self._fault = ""
        self._fault_publisher.publish(String())  # Replaces the fault of a tracker that has exited.
        self._last_image_time, self._frame_count = -math.inf, 0
        self._tracking_duration = self._result_age = 0.0
        publish_diagnostics(node, self._check_health)

    def _on_image(self, message: Image, info: dict[str, Any]) -> None:
        self._last_image_time = time.monotonic()
        self._cpu_monitor.update()
        try:
            self._calibration.validate_size(message.width, message.height)
            image = message_to_image(message, "mono8")
        except InvalidInputError as error:
            self._set_fault(str(error))
            return
        # The middleware's reception time excludes the wait in this node's queue.
        header = self._stamp_exposure(message.header, info["received_timestamp"] or time.time_ns())
        self._set_fault(self._timestamp_validator.fault)
        if header is None:
            return
        self._detections = self._estimator.estimate_positions(*self._detector.detect(image))
        self._marker_publisher.publish(detections_to_message(self._detections, header))
        self._result_age = get_message_age(self._node, header)
        self._tracking_duration = time.monotonic() - self._last_image_time
        self._frame_count += 1

        if (cube := self._detections.cube) and self._pose_publisher.get_subscription_count():
            pose_header = Header(stamp=header.stamp, frame_id=self._frame_id)
            pose = build_pose_message(cube.point, cube.angle)
            self._pose_publisher.publish(PoseStamped(header=pose_header, pose=pose))
        previous_cube = self._update_cube_history()
        if self._overlay_publisher.get_subscription_count():
            overlay = draw_overlay(image, self._marker_settings, self._detections, previous_cube)
            self._overlay_publisher.publish(image_to_message(overlay, header))

    def _stamp_exposure(self, header: Header, arrival_ns: int) -> Header | None:
        """Return a header with the exposure time, or None if the image's stamp is invalid."""
        settings = self._camera_settings
        driver_ns = header.stamp.sec * 10**9 + header.stamp.nanosec
        stamp_ns = arrival_ns if settings.timestamps == "arrival" else driver_ns
        if not self._timestamp_validator.validate_stamp(stamp_ns / 1e9, arrival_ns / 1e9):
            return None
        exposure_time = Time(nanoseconds=stamp_ns - round(settings.latency * 1e9))
        return Header(stamp=exposure_time.to_msg(), frame_id=header.frame_id)

    def _set_fault(self, fault: str) -> None:
        if fault != self._fault:
            self._fault = fault
            self._fault_publisher.publish(String(data=fault))
        if fault:
            self._node.get_logger().error(fault, throttle_duration_sec=30)

    def _update_cube_history(self) -> CubePose | None:
        """Append the current cube pose, and return the one from `overlay_lookback` seconds ago."""
        history, cutoff = self._cube_history, self._last_image_time - self._overlay_lookback
        history.append((self._last_image_time, self._detections.cube))
        while len(history) > 1 and history[1][0] <= cutoff:
            history.popleft()
        return history[0][1]

    def _check_health(self) -> Health:
        values = {
            "frames": self._frame_count,
            "tracking_ms": f"{self._tracking_duration * 1000:.1f}",
            "age_ms": f"{self._result_age * 1000:.0f}",
        }
        if time.monotonic() - self._last_image_time > FRAME_TIMEOUT:
            self._set_fault(self._cpu_monitor.describe_starvation() if self._frame_count else "")
            topic = self._image_subscription.topic_name
            return ERROR, f"no images on {topic}. {self._fault}".rstrip(), values
        if self._fault:
            return ERROR, self._fault, values
        if ambiguous := self._detections.ambiguous:
            return WARN, f"detected at conflicting positions: markers {list(ambiguous)}", values
        if missing := self._detections.describe_missing(self._marker_settings.tracked_ids):
            return WARN, f"not seen: {missing}", values
        return OK, "tracking", values
