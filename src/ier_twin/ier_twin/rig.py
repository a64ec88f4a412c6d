"""A Rig directly on MuJoCo. It has no bus and no images, but models their noise and latency."""

from collections.abc import Sequence

import mujoco
import numpy as np

from ier_gripper.description import LIFT_CLEARANCE, MM
from ier_gripper.rig import RigFile
from ier_gripper.task.interfaces import Event, SensorSnapshot
from ier_twin.camera.marker_projection import MarkerProjector
from ier_twin.simulation import Simulation
from ier_vision.pose_estimation import PoseEstimator

# Uniform ranges that are sampled once per episode.
FRICTION = (0.7, 1.1)  # Of the fingertips on the cube.
CORNER_NOISE = (0.1, 0.3)  # Standard deviation in pixels.
FRAME_DELAY = (0.02, 0.07)  # Seconds from exposure to arrival.
CAMERA_SHIFT = 0.003  # ± meters along each axis.
CAMERA_ROTATION = np.radians(0.5)  # ± radians about each axis.
# Uniform ranges that are sampled for each command or frame.
COMMAND_DELAY = (0.002, 0.03)  # Seconds.
SERVO_SKEW = 0.02  # ± seconds between a servo reading and its frame.

_AMBIENT_TEMPERATURE = 25.0
_SQUEEZE_SECONDS = 0.6
_MAX_CUBE_YAW = np.radians(4)  # The most that the tray allows.


class SimulatedRig:
    """Implements Rig. `now` is the agent's time; the physics advances only in `move` and `read`."""

    def __init__(self, settings: RigFile) -> None:
        self.simulation, self._settings = Simulation(settings), settings
        model = self.simulation.model
        self._projector = MarkerProjector(model, settings.markers, settings.calibration)
        self._estimator = PoseEstimator(settings.markers, settings.calibration)
        self._fingertip_geoms = [
            model.geom(f"{side}_distal_rubber").id for side in ("left", "right")
        ]
        self._nominal_camera_pose = model.cam_pos[0].copy(), model.cam_quat[0].copy()
        self._tick_angles = np.array([servo.table.tick_angle for servo in settings.bus.servos])
        self.reset_state(np.random.default_rng(0))

    def reset_state(self, rng: np.random.Generator) -> None:
        """Return to time 0, with the cube on the lift. All later randomness comes from `rng`."""
        model, (position, orientation) = self.simulation.model, self._nominal_camera_pose
        self._rng, self._time = rng, 0.0
        self._corner_noise = rng.uniform(*CORNER_NOISE)
        self._frame_delay = rng.uniform(*FRAME_DELAY)
        self._frame_phase = rng.uniform()
        model.geom_friction[self._fingertip_geoms, 0] = rng.uniform(*FRICTION)
        model.cam_pos[0] = position + CAMERA_SHIFT * rng.uniform(-1, 1, 3)
        model.cam_quat[0] = orientation
        mujoco.mju_quatIntegrate(model.cam_quat[0], rng.uniform(-1, 1, 3), CAMERA_ROTATION)
        self.simulation.reset_state(self._settings.get_pose("open", "lowered"))

    def run_quick_grasp(self) -> list[Event]:
        """Simulate a grasp, but teleport the lift: its travel takes 90 % of a reset's time."""
        settings, simulation = self._settings, self.simulation
        lowered, raised = (settings.get_pose("grasp", lift) for lift in ("lowered", "raised"))
        lift_travel = (raised[-1] - lowered[-1]) * settings.geometry.pinion_radius
        simulation.set_joint_angle(-1, raised[-1])
        x, yaw = self._rng.uniform(-1, 1, 2) * (LIFT_CLEARANCE / MM, _MAX_CUBE_YAW)
        simulation.place_cube(x, simulation.cube_point[1] - lift_travel, (0, 0, yaw))
        self.move_joints(raised)
        self.wait(_SQUEEZE_SECONDS)
        self._advance_to(self._time)
        simulation.set_joint_angle(-1, lowered[-1])
        self.move_joints(lowered)
        return []

    def now(self) -> float:
        return self._time

    def move_joints(self, angles: Sequence[float]) -> None:
        self._advance_to(self._time + self._rng.uniform(*COMMAND_DELAY))
        for index, servo in enumerate(self._settings.bus.servos):
            goal = servo.ticks_to_radians(servo.encode_goal(angles[index]))
            self.simulation.drive_joint(index, goal, servo.max_speed, servo.torque_limit)

    def wait(self, seconds: float) -> None:
        self._time += seconds

    def read_sensors(self, after: float) -> SensorSnapshot:
        simulation, rng, fps = self.simulation, self._rng, self._settings.camera.fps
        frame_index = int(max(after, simulation.time) * fps - self._frame_phase + 1.001)
        frame_time = (frame_index + self._frame_phase) / fps
        self._advance_to(frame_time)
        self._time = max(self._time, frame_time + self._frame_delay)
        ids, corners = self._projector.project_visible_markers(simulation.data)
        detections = self._estimator.estimate_positions(
            ids, rng.normal(corners, self._corner_noise)
        )
        angles = simulation.positions + simulation.velocities * SERVO_SKEW * rng.uniform(-1, 1)
        angles = (angles / self._tick_angles).round() * self._tick_angles
        temperatures = [_AMBIENT_TEMPERATURE] * len(angles)
        return SensorSnapshot(
            frame_time, angles.tolist(), simulation.loads.tolist(), temperatures, detections
        )

    def _advance_to(self, time: float) -> None:
        self.simulation.step(max(time - self.simulation.time, 0.0))
