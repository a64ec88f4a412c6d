import math
from dataclasses import replace
from unittest.mock import Mock
from xml.etree import ElementTree

import cv2
import mujoco
import numpy as np
import pytest

from ier_gripper.urdf import build_urdf
from ier_vision import overlay
from ier_vision.detections import Detections
from support.camera_helpers import (
    HELD_CUBE_POINT,
    RIG,
    StaticTwin,
    collect_messages,
    detect_markers,
    get_latest_status,
)
from support.polling import wait_until

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from ier_interfaces.msg import Markers
from rclpy.serialization import deserialize_message, serialize_message
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from visualization_msgs.msg import Marker, MarkerArray

from ier_gripper.nodes.aruco_tracker import create_tracker
from ier_gripper.nodes.scene import ScenePublisher
from ier_link import qos
from ier_link.images import image_to_message, message_to_image
from ier_link.node import spinning
from ier_vision.marker_conversions import detections_to_message, message_to_detections


@pytest.fixture
def publish_image(node):
    """Start a tracker, and return a function that publishes in color and with best-effort QoS."""
    create_tracker(node, RIG)
    publisher = node.create_publisher(Image, "camera/image_raw", qos.NEWEST)

    def publish_image(image, encoding="rgb8", is_stamped=True):
        message = image_to_message(cv2.cvtColor(image, cv2.COLOR_GRAY2RGB), Header(), encoding)
        if is_stamped:
            message.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(message)

    with spinning(node):
        yield publish_image


def find_color_center(bgr_color, message):
    """Return the center of the color's bounding box, above the overlay's captions."""
    bgr_image = message_to_image(message, "rgb8")[:400, :, ::-1]
    rows, columns = np.nonzero((bgr_image == bgr_color).all(axis=2))
    return (columns.min() + columns.max()) / 2, (rows.min() + rows.max()) / 2


def test_overlay_is_drawn_only_for_a_subscriber(node, publish_image, monkeypatch):
    draw_overlay = Mock(wraps=overlay.draw_overlay)
    monkeypatch.setattr("ier_vision.nodes.tracker.draw_overlay", draw_overlay)
    image, markers = StaticTwin().capture_still_image(), collect_messages(node, Markers, "markers")
    wait_until(lambda: publish_image(image) or len(markers) > 1)
    cube = message_to_detections(markers[-1]).cube
    assert cube.point == pytest.approx(HELD_CUBE_POINT, abs=0.5)
    draw_overlay.assert_not_called()

    overlays = collect_messages(node, Image, "overlay")
    wait_until(lambda: publish_image(image) or overlays)
    assert find_color_center(overlay.CUBE_COLOR, overlays[-1]) == pytest.approx(cube.pixel, abs=1)
    _, top, _, bottom = RIG.markers.work_area
    expected_row = RIG.calibration.matrix[1, 2] + ((top + bottom) / 2 - 90) * 620 / 300
    work_area_center = find_color_center(overlay.WORK_AREA_COLOR, overlays[-1])
    assert work_area_center == pytest.approx((321.5, expected_row), abs=3)


def test_overlay_shows_the_previous_position_of_a_hidden_cube(node, publish_image):
    twin = StaticTwin()
    image, markers = twin.capture_still_image(), collect_messages(node, Markers, "markers")
    overlays = collect_messages(node, Image, "overlay")
    wait_until(lambda: publish_image(image) or (markers and overlays))
    twin.camera.inject_fault("hidden_marker")
    image = twin.capture_still_image()
    wait_until(lambda: publish_image(image) or not markers[-1].cube_seen)
    header = next(message.header for message in markers if not message.cube_seen)
    (result,) = wait_until(lambda: [message for message in overlays if message.header == header])
    previous_pixel = find_color_center(overlay.PREVIOUS_CUBE_COLOR, result)
    assert previous_pixel == pytest.approx(markers[0].cube_pixel, abs=1)


