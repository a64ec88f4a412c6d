"""The kinematic tree of the gripper and its lift, shared by the URDF and the twin's model.

Lengths are in meters and masses in kilograms. The base link's origin is midway between the base
joints, with x to the right as seen from the camera, y away from the camera, and z up.
"""

from dataclasses import dataclass
from typing import Literal

from ier_dynamixel.settings import Servo
from ier_gripper.joints import LIFT
from ier_gripper.rig import RigSettings

Vector = tuple[float, float, float]
BASE_LINK = "palm"
MM = 0.001
LIFT_CLEARANCE = 2 * MM  # From a centered cube to each edge of the lift.
_SERVO_MASS = 0.0167
_PART_MASS = 0.006
_ORIGIN = (0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Box:
    """An axis-aligned box in its link's frame. `size` holds the full edge lengths."""

    center: Vector
    size: Vector


@dataclass(frozen=True)
class Capsule:
    """A cylinder with hemispherical ends, in its link's frame."""

    start: Vector
    end: Vector
    radius: float
    rubber: bool = False  # A high-friction contact surface.


@dataclass(frozen=True)
class Joint:
    """The joint between a link and its parent, and the servo that drives it."""

    servo: Servo
    type: Literal["revolute", "prismatic"]
    axis: Vector
    ratio: float = 1.0  # Joint travel, in radians or meters, per radian of the servo.


@dataclass(frozen=True)
class Link:
    """A rigid body at `origin` in its parent's frame. The base link has no parent or joint."""

    name: str
    parent: str | None
    origin: Vector
    joint: Joint | None
    mass: float
    shapes: tuple[Box | Capsule, ...]
    markers: dict[int, Vector]  # Positions by marker ID. All markers face the camera.


def build_links(rig: RigSettings) -> list[Link]:
    """Return all links, parents before their children."""
    half_spacing, marker_y = rig.geometry.spacing / 2 * MM, get_marker_plane_offset(rig)
    housing = Box((0, 0, 6 * MM), (2 * half_spacing + 36 * MM, 28 * MM, 36 * MM))
    left_id, right_id = rig.markers.base_ids
    markers = {left_id: (-half_spacing, marker_y, 0.0), right_id: (half_spacing, marker_y, 0.0)}
    palm = Link(BASE_LINK, None, _ORIGIN, None, 0.1, (housing,), markers)
    return [palm, *_build_finger(rig, "left"), *_build_finger(rig, "right"), _build_lift(rig)]


def get_marker_plane_offset(rig: RigSettings) -> float:
    """Return the y of the gripper's markers: in front of the cube, so it cannot occlude them."""
    return -(rig.markers.cube_size / 2 + 4) * MM


def _build_finger(rig: RigSettings, side: str) -> tuple[Link, Link]:
    geometry, marker_y = rig.geometry, get_marker_plane_offset(rig)
    side_index = ("left", "right").index(side)
    x_sign = (-1.0, 1.0)[side_index]
    proximal_end, distal_z = (0.0, 0.0, -geometry.proximal * MM), -geometry.distal * MM
    tip_radius = geometry.tip_radius * MM
    proximal = Link(
        f"{side}_proximal",
        BASE_LINK,
        (x_sign * geometry.spacing / 2 * MM, 0, 0),
        Joint(rig.bus.get_servo(f"{side}_base"), "revolute", (0, x_sign, 0)),
        _SERVO_MASS + _PART_MASS,
        (Capsule(_ORIGIN, proximal_end, 9 * MM),),
        dict.fromkeys(rig.markers.finger_ids[side_index:-2:2], (0, marker_y, proximal_end[2])),
    )
    fingertip = Capsule((0, -12 * MM, distal_z), (0, 12 * MM, distal_z), tip_radius, rubber=True)
    distal = Link(
        f"{side}_distal",
        proximal.name,
        proximal_end,
        Joint(rig.bus.get_servo(f"{side}_tip"), "revolute", (0, x_sign, 0)),
        _PART_MASS,
        (Capsule(_ORIGIN, (0, 0, distal_z), 0.6 * tip_radius), fingertip),
        {rig.tip_ids[side_index]: (0, marker_y, distal_z)},
    )
    return proximal, distal


def _build_lift(rig: RigSettings) -> Link:
    """The lift is a solid column, so that the cube cannot fall under it."""
    servo, pinion_radius = rig.bus.lift, rig.geometry.pinion_radius * MM
    width = rig.markers.cube_size * MM + 2 * LIFT_CLEARANCE
    height = (servo.high - servo.low) * pinion_radius + 20 * MM
    lowered_angle = rig.get_pose("open", "lowered")[-1]
    top_at_zero_angle = -rig.geometry.lift_depth * MM - lowered_angle * pinion_radius
    column = Box((0, 0, -height / 2), (width, width, height))
    joint = Joint(servo, "prismatic", (0, 0, 1), pinion_radius)
    return Link(f"{LIFT}_column", BASE_LINK, (0, 0, top_at_zero_angle), joint, 0.03, (column,), {})
