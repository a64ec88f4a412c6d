"""The tracker's error and speed on the twin's frames, and what the three vision parts cost."""

import os
import time

import cv2
import numpy as np
import psutil
import pytest

from ier_twin.camera.sensor import DEFAULT_BLUR, DEFAULT_NOISE, Sensor
from ier_twin.camera.software_renderer import SoftwareRenderer
from ier_twin.rig import SimulatedRig
from ier_vision.detector import Detector
from ier_vision.pose_estimation import PoseEstimator
from support.camera_helpers import (
    RIG,
    StaticTwin,
    collect_messages,
    detect_markers,
    run_node_process,
)
from support.polling import wait_until

SWING_SECONDS = 0.75
SEEDS = range(100, 110)


def iterate_carried_frames(seed, blur, noise):
    """Each frame of six swings of random reach, with the true centre, while the cube is up."""
    rig, rng = SimulatedRig(RIG), np.random.default_rng(seed)
    rig.reset_state(rng)
    rig.run_quick_grasp()
    renderer = SoftwareRenderer(rig.simulation.model, RIG.markers, RIG.calibration)
    sensor = Sensor(RIG.camera.width, RIG.camera.height, seed, blur, noise)
    for side in (1, -1) * 3:
        swing = np.radians(side * rng.uniform(10, 25)) * np.array([1, -1, 0, 0, 0])
        rig.move_joints(RIG.get_pose("grasp", "lowered") + swing)
        for _ in range(round(SWING_SECONDS * RIG.camera.fps)):
            rig.read_sensors(rig.simulation.time)
            if rig.simulation.cube_point[1] > RIG.grip.max_cube_y:
                return
            scene = renderer.render_image(rig.simulation.data, RIG.camera.exposure * RIG.camera.fps)
            _, jpeg = cv2.imencode(
                ".jpg", sensor.degrade_image(scene), (cv2.IMWRITE_JPEG_QUALITY, 80)
            )
            yield cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE), rig.simulation.cube_point
        rig.wait(rig.simulation.time - rig.now())


@pytest.mark.parametrize(
    ("blur", "noise"), [(DEFAULT_BLUR, DEFAULT_NOISE), (1.2, 2 * DEFAULT_NOISE)]
)
def test_cube_error_and_tracking_time(blur, noise):
    cv2.setNumThreads(1)
    detector, estimator = Detector(RIG.markers), PoseEstimator(RIG.markers, RIG.calibration)
    errors, x_positions, milliseconds = [], [], []
    for seed in SEEDS:
        for image, truth in iterate_carried_frames(seed, blur, noise):
            start = time.perf_counter()
            cube = estimator.estimate_positions(*detector.detect(image)).cube
            milliseconds.append(1000 * (time.perf_counter() - start))
            x_positions.append(truth[0])
            if cube:
                errors.append(np.linalg.norm(np.subtract(cube.point, truth)))
    rms, p99 = np.sqrt(np.mean(np.square(errors))), np.percentile(milliseconds, 99)
    print(
        f"\nblur {blur}, noise {noise}: cube in {len(errors)} of {len(x_positions)} frames, "
        f"x from {min(x_positions):.0f} to {max(x_positions):.0f} mm; error {rms:.2f} mm RMS, "
        f"{max(errors):.2f} at worst; tracking {np.median(milliseconds):.1f} ms, p99 {p99:.1f}"
    )
    assert len(errors) > 0.95 * len(x_positions)
    assert rms < 1 or noise > DEFAULT_NOISE  # The target is at the twin's own noise.
    assert p99 < 10


def test_the_share_of_a_core(node, tmp_path):
    from ier_interfaces.msg import Markers

    from ier_link.node import spinning

    cv2.setNumThreads(1)
    studio, namespace, ages = StaticTwin(tmp_path), node.get_namespace(), []
    markers = collect_messages(node, Markers, "markers")

    def record_age(message):
        ages.append(time.time() - message.header.stamp.sec - message.header.stamp.nanosec / 1e9)

    node.create_subscription(Markers, "markers", record_age, 10)
    with (
        studio.camera,
        run_node_process("camera", namespace, source=studio.pipe) as camera,
        run_node_process("aruco_tracker", namespace) as tracker,
    ):
        with spinning(node):
            wait_until(lambda: len(markers) > 100)
        processes = [psutil.Process(pid) for pid in (os.getpid(), camera.pid, tracker.pid)]
        for process in processes:
            process.cpu_percent()
        time.sleep(8)
        shares = [process.cpu_percent() for process in processes]
    print(
        "\n% of a core: twin camera {:.1f}, camera {:.1f}, tracker {:.1f}; ".format(*shares)
        + f"from exposure to markers {1000 * np.median(ages):.0f} ms"
    )
    assert sum(shares) < 20


@pytest.mark.parametrize("degrees", [0, 5, 10, 20, 30, 45])
def test_a_cube_that_is_turned_out_of_the_plane(degrees):
    studio, errors, turned = StaticTwin(seed=100), [], []
    studio.simulation.reset_state(RIG.get_pose("open", "lowered"))
    for x in np.linspace(-20, 20, 40):
        studio.simulation.place_cube(x, 125, (0, 0, np.radians(degrees)))
        cube = detect_markers(studio.capture_still_image()).cube
        errors.append(np.linalg.norm(np.subtract(cube.point, (x, 125))))
        turned.append(cube.turned)
    rms = np.sqrt(np.mean(np.square(errors)))
    print(f"\nturned by {degrees} degrees: {rms:.1f} mm RMS, flagged in {np.mean(turned):.0%}")
    if degrees != 20:
        assert np.mean(turned) == pytest.approx(float(degrees > 20), abs=0.1)
