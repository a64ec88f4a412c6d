"""The MuJoCo model: the rig's links and servos, the cube, the tray and the camera."""

import math

import mujoco
import numpy as np

from ier_gripper.description import (
    LIFT_CLEARANCE,
    MM,
    Box,
    Capsule,
    Joint,
    Link,
    build_links,
    get_marker_plane_offset,
)
from ier_gripper.rig import RigSettings

TIMESTEP = 0.004  # s
CAMERA_DISTANCE = 0.3  # m, from the plane of the markers.
CUBE_MASS = 0.03  # kg
RUBBER_FRICTION = 0.9
_TORSIONAL_FRICTION = 3 * MM  # The size of a squeezed fingertip's contact patch.
PLASTIC_FRICTION = 0.3
TRAY_FRICTION = 0.1

# Estimates by joint type, as fractions of stall torque: gear friction, and gain per radian.
# An XL-320 is compliant at its factory gain, and the lift's rack holds the cube without power.
_FRICTION_AND_GAIN = {"revolute": (0.025, 1.6), "prismatic": (0.06, 4.0)}
_LIFT_OVERTRAVEL = math.radians(5)  # From the lift's limits to the ends of its rack.
_MOTOR_TIME_CONSTANT = 0.025  # Seconds for an unloaded motor to reach 63 % of its speed.

_FACING_CAMERA = (1, 0, 0, 0, 0, 1)  # A marker's or camera's x and y axes.
_CUBE_FACE_AXES = (
    _FACING_CAMERA,
    (0, 1, 0, 0, 0, 1),
    (-1, 0, 0, 0, 0, 1),
    (0, -1, 0, 0, 0, 1),
    (1, 0, 0, 0, 1, 0),
    (1, 0, 0, 0, -1, 0),
)
_INVISIBLE_GROUP = 3
_BOX, _CAPSULE = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CAPSULE


