"""Publish a camera's grayscale images, stamped at exposure, with their calibration."""

import time
from dataclasses import replace

from rclpy.duration import Duration
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header

from ier_link.diagnostics import ERROR, OK, WARN, Health, publish_diagnostics
from ier_link.images import image_to_message
from ier_vision.calibration import Calibration
from ier_vision.camera_stream import CameraStream
from ier_vision.capture import Frame
from ier_vision.settings import CameraSettings

_FRAME_ID = "camera"
_STARTUP_GRACE_PERIOD = 5.0  # Seconds without warnings, in which the source may still appear.


class CameraPublisher:
    """Publishes `camera/image_raw` and `camera/camera_info` on `node` while `stream` is entered."""

    def __init__(self, node: Node, settings: CameraSettings, calibration: Calibration) -> None:
        self._node, self._calibration = node, calibration
        # Reliable QoS matches every subscriber. With a depth of 1, a slow one blocks nothing.
        self._image_publisher = node.create_publisher(Image, "camera/image_raw", 1)
        self._info_publisher = node.create_publisher(CameraInfo, "camera/camera_info", 1)
        self._camera_info = _build_camera_info(calibration)
        self._logged_message = ""
        self._grace_period_end = time.monotonic() + _STARTUP_GRACE_PERIOD
        # The tracker subtracts `latency`, so that it applies to the stamps of any camera driver.
        self.stream = CameraStream(replace(settings, latency=0), self._publish_frame)
        publish_diagnostics(node, self._check_health)

    def _publish_frame(self, frame: Frame) -> None:
        height, width = frame.image.shape
        self._calibration.validate_size(width, height)
        stamp = self._node.get_clock().now() - Duration(seconds=time.monotonic() - frame.time)
        self._camera_info.header = Header(stamp=stamp.to_msg(), frame_id=_FRAME_ID)
        self._image_publisher.publish(image_to_message(frame.image, self._camera_info.header))
        self._info_publisher.publish(self._camera_info)

    def _check_health(self) -> Health:
        error, warning = self.stream.error_message, "; ".join(self.stream.control_mismatches)
        message = error or warning
        if message != self._logged_message and time.monotonic() > self._grace_period_end:
            self._logged_message = message
            self._node.get_logger().warning(message or "the image stream has resumed.")
        level = ERROR if error else WARN if warning else OK
        counts = {"frames": self.stream.frame_count, "losses": self.stream.disconnect_count}
        return level, message or "streaming", counts


def _build_camera_info(calibration: Calibration) -> CameraInfo:
    return CameraInfo(
        width=calibration.width,
        height=calibration.height,
        distortion_model=calibration.distortion_model,
        d=calibration.distortion.tolist(),
        k=calibration.matrix.ravel().tolist(),
        r=[1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0],
        p=calibration.projection_matrix.ravel().tolist(),
    )
