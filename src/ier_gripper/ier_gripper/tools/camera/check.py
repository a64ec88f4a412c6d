"""The camera part of `ier rig check`: compare camera images with the rig file."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from ier_core.errors import Failure
from ier_core.system.console import format_command, print_line
from ier_gripper.rig import RigFile, read_rig
from ier_vision.capture import Capture, Frame
from ier_vision.detections import Detections, FloatArray
from ier_vision.detector import Detector
from ier_vision.marker_pose import estimate_frontal_center
from ier_vision.pose_estimation import PoseEstimator

FRAME_COUNT = 20
_MIN_DETECTION_RATE = 0.9
_SPACING_TOLERANCE = 0.05  # Relative.
_MAX_CAMERA_TILT = 10  # Degrees.

_MarkerCorners = tuple[list[int], FloatArray]  # The result of `Detector.detect` for one frame.


def check_camera(rig: RigFile) -> list[str]:
    """Print the camera's measurements, and return a message for each problem."""
    problems = []
    try:
        with Capture(rig.camera) as capture:
            problems += [f"{mismatch}." for mismatch in capture.control_mismatches]
            frames = list(islice(capture.read_frames(), FRAME_COUNT))
        if len(frames) < 2:
            raise Failure(f"{rig.camera.source} has {len(frames)} frames; the check needs 2.")
        problems += _check_stream(frames, rig)
        rig.calibration.validate_size(*frames[0].image.shape[::-1])
    except Failure as error:
        return [*problems, str(error)]
    if Path(rig.camera.source).is_char_device() and has_twin_calibration(rig):
        command = format_command(f"rig calibrate {rig.path}")
        problems.append(f"{rig.calibration_path} is still the twin's calibration. Run {command}.")

    detector, estimator = Detector(rig.markers), PoseEstimator(rig.markers, rig.calibration)
    frame_corners = [detector.detect(frame.image) for frame in frames]
    frame_detections = [
        estimator.estimate_positions(ids, corners) for ids, corners in frame_corners
    ]
    detected_ids = sorted({marker_id for ids, _ in frame_corners for marker_id in ids})
    print_line(f"markers: {detected_ids or 'none'}")
    if visibility_problems := list(_check_visibility(frame_corners, frame_detections, rig)):
        return problems + visibility_problems
    return [*problems, *_check_layout(frame_detections, rig), *_check_tilt(frame_corners, rig)]


def has_twin_calibration(rig: RigFile) -> bool:
    """Return whether the rig's camera matrix equals the shipped one, which describes the twin."""
    return np.array_equal(rig.calibration.matrix, read_rig().calibration.matrix)


def _check_stream(frames: list[Frame], rig: RigFile) -> Iterator[str]:
    height, width = frames[0].image.shape
    fps = 1 / np.median(np.diff([frame.time for frame in frames]))
    brightness = frames[-1].image.mean()
    print_line(
        f"camera: {rig.camera.source}, {width} x {height}, {fps:.0f} fps, "
        f"mean gray level {brightness:.0f}"
    )
    if fps < rig.camera.fps / 2:
        yield f"the frame rate is {fps:.0f} fps, but camera.fps is {rig.camera.fps:g}."
    if not 25 < brightness < 240:
        color = "black" if brightness < 128 else "white"
        yield f"the image is nearly {color}: change camera.exposure."


def _check_visibility(
    frame_corners: list[_MarkerCorners], frame_detections: list[Detections], rig: RigFile
) -> Iterator[str]:
    id_sets = [set(ids) for ids, _ in frame_corners]
    marker_counts = Counter(marker_id for ids in id_sets for marker_id in ids)
    if not marker_counts:
        yield "no marker is detected. Check the view, camera.focus and markers.dictionary."
        return
    if ambiguous := sorted({key for frame in frame_detections for key in frame.ambiguous}):
        yield (
            f"markers {ambiguous} are detected at conflicting positions. "
            "Remove spare markers from view."
        )
    counts = {f"marker {key}": marker_counts[key] for key in rig.markers.tracked_ids}
    counts["the cube"] = sum(not ids.isdisjoint(rig.markers.cube_ids) for ids in id_sets)
    for name, count in counts.items():
        if count < _MIN_DETECTION_RATE * len(id_sets):
            yield (
                f"{name} is detected in {count} of {len(id_sets)} frames. "
                "Check the view, lighting and focus."
            )


def _check_layout(frame_detections: list[Detections], rig: RigFile) -> Iterator[str]:
    markers = rig.markers
    mean_points = {
        key: np.mean([frame.points[key] for frame in frame_detections if key in frame.points], 0)
        for key in markers.tracked_ids
    }
    spacing = math.dist(*(mean_points[marker_id] for marker_id in markers.base_ids))
    cube_points = np.array([frame.cube.point for frame in frame_detections if frame.cube])
    (cube_x, cube_y), x_deviation = cube_points.mean(axis=0), cube_points[:, 0].std()
    print_line(f"cube: x {cube_x:z.1f}, y {cube_y:z.1f} mm, std of x {x_deviation:.2f} mm")
    if not math.isclose(spacing, rig.geometry.spacing, rel_tol=_SPACING_TOLERANCE):
        yield (
            f"the base markers appear {spacing:.1f} mm apart, but geometry.spacing is "
            f"{rig.geometry.spacing:g}. Measure that, and markers.size as printed."
        )
    left_tip, right_tip = (mean_points[marker_id] for marker_id in rig.tip_ids)
    if max(left_tip[1], right_tip[1]) < 0:
        yield f"the fingers appear to point up: markers {list(markers.base_ids)} are swapped."
    elif left_tip[0] > right_tip[0]:
        yield f"the fingertips' markers {list(rig.tip_ids)} are swapped: the left one comes first."
    if 4 * x_deviation > rig.reward.deadband > 0:
        yield (
            f"the cube's x has a standard deviation of {x_deviation:.1f} mm, over a quarter of "
            "reward.deadband. Add light."
        )


def _check_tilt(frame_corners: list[_MarkerCorners], rig: RigFile) -> Iterator[str]:
    """Fit a plane to the gripper's markers, whose depths follow from their sizes in the image."""
    centers = np.array(
        [
            estimate_frontal_center(corners, rig.markers.size)
            for ids, pixels in frame_corners
            for marker_id, corners in zip(
                ids, rig.calibration.undistort_points(pixels), strict=True
            )
            if marker_id in rig.markers.tracked_ids
        ]
    )
    normal = np.linalg.svd(centers - centers.mean(axis=0), full_matrices=False)[2][2]
    tilt = math.degrees(math.acos(min(abs(normal[2]), 1)))
    print_line(f"view: from {centers[:, 2].mean():.0f} mm, tilt {tilt:.0f} degrees")
    if tilt > _MAX_CAMERA_TILT:
        yield (
            f"the camera is tilted by {tilt:.0f} degrees relative to the gripper's markers. "
            "Mount them all in one plane, perpendicular to the optical axis."
        )
