import math
from itertools import pairwise

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from ier_gripper.task.grasp_detection import GraspState, classify_grasp
from ier_gripper.task.grasp_observer import GraspObservation
from ier_gripper.task.interfaces import SensorSnapshot
from ier_gripper.task.reward import compute_reward
from ier_twin.camera.marker_projection import MarkerProjector
from ier_twin.rig import SimulatedRig
from ier_vision.marker_pose import UNIT_CORNERS, solve_marker_poses
from support.camera_helpers import ESTIMATOR, HELD_CUBE_POINT, RIG, StaticTwin


def project_corners(simulation):
    return MarkerProjector(simulation.model, RIG.markers, RIG.calibration).project_visible_markers(
        simulation.data
    )


@pytest.fixture
def simulation():
    return StaticTwin().simulation


@pytest.mark.parametrize(("x", "y", "angle"), [(0, 98, 0), (12, 110, 0.3), (-40, 150, -0.6)])
def test_exact_corners_give_the_true_position_and_angle(simulation, x, y, angle):
    simulation.place_cube(x, y, (0, angle, 0))
    detections = ESTIMATOR.estimate_positions(*project_corners(simulation))
    assert detections.cube.point == pytest.approx((x, y), abs=0.05)
    assert detections.cube.angle == pytest.approx(angle, abs=0.001)
    assert (detections.cube.face, detections.cube.turned) == (7, False)
    assert detections.points[1] == pytest.approx((-RIG.geometry.spacing / 2, 0), abs=0.01)


@pytest.mark.parametrize("roll", [0.2, math.pi])
def test_positions_are_invariant_to_camera_roll(simulation, roll):
    simulation.place_cube(10, 105)
    axes = simulation.data.cam_xmat[0].reshape(3, 3)
    axes[:] = axes @ cv2.Rodrigues(np.array([0, 0, roll]))[0]
    assert ESTIMATOR.estimate_positions(*project_corners(simulation)).cube.point == pytest.approx(
        (10, 105), abs=0.01
    )


@pytest.mark.parametrize("angle", range(0, 360, 45))
@pytest.mark.parametrize("tilt", [0, 40])
def test_one_of_the_two_poses_is_the_true_one(angle, tilt):
    rotation = np.diag([1.0, -1, -1])
    for vector in ((0, 0, angle), (0, tilt, 0)):
        rotation = cv2.Rodrigues(np.radians(vector))[0] @ rotation
    corners = UNIT_CORNERS * 18 @ rotation.T + (0, 60, 300)
    best = min(
        solve_marker_poses(corners[:, :2] / corners[:, 2:], 18),
        key=lambda pose: pose.reprojection_error,
    )
    assert best.center == pytest.approx([0, 60, 300], abs=0.5)
    assert best.inward_normal == pytest.approx(-rotation[:, 2], abs=0.01)


@pytest.mark.parametrize("axis", [(1, 0, 0), (0, 0, 1), (-0.7, 0, 0.7)])
@pytest.mark.parametrize("noise", [0.06, 0.3])
def test_a_stationary_tilted_cube_stays_grasped_and_gets_no_displacement_reward(axis, noise):
    rig, rng = SimulatedRig(RIG), np.random.default_rng(100)
    rig.run_quick_grasp()
    simulation = rig.simulation
    simulation.place_cube(*simulation.cube_point, np.radians(10) * np.array(axis))
    ids, corners = project_corners(simulation)
    snapshots = [
        SensorSnapshot(
            0,
            simulation.positions,
            [],
            [],
            ESTIMATOR.estimate_positions(ids, rng.normal(corners, noise)),
        )
        for _ in range(500)
    ]
    observations = [
        GraspObservation(snapshot, classify_grasp(snapshot, RIG)) for snapshot in snapshots
    ]
    assert all(isinstance(observation.grasp, GraspState) for observation in observations)
    assert (
        sum(
            compute_reward(previous.grasp, current, None, RIG).move
            for previous, current in pairwise(observations)
        )
        == 0
    )
    # The reward also uses the servo angles, so check the camera's estimate separately.
    assert (
        np.ptp([observation.grasp.cube.real for observation in observations]) < RIG.reward.deadband
    )


def test_a_cube_with_two_visible_faces_is_located_and_flagged_as_turned(simulation):
    simulation.place_cube(0, 135, (0, 0, math.radians(40)))
    ids, corners = project_corners(simulation)
    assert len(set(ids) & set(RIG.markers.cube_ids)) == 2
    cube = ESTIMATOR.estimate_positions(ids, corners).cube
    assert cube.turned
    assert cube.point == pytest.approx((0, 135), abs=0.3)


def test_the_frontal_face_is_reported(simulation):
    simulation.place_cube(*HELD_CUBE_POINT, (0, 0, math.pi / 2))
    cube = ESTIMATOR.estimate_positions(*project_corners(simulation)).cube
    assert (cube.face, cube.turned) == (10, False)


def test_without_a_base_marker_there_are_pixels_but_no_points(simulation):
    ids, corners = project_corners(simulation)
    detections = ESTIMATOR.estimate_positions(
        [40 if marker_id == 1 else marker_id for marker_id in ids], corners
    )
    assert set(detections.pixels) == {2, 3, 4, 5, 6}
    assert (detections.points, detections.cube) == ({}, None)


@pytest.mark.parametrize(("extra_id", "ambiguous"), [(7, {7}), (8, {7, 8})])
def test_a_second_cube_marker_at_a_conflicting_position_is_ambiguous(
    simulation, extra_id, ambiguous
):
    ids, corners = project_corners(simulation)
    extra_corners = corners[ids.index(7)] + (200, 0)
    detections = ESTIMATOR.estimate_positions(
        [*ids, extra_id], np.concatenate([corners, [extra_corners]])
    )
    assert detections.cube is None
    assert set(detections.ambiguous) == ambiguous


def test_everything_is_missing_from_an_empty_frame():
    assert (
        ESTIMATOR.estimate_positions([], np.empty((0, 4, 2))).describe_missing((1, 2))
        == "marker 1, marker 2, the cube"
    )


@given(arrays(float, (2, 4, 2), elements=st.floats(-6, 6)), st.floats(0.3, 3))
def test_any_convex_corners_give_finite_results(errors, scale):
    square = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * 18
    faces = (square + errors) * scale + [[(300, 240)], [(360, 240)]]
    corners = np.array([square + np.array([260, 50]), square + np.array([390, 50]), *faces])
    for count in (3, 4):
        cube = ESTIMATOR.estimate_positions([1, 2, 7, 8][:count], corners[:count]).cube
        assert cube is None or np.isfinite([*cube.point, *cube.pixel, cube.angle]).all()
        assert cube or count == 4
