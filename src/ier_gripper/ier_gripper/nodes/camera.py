"""The `camera` executable: publishes the images of the rig file's camera."""

import os
import sys
from dataclasses import dataclass, replace

import cv2
from rclpy.node import Node

from ier_core.config.schema import setting
from ier_gripper.nodes.parameters import RigParameters
from ier_gripper.rig import read_rig
from ier_link.node import run_node, spin_node
from ier_link.parameters import read_parameters
from ier_vision.nodes.camera import CameraPublisher


@dataclass(frozen=True)
class CameraParameters(RigParameters):
    """The node's ROS parameters."""

    source: str = setting("", "A device or a video file that overrides camera.source.")


def run_camera(node: Node) -> None:
    """Publish images until shutdown."""
    cv2.setNumThreads(1)  # Leaves the other cores to the learner.
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "3")  # Seconds; the default is 10.
    parameters = read_parameters(node, CameraParameters)
    rig = read_rig(parameters.rig)
    settings = replace(rig.camera, source=parameters.source or rig.camera.source)
    with CameraPublisher(node, settings, rig.calibration).stream:
        spin_node(node)


def main() -> int:
    return run_node("camera", run_camera)


if __name__ == "__main__":
    sys.exit(main())
