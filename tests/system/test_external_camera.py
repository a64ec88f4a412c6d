"""The tracker and the gripper graph with a third-party camera driver."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")

from ier_interfaces.msg import Markers

from ier_link.client import RosEnv
from ier_link.node import spinning
from support.camera_helpers import (
    RIG,
    collect_messages,
    copy_rig_file,
    run_node_process,
    write_video,
)
from support.polling import wait_until
from support.stock_camera import run_stock_camera
from support.task_helpers import HOLD_ACTION
from support.twin_graph import start_twin_graph

FRAME_COUNT, CONSECUTIVE_FRAME_COUNT = 90, 25


@pytest.mark.parametrize("reliability", ["RELIABLE", "BEST_EFFORT"])
def test_every_720p_rgb8_frame_is_tracked(node, tmp_path, reliability):
    buffer_limit = Path("/proc/sys/net/core/rmem_max")
    has_large_buffer = buffer_limit.exists() and int(buffer_limit.read_text()) >= 4 * 2**20
    if reliability == "BEST_EFFORT" and not has_large_buffer:
        pytest.skip("needs net.core.rmem_max of 4 MiB")
    rig = copy_rig_file(tmp_path, camera={"width": 1280, "height": 720, "max_age": 1})
    calibration = replace(RIG.calibration, width=1280, height=720, distortion=np.zeros(5))
    (tmp_path / "camera.yaml").write_text(calibration.to_yaml())
    video = write_video(tmp_path / "clip.avi", [np.zeros((720, 1280), np.uint8)] * FRAME_COUNT, 15)
    markers, namespace = collect_messages(node, Markers, "markers"), node.get_namespace()
    with (
        spinning(node),
        run_node_process("aruco_tracker", namespace, rig=rig),
        run_stock_camera(namespace, video, "rgb8", reliability),
    ):
        # The first frames precede discovery. With the default transports, 3 in 4 are lost.
        wait_until(lambda: count_consecutive_frames(markers.copy()) >= CONSECUTIVE_FRAME_COUNT)


def count_consecutive_frames(messages):
    offsets = Counter(
        int(message.header.frame_id) - index for index, message in enumerate(messages)
    )
    return max(offsets.values(), default=0)


def test_the_graph_steps_on_yuyv_images_with_offset_stamps_replaced(ros, tmp_path):
    rig = copy_rig_file(tmp_path, camera={"timestamps": "arrival", "latency": 0.01})
    with start_twin_graph("agent:=false", "external_camera:=true", f"twin_rig:={rig}") as graph:
        argv = wait_until(lambda: graph.find_node("twin")).cmdline()
        source = next(argument for argument in argv if argument.startswith("source:=")).split('"')[
            1
        ]
        wait_until(Path(source).exists)
        namespace = graph.node.get_namespace()
        with (
            run_stock_camera(namespace, source, "yuv422_yuy2", "BEST_EFFORT", offset=-0.5),
            RosEnv(namespace) as env,
        ):
            env.reset()
            _, reward, terminated, *_ = env.step(HOLD_ACTION)
        assert (reward, terminated) == (pytest.approx(RIG.reward.hold), False)
        assert graph.find_node("camera") is None
