"""Fixtures for the vision tests and benchmarks: a static twin, videos and node processes."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import yaml

from ier_gripper.rig import read_rig
from ier_twin.camera.source import TwinCamera
from ier_twin.simulation import Simulation
from ier_vision.detector import Detector
from ier_vision.pose_estimation import PoseEstimator

RIG = read_rig()
HELD_CUBE_POINT = (0.0, 98.0)  # In mm.
VISIBLE_IDS = {*RIG.markers.tracked_ids, RIG.markers.cube_ids[0]}
DETECTOR, ESTIMATOR = Detector(RIG.markers), PoseEstimator(RIG.markers, RIG.calibration)


class StaticTwin:
    """The twin and its camera, with the cube between the fingers. The physics is never stepped."""

    def __init__(self, directory=Path(), seed=0):
        self.simulation = Simulation(RIG)
        self.simulation.reset_state(np.radians([-20, -20, 40, 40, 0]))
        self.simulation.place_cube(*HELD_CUBE_POINT)
        self.pipe = directory / "camera"
        self.camera_settings = replace(RIG.camera, source=str(self.pipe))
        self.camera = TwinCamera(
            self.pipe,
            self.simulation.model,
            RIG.camera,
            RIG.markers,
            RIG.calibration,
            self.simulation.data.qpos.copy,
            seed,
        )

    def capture_still_image(self):
        """Return an image without motion blur from the last change to the scene."""
        self.camera.capture_image()
        return self.camera.capture_image()


def detect_markers(image):
    return ESTIMATOR.estimate_positions(*DETECTOR.detect(image))


def write_video(path, images, fps=20):
    height, width = images[0].shape
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, (width, height))
    for image in images:
        video.write(cv2.cvtColor(image, cv2.COLOR_GRAY2BGR))
    video.release()
    return path


@contextmanager
def run_node_process(name, namespace, **parameters):
    """Run the node `name` of ier_gripper, and assert that SIGTERM ends it with exit code 0."""
    command = [sys.executable, "-m", f"ier_gripper.nodes.{name}", "--ros-args"]
    command += ["-r", f"__ns:={namespace}"]
    for key, value in parameters.items():
        command += ["-p", f"{key}:={value}"]
    with subprocess.Popen(command) as process:
        try:
            yield process
            process.terminate()
            assert process.wait(30) == 0
        finally:
            process.kill()


def collect_messages(node, message_type, topic):
    """Return a list to which every message on `topic` is appended."""
    messages = []
    node.create_subscription(message_type, topic, messages.append, 10)
    return messages


def get_latest_status(diagnostic_arrays, name):
    statuses = (array.status[0] for array in reversed(diagnostic_arrays))
    return next((status for status in statuses if status.name == name), None)


def copy_rig_file(directory, **sections):
    """Copy the shipped rig file and its calibration to `directory`, with overrides by section."""
    tree = yaml.safe_load(RIG.path.read_text())
    for name, overrides in sections.items():
        tree[name] = tree.get(name, {}) | overrides
    shutil.copy(RIG.calibration_path, directory)
    (directory / "rig.yaml").write_text(yaml.safe_dump(tree))
    return directory / "rig.yaml"
