"""The faults that TopicRig raises when the tracker publishes no frames."""

from dataclasses import replace

import numpy as np
import pytest

from ier_core.system.cpu_load import CpuMonitor
from ier_gripper.task.faults import TrackingLostFault
from support.camera_helpers import RIG
from support.polling import wait_until

pytest.importorskip("rclpy")
from rclpy.duration import Duration
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ier_gripper.nodes.aruco_tracker import create_tracker
from ier_gripper.nodes.topic_rig import TopicRig
from ier_link.images import image_to_message
from ier_link.node import spinning


@pytest.fixture
def rig(node):
    return TopicRig(node, replace(RIG, step=replace(RIG.step, frame_timeout=0.2)))


def get_read_fault(rig):
    with pytest.raises(TrackingLostFault) as fault:
        rig.read_sensors(rig.now())
    return str(fault.value)


def test_fault_names_cpu_starvation_instead_of_the_cable(rig, monkeypatch):
    monkeypatch.setattr(CpuMonitor, "describe_starvation", lambda _: "")
    assert get_read_fault(rig) == "no fresh images. Check the camera and its cable."
    monkeypatch.setattr(CpuMonitor, "describe_starvation", lambda _: "CPU overrun.")
    assert get_read_fault(rig) == "no fresh images. CPU overrun."


def test_fault_includes_the_timestamp_offset_that_the_tracker_reports(node, rig):
    create_tracker(node, RIG)
    publisher = node.create_publisher(Image, "camera/image_raw", 1)

    def publish_image():
        stamp = node.get_clock().now() - Duration(seconds=0.5)
        image = np.zeros((480, 640), np.uint8)
        publisher.publish(image_to_message(image, Header(stamp=stamp.to_msg())))

    node.create_timer(0.05, publish_image)
    with spinning(node):
        wait_until(lambda: "s before the images arrive" in get_read_fault(rig))
