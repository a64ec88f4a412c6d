import re
from pathlib import Path

import pytest

from support.camera_helpers import HELD_CUBE_POINT, RIG, StaticTwin, collect_messages
from support.polling import wait_until

pytest.importorskip("rclpy")
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ier_link.images import image_to_message
from ier_link.node import spinning

DOCS_PAGE = Path(__file__).parents[2] / "docs/nodes/aruco_tracker.md"


def test_the_documented_tracker_needs_only_base_markers_and_a_cube(node):
    (example,) = re.findall(r"```python\n(.*?)```", DOCS_PAGE.read_text(), re.DOTALL)
    exec(example, {"node": node, "calibration_path": RIG.calibration_path})
    publisher = node.create_publisher(Image, "camera/image_raw", 1)
    image, poses = (
        StaticTwin().capture_still_image(),
        collect_messages(node, PoseStamped, "cube_pose"),
    )

    def publish_image():
        publisher.publish(image_to_message(image, Header(stamp=node.get_clock().now().to_msg())))

    with spinning(node):
        message = wait_until(lambda: publish_image() or poses)[0]
    position = message.pose.position
    assert message.header.frame_id == "table"
    assert (position.x * 1000, -position.z * 1000) == pytest.approx(HELD_CUBE_POINT, abs=0.5)
