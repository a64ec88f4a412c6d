"""Classify one snapshot as held or lost. Points are complex numbers x + iy in mm, with y down."""

import cmath
import math
from dataclasses import dataclass

from ier_gripper.rig import RigSettings
from ier_gripper.task.interfaces import SensorSnapshot


@dataclass(frozen=True)
class GraspState:
    """A cube that is above the lift and between the fingertips."""

    cube: complex  # The cube's center.
    offset: complex  # The cube's center relative to the midpoint of the fingertip markers.
    fingertip_midpoint: complex  # By forward kinematics, so independent of tracking errors.
    face: int | None  # The ID of the marker that faces the camera; None if the cube is turned.


@dataclass(frozen=True)
class GraspLost:
    """A cube that is not held. `reason` completes "the cube was", and is stored in steps.csv."""

    reason: str


def classify_grasp(snapshot: SensorSnapshot, rig: RigSettings) -> GraspState | GraspLost | None:
    """Return the state of the grasp, or None if too few markers are visible to decide."""
    cube, points = snapshot.detections.cube, snapshot.detections.points
    half_size, tolerance = rig.markers.cube_size / 2, rig.grip.contact_tolerance
    contact_distance = half_size + rig.geometry.tip_radius  # Cube center to fingertip center.
    if cube and cube.point[1] > rig.grip.max_cube_y:
        return GraspLost("dropped")

    left, right = (
        complex(*tip) for tip in rig.geometry.compute_fingertip_positions(snapshot.angles[:4])
    )
    if not (cube and set(rig.markers.tracked_ids) <= set(points)):
        if cube and cube.turned:
            return GraspLost("turned over a marker")  # Caused by the policy, so not a fault.
        # Empty fingers may occlude each other's markers, and a fallen cube may show none. If the
        # camera works and the servo angles exclude a grasp, it is a drop and not lost tracking.
        max_distance = math.hypot(contact_distance + tolerance, half_size)
        could_hold = contact_distance - tolerance <= abs(right - left) / 2 <= max_distance
        return GraspLost("dropped") if points and not could_hold else None

    center = complex(*cube.point)
    tips = [complex(*points[marker_id]) for marker_id in rig.tip_ids]
    # A cube that is turned out of the image plane is wider, and its center is less certain.
    tolerance += half_size / 2 if cube.turned else 0
    for side, tip in zip((-1, 1), tips, strict=True):
        local = (tip - center) * cmath.rect(1, -cube.angle)  # In the cube's frame.
        if abs(side * local.real - contact_distance) > tolerance or abs(local.imag) > half_size:
            return GraspLost("not between the fingertips")
    face = None if cube.turned else cube.face
    return GraspState(center, center - sum(tips) / 2, (left + right) / 2, face)
