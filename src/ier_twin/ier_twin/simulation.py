"""The twin's physics. A joint's `index` is that in bus.servos, and angles are in radians."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np

from ier_gripper.description import MM
from ier_gripper.rig import RigSettings
from ier_twin.model import TIMESTEP, build_model
from ier_vision.detections import FloatArray, Point

_JAM_FRICTION_FACTOR = 100


class Simulation:
    """Starts with the fingers open, the cube on the lowered lift, and all torque disabled."""

    def __init__(self, rig: RigSettings) -> None:
        self.rig = rig
        self.model = build_model(rig)
        self.data = mujoco.MjData(self.model)
        joints = [self.model.joint(servo.joint) for servo in rig.bus.servos]
        self._qpos_indices = np.array([joint.qposadr[0] for joint in joints])
        self._dof_indices = np.array([joint.dofadr[0] for joint in joints])
        self._gear_ratios = self.model.actuator_gear[:, 0].copy()
        self._stall_torques = np.array([servo.specs.stall_torque for servo in rig.bus.servos])
        self._nominal_friction = self.model.dof_frictionloss[self._dof_indices]
        self._cube_joint = self.data.joint("cube")
        self.reset_state(rig.get_pose("open", "lowered"))

    def reset_state(self, angles: Sequence[float]) -> None:
        """Return to time 0, at rest at `angles` and with all torque disabled."""
        mujoco.mj_resetData(self.model, self.data)
        self._time_remainder = 0.0
        for index, angle in enumerate(angles):
            self.disable_torque(index)
            self.set_joint_angle(index, angle)

    def step(self, seconds: float) -> None:
        """Advance by a multiple of TIMESTEP, and carry the remainder over to the next call."""
        step_count, self._time_remainder = divmod(self._time_remainder + seconds, TIMESTEP)
        if step_count > 0:
            mujoco.mj_step(self.model, self.data, int(step_count))
            self.update_kinematics()

    def update_kinematics(self) -> None:
        """Recompute the poses of the bodies, markers and camera from the joint positions."""
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)

    @property
    def time(self) -> float:
        """Simulated seconds, including the remainder."""
        return self.data.time + self._time_remainder

    def drive_joint(
        self, index: int, goal: float, max_velocity: float, torque_limit: float
    ) -> None:
        """Move towards `goal` at up to `max_velocity`, which is in rad/s and may be inf.

        `torque_limit` is a fraction of the stall torque.
        """
        max_torque = torque_limit * self._stall_torques[index]
        # A blocked servo's setpoint leads its angle only by as much as saturates the motor.
        max_lead = max_torque / self.model.actuator_gainprm[index, 0]
        angle = self.data.qpos[self._qpos_indices[index]] * self._gear_ratios[index]
        setpoint = self.data.act[index] if self.model.actuator_forcerange[index, 1] else angle
        setpoint = min(max(setpoint, angle - max_lead), angle + max_lead)
        speed = min(max_velocity, math.tau / TIMESTEP)
        self.data.act[index] = setpoint
        self.data.ctrl[index] = math.copysign(speed, goal - setpoint)
        self.model.actuator_actrange[index] = sorted((setpoint, goal))
        self.model.actuator_forcerange[index] = (-max_torque, max_torque)

    def disable_torque(self, index: int) -> None:
        """Leave only the friction and damping of the gears on the joint."""
        self.model.actuator_forcerange[index] = 0

    @property
    def positions(self) -> FloatArray:
        """In radians, of shape (5,)."""
        return self.data.qpos[self._qpos_indices] * self._gear_ratios

    @property
    def velocities(self) -> FloatArray:
        """In rad/s, of shape (5,)."""
        return self.data.qvel[self._dof_indices] * self._gear_ratios

    @property
    def loads(self) -> FloatArray:
        """Each motor's output as a signed fraction of its stall torque, of shape (5,)."""
        return self.data.actuator_force / self._stall_torques

    @property
    def cube_point(self) -> Point:
        """The cube's true center in the task's frame: mm, with x to the right and y down."""
        x, _, z = self._cube_joint.qpos[:3].tolist()
        return x / MM, -z / MM

    @property
    def is_cube_held(self) -> bool:
        """Whether both fingertips push on the cube, and nothing else does."""
        return self.get_cube_contacts() == {"left_distal", "right_distal"}

    def get_cube_contacts(self) -> set[str]:
        """Return the names of the bodies that push on the cube. The tray's is "world"."""
        cube_id, contacts = self.model.geom("cube").id, self.data.contact
        is_active = contacts.efc_address >= 0
        has_force = self.data.efc_force[contacts.efc_address[is_active]] > 0
        geom_pairs = contacts.geom[is_active][has_force].tolist()
        geom_ids = [sum(pair) - cube_id for pair in geom_pairs if cube_id in pair]
        return {self.model.body(self.model.geom_bodyid[geom_id]).name for geom_id in geom_ids}

    def place_cube(self, x: float, y: float, rotation: Sequence[float] = (0, 0, 0)) -> None:
        """Put the cube at rest at the `cube_point` (x, y). `rotation` is a vector, with z up."""
        self._cube_joint.qpos = (x * MM, 0, -y * MM, 1, 0, 0, 0)
        mujoco.mju_quatIntegrate(self._cube_joint.qpos[3:], np.array(rotation, float), 1)
        self._cube_joint.qvel = 0
        self.update_kinematics()

    def set_joint_angle(self, index: int, angle: float) -> None:
        """Put a joint at rest at `angle`."""
        self.data.qpos[self._qpos_indices[index]] = angle / self._gear_ratios[index]
        self.data.qvel[self._dof_indices[index]] = 0
        self.update_kinematics()

    def set_jammed(self, index: int, is_jammed: bool = True) -> None:
        """Raise a joint's friction above what its servo can overcome, or restore it."""
        friction = self._nominal_friction[index] * (_JAM_FRICTION_FACTOR if is_jammed else 1)
        self.model.dof_frictionloss[self._dof_indices[index]] = friction
