"""A camera driver with Fast DDS's default transports, and so a 512 KiB shared-memory segment."""

import os
import subprocess
import sys
import time
from array import array
from contextlib import contextmanager

import cv2
import rclpy
from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from ier_vision.capture import Capture
from ier_vision.settings import CameraSettings

_ENCODINGS = {"rgb8": cv2.COLOR_BGR2RGB, "yuv422_yuy2": cv2.COLOR_BGR2YUV_YUY2}


@contextmanager
def run_stock_camera(namespace, source, encoding, reliability, offset=0.0):
    """Publish `source`, a video or the twin's pipe, with `offset` seconds added to its stamps."""
    environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    environment.pop("FASTRTPS_DEFAULT_PROFILES_FILE")
    arguments = namespace, source, encoding, reliability, offset
    command = [sys.executable, "-m", __name__, *map(str, arguments)]
    with subprocess.Popen(command, env=environment) as process:
        try:
            yield
        finally:
            process.kill()


def main(namespace, source, encoding, reliability, offset):
    rclpy.init()
    node = rclpy.create_node("stock_camera", namespace=namespace)
    profile = QoSProfile(depth=5, reliability=ReliabilityPolicy[reliability])
    publisher = node.create_publisher(Image, "camera/image_raw", profile)
    while not publisher.get_subscription_count():
        time.sleep(0.02)
    with Capture(CameraSettings(source=source)) as capture:
        for index, frame in enumerate(capture.read_frames()):
            bgr_image = cv2.cvtColor(frame.image, cv2.COLOR_GRAY2BGR)
            pixels = cv2.cvtColor(bgr_image, _ENCODINGS[encoding])
            message = Image(encoding=encoding, data=array("B", pixels.tobytes()))
            message.height, message.width, message.step = *frame.image.shape, pixels[0].nbytes
            stamp = node.get_clock().now() + Duration(seconds=float(offset))
            message.header.stamp, message.header.frame_id = stamp.to_msg(), str(index)
            publisher.publish(message)
    rclpy.spin(node)


if __name__ == "__main__":
    main(*sys.argv[1:])