def build_model(rig: RigSettings) -> mujoco.MjModel:
    """Compile the model of `rig`, in SI units with z up. The actuators follow bus.servos."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.option.timestep = TIMESTEP
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # Hard friction and stiff contacts, or a squeezed cube would creep and penetrate the tips.
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = 50
    spec.default.geom.solref = (2.5 * TIMESTEP, 1)
    spec.default.geom.solimp = (0.95, 0.99, 0.001, 0.5, 2)
    spec.default.geom.friction = (PLASTIC_FRICTION, 0, 0)
    # A collision needs a geom with a nonzero contype: the cube or a fingertip.
    spec.default.geom.contype = 0

    links = build_links(rig)
    for link in links:
        _add_link(spec, link)
    joints = {link.joint.servo: link.joint for link in links if link.joint}
    for servo in rig.bus.servos:
        _add_servo(spec, joints[servo])
    _add_cube(spec, rig)
    _add_tray(spec, rig)
    camera_z = -(rig.geometry.lift_depth / 2 - 5) * MM
    camera_y = get_marker_plane_offset(rig) - CAMERA_DISTANCE
    camera = spec.worldbody.add_camera(name="camera", pos=(0, camera_y, camera_z))
    _set_orientation(camera, _FACING_CAMERA)
    return spec.compile()


def _add_link(spec: mujoco.MjSpec, link: Link) -> None:
    parent = spec.body(link.parent) if link.parent else spec.worldbody
    body = parent.add_body(name=link.name, pos=link.origin)
    for shape in link.shapes:
        geom = body.add_geom(mass=link.mass / len(link.shapes), rgba=(0.3, 0.32, 0.36, 1))
        match shape:
            case Box():
                geom.type, geom.pos, geom.size = _BOX, shape.center, np.divide(shape.size, 2)
            case Capsule():
                geom.type, geom.fromto = _CAPSULE, shape.start + shape.end
                geom.size[0] = shape.radius
                if shape.rubber:
                    geom.name, geom.contype = f"{link.name}_rubber", 1
                    geom.condim, geom.friction = 4, (RUBBER_FRICTION, _TORSIONAL_FRICTION, 0)
                    geom.rgba = (0.15, 0.15, 0.15, 1)
    for marker_id, position in link.markers.items():
        _set_orientation(body.add_site(name=f"marker_{marker_id}", pos=position), _FACING_CAMERA)
    if link.joint:
        joint_types = mujoco.mjtJoint
        body.add_joint(
            name=link.joint.servo.joint,
            type=joint_types.mjJNT_HINGE
            if link.joint.type == "revolute"
            else joint_types.mjJNT_SLIDE,
            axis=link.joint.axis,
        )


def _add_servo(spec: mujoco.MjSpec, joint: Joint) -> None:
    """Add a geared DC motor under proportional control, whose setpoint ramps to the goal.

    The torque limit caps the drive voltage, as it does in a Dynamixel, so back EMF (the damping)
    makes it a speed limit too.
    """
    name, specs = joint.servo.joint, joint.servo.specs
    friction, gain = _FRICTION_AND_GAIN[joint.type]
    damping = specs.stall_torque / specs.free_speed / joint.ratio**2
    dof = spec.joint(name)
    if joint.type == "prismatic":  # Nothing but the driver keeps a finger within its limits.
        dof.limited = True
        dof.range = (
            np.add((joint.servo.low, joint.servo.high), (-_LIFT_OVERTRAVEL, _LIFT_OVERTRAVEL))
            * joint.ratio
        )
    dof.damping[0], dof.armature = damping, damping * _MOTOR_TIME_CONSTANT
    dof.frictionloss = friction * specs.stall_torque / joint.ratio
    dof.solref_friction, dof.solimp_friction = (2 * TIMESTEP, 1), (0.999, 0.999, 0.001, 0.5, 2)
    motor = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    motor.set_to_intvelocity(kp=gain * specs.stall_torque)
    motor.gear[0] = 1 / joint.ratio
    motor.actlimited, motor.actrange = True, (-1, 1)
    motor.forcelimited, motor.forcerange = True, (-1, 1)


def _add_cube(spec: mujoco.MjSpec, rig: RigSettings) -> None:
    half_size = rig.markers.cube_size / 2 * MM
    cube = spec.worldbody.add_body(
        name="cube", pos=(0, 0, half_size - rig.geometry.lift_depth * MM)
    )
    cube.add_freejoint(name="cube")
    cube.add_geom(
        name="cube",
        type=_BOX,
        size=(half_size,) * 3,
        mass=CUBE_MASS,
        contype=3,
        friction=(TRAY_FRICTION, 0, 0),  # A contact takes the larger friction of its two geoms.
        rgba=(0.85, 0.85, 0.82, 1),
    )
    for marker_id, axes in zip(rig.markers.cube_ids, _CUBE_FACE_AXES, strict=False):
        normal = np.cross(axes[:3], axes[3:])
        _set_orientation(cube.add_site(name=f"marker_{marker_id}", pos=half_size * normal), axes)
    spec.body("lift_column").geoms[0].friction[0] = TRAY_FRICTION


def _add_tray(spec: mujoco.MjSpec, rig: RigSettings) -> None:
    """Add a low-friction funnel around the lift, inside invisible walls. Only the cube collides."""
    floor_z = -rig.geometry.lift_depth * MM
    inner_extent = rig.markers.cube_size / 2 * MM + LIFT_CLEARANCE
    finger_reach = (rig.geometry.spacing / 2 + rig.geometry.proximal) * MM
    half_width, half_depth = finger_reach + inner_extent, 1.7 * inner_extent
    half_thickness, up = 10 * MM, np.array([0.0, 0, 1])
    for direction, outer_extent, half_span, slope in (
        *(((x, 0, 0), half_width, half_depth, math.radians(30)) for x in (-1, 1)),
        *(((0, y, 0), half_depth, half_width, math.radians(40)) for y in (-1, 1)),
    ):
        outward = np.array(direction, float)
        uphill = math.cos(slope) * outward + math.sin(slope) * up
        normal = math.cos(slope) * up - math.sin(slope) * outward
        ramp_half_length = (outer_extent - inner_extent) / math.cos(slope) / 2
        ramp_start = inner_extent * outward + floor_z * up
        ramp_center = ramp_start + ramp_half_length * uphill - half_thickness * normal
        wall_center = (outer_extent + half_thickness) * outward + floor_z / 2 * up
        for center, half_length, x_axis, group in (
            (ramp_center, ramp_half_length, uphill, 0),
            (wall_center, -floor_z / 2, up, _INVISIBLE_GROUP),
        ):
            geom = spec.worldbody.add_geom(
                type=_BOX,
                pos=center,
                size=(half_length, half_span, half_thickness),
                group=group,
                conaffinity=2,
                friction=(TRAY_FRICTION, 0, 0),
                rgba=(0.45, 0.55, 0.7, 1),
            )
            _set_orientation(geom, (*x_axis, *np.cross(up, outward)))


def _set_orientation(element: mujoco.MjsGeom, axes: tuple[float, ...]) -> None:
    element.alt.type, element.alt.xyaxes = mujoco.mjtOrientation.mjORIENTATION_XYAXES, axes
