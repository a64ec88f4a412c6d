import pytest

from support.camera_helpers import (
    HELD_CUBE_POINT,
    RIG,
    StaticTwin,
    collect_messages,
    get_latest_status,
    run_node_process,
)
from support.polling import wait_until

pytest.importorskip("rclpy")
from diagnostic_msgs.msg import DiagnosticArray
from ier_interfaces.msg import Markers
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo

from ier_link.diagnostics import ERROR, OK
from ier_link.node import spinning
from ier_vision.marker_conversions import message_to_detections


def test_camera_and_tracker_processes_recover_from_an_unplugged_camera(node, tmp_path):
    twin, namespace = StaticTwin(tmp_path), node.get_namespace()
    markers = collect_messages(node, Markers, "markers")
    camera_infos = collect_messages(node, CameraInfo, "camera/camera_info")
    diagnostics = collect_messages(node, DiagnosticArray, "diagnostics")

    def find_status(name, level):
        status = get_latest_status(diagnostics, name)
        return status if status and status.level == level else None

    def get_markers_after(time):
        return [message for message in markers[:] if Time.from_msg(message.header.stamp) > time]

    with (
        spinning(node),
        twin.camera,
        run_node_process("camera", namespace, source=twin.pipe),
        run_node_process("aruco_tracker", namespace),
    ):
        wait_until(
            lambda: camera_infos and find_status("camera", OK) and find_status("aruco_tracker", OK)
        )
        assert camera_infos[-1].k.tolist() == RIG.calibration.matrix.ravel().tolist()
        assert message_to_detections(markers[-1]).cube.point == pytest.approx(
            HELD_CUBE_POINT, abs=0.5
        )

        twin.camera.inject_fault("unplugged_camera")
        assert str(twin.pipe) in wait_until(lambda: find_status("camera", ERROR)).message
        assert "no images" in wait_until(lambda: find_status("aruco_tracker", ERROR)).message
        twin.camera.clear_faults()

        wait_until(lambda: find_status("camera", OK))
        twin.simulation.place_cube(8, 98)
        move_time = node.get_clock().now()
        first_message = wait_until(lambda: get_markers_after(move_time))[0]
        assert message_to_detections(first_message).cube.point == pytest.approx((8, 98), abs=1)