def test_cube_pose_matches_the_ground_truth_the_urdf_and_the_scene(node, publish_image):
    twin = StaticTwin()
    ScenePublisher(node, RIG)
    poses = collect_messages(node, PoseStamped, "cube_pose")
    scenes = collect_messages(node, MarkerArray, "scene")
    urdf = ElementTree.fromstring(build_urdf(RIG))
    child_links = {child.get("link") for child in urdf.iter("child")}
    (base_link,) = {link.get("name") for link in urdf.findall("link")} - child_links

    def track_image(image):
        start_time = node.get_clock().now()
        wait_until(
            lambda: (
                publish_image(image)
                or (poses and Time.from_msg(poses[-1].header.stamp) > start_time)
            )
        )
        return poses[-1]

    for x, y, angle in ((12, 110, 0.3), (-20, 140, -0.6)):
        twin.simulation.place_cube(x, y, (0, angle, 0))
        message = track_image(twin.capture_still_image())
        position, orientation = message.pose.position, message.pose.orientation
        base, cube = twin.simulation.data.body(base_link), twin.simulation.data.body("cube")
        true_position = (cube.xpos - base.xpos) @ base.xmat.reshape(3, 3)
        assert message.header.frame_id == base_link
        assert math.dist((position.x, position.y, position.z), true_position) < 0.001
        quaternion = np.array([orientation.w, orientation.x, orientation.y, orientation.z])
        rotation_error = np.empty(3)
        mujoco.mju_subQuat(rotation_error, quaternion, cube.xquat)
        assert np.linalg.norm(rotation_error) < 0.01

    wait_until(lambda: scenes and scenes[-1].markers[0].pose == message.pose)
    scene_cube = scenes[-1].markers[0]
    assert (scene_cube.type, scene_cube.header.frame_id) == (Marker.CUBE, base_link)


def test_cube_pose_is_stamped_at_exposure_and_published_only_for_a_visible_cube(node):
    twin = StaticTwin()
    visible_image = twin.capture_still_image()
    twin.camera.inject_fault("hidden_marker")
    hidden_image = twin.capture_still_image()
    create_tracker(node, replace(RIG, camera=replace(RIG.camera, latency=0.04, max_age=1)))
    publisher = node.create_publisher(Image, "camera/image_raw", 1)
    markers = collect_messages(node, Markers, "markers")
    poses = collect_messages(node, PoseStamped, "cube_pose")

    def track_image(image):
        now, count = node.get_clock().now(), len(markers)
        header = Header(stamp=now.to_msg(), frame_id=str(now.nanoseconds))
        publisher.publish(image_to_message(image, header))
        wait_until(lambda: len(markers) > count)

    with spinning(node):
        wait_until(publisher.get_subscription_count)
        for image in (visible_image, hidden_image, visible_image):
            track_image(image)
        wait_until(lambda: poses and poses[-1].header.stamp == markers[-1].header.stamp)
    assert [message.cube_seen for message in markers] == [True, False, True]
    assert [pose.header.stamp for pose in poses] == [item.header.stamp for item in markers[::2]]
    header = markers[0].header
    assert int(header.frame_id) - Time.from_msg(header.stamp).nanoseconds == 40_000_000


def test_unusable_images_are_reported_as_a_fault_and_in_diagnostics(node, publish_image):
    faults = collect_messages(node, String, "tracker_fault")
    diagnostics = collect_messages(node, DiagnosticArray, "diagnostics")
    image = np.zeros((480, 640), np.uint8)

    def has_fault(expected):
        return faults and expected in faults[-1].data

    def has_diagnostic(expected):
        status = get_latest_status(diagnostics, node.get_name())
        return status and expected in status.message

    wait_until(lambda: publish_image(image[:240]) or has_fault("the calibration is for 640 x 480"))
    wait_until(lambda: publish_image(image, "h264") or has_fault("cannot read these h264 images"))
    wait_until(lambda: publish_image(image, is_stamped=False) or has_diagnostic("stamps are zero"))


def test_detections_round_trip_through_serialization():
    complete, partial = (
        detect_markers(StaticTwin().capture_still_image()),
        Detections({3: (1.0, 2.0)}, {}, None, (1,)),
    )
    for detections in (complete, partial, Detections({}, {}, None)):
        serialized = serialize_message(detections_to_message(detections, Header()))
        assert message_to_detections(deserialize_message(serialized, Markers)) == detections
