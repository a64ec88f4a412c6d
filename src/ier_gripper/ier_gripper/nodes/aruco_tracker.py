"""The `aruco_tracker` executable: tracks the rig file's markers and cube."""

import sys

import cv2
from rclpy.node import Node

from ier_gripper.description import BASE_LINK
from ier_gripper.nodes.parameters import RigParameters
from ier_gripper.rig import RigFile, read_rig
from ier_link.node import run_node, spin_node
from ier_link.parameters import read_parameters
from ier_vision.nodes.image_subscription import select_transport
from ier_vision.nodes.tracker import ArucoTracker


def create_tracker(node: Node, rig: RigFile) -> ArucoTracker:
    """Attach a tracker to `node`. Its overlay shows the cube's motion over one step."""
    return ArucoTracker(
        node,
        rig.camera,
        rig.markers,
        rig.calibration,
        frame_id=BASE_LINK,
        overlay_lookback=rig.step.period,
    )


def run_tracker(node: Node) -> None:
    """Track images until shutdown."""
    cv2.setNumThreads(1)  # Leaves the other cores to the learner.
    create_tracker(node, read_rig(read_parameters(node, RigParameters).rig))
    spin_node(node)


def main() -> int:
    select_transport()
    return run_node("aruco_tracker", run_tracker)


if __name__ == "__main__":
    sys.exit(main())
