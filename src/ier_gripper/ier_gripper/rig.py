"""The rig file: the settings of one gripper, its camera and its task."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ier_core.config.schema import REQUIRED, build_settings, setting, to_builtins
from ier_core.errors import InvalidInputError
from ier_core.system.console import format_command
from ier_core.system.files import prefix_errors, read_yaml
from ier_dynamixel.settings import Servo
from ier_gripper.geometry import GeometrySettings
from ier_gripper.joints import GripperBusSettings
from ier_gripper.rig_migration import to_format_1, upgrade_rig_tree
from ier_gripper.task.settings import (
    GripSettings,
    PoseSettings,
    RecoverySettings,
    RewardSettings,
    StepSettings,
)
from ier_vision.calibration import Calibration, read_calibration
from ier_vision.settings import CameraSettings, MarkerSettings

PAPER_RIG = Path(__file__).with_name("rigs") / "paper.yaml"


@dataclass(frozen=True)
class RigSettings:
    """The sections of a rig file. docs/rig-file.md lists their keys."""

    bus: GripperBusSettings = setting(REQUIRED, "The serial port, and each servo with its limits.")
    poses: PoseSettings = setting(REQUIRED, "The poses of the reset.")
    camera: CameraSettings = setting(CameraSettings(), "The camera and its calibration file.")
    markers: MarkerSettings = setting(MarkerSettings(), "The ArUco markers and the cube.")
    geometry: GeometrySettings = setting(GeometrySettings(), "The lengths of the parts.")
    step: StepSettings = setting(StepSettings(), "The timing of steps, episodes and resets.")
    recovery: RecoverySettings = setting(
        RecoverySettings(), "When faults pause training for an operator."
    )
    grip: GripSettings = setting(GripSettings(), "The thresholds for a held cube.")
    reward: RewardSettings = setting(RewardSettings(), "The terms of the reward.")

    def __post_init__(self) -> None:
        for name in ("open", "grasp"):
            for servo, angle in zip(self.bus.fingers, getattr(self.poses, name), strict=True):
                _validate_pose_angle(name, servo, angle)
        for name in ("lowered", "raised"):
            _validate_pose_angle(name, self.bus.lift, getattr(self.poses, name))
        if len(self.markers.finger_ids) not in (2, 4):
            raise InvalidInputError(
                "markers.finger_ids must list the two fingertips' markers, after those of both "
                "tip servos or of neither."
            )
        resting_y = self.geometry.lift_depth - self.markers.cube_size / 2
        if self.grip.max_cube_y >= resting_y:
            raise InvalidInputError(
                f"grip.max_cube_y must be below {resting_y:g}; got {self.grip.max_cube_y:g}. "
                "By geometry.lift_depth, a cube on the lowered lift would count as held."
            )

    @property
    def tip_ids(self) -> tuple[int, ...]:
        """The IDs of the left and right fingertips' markers."""
        return self.markers.finger_ids[-2:]

    def get_pose(self, finger_pose: str, lift_pose: str) -> list[float]:
        """Return the five joint angles in radians, from keys of `poses` as in "open", "raised"."""
        degrees = (*getattr(self.poses, finger_pose), getattr(self.poses, lift_pose))
        return [math.radians(angle) for angle in degrees]


@dataclass(frozen=True)
class RigFile(RigSettings):
    """RigSettings with the `path` of their file, which relative paths start from."""

    path: Path = PAPER_RIG

    @property
    def calibration_path(self) -> Path:
        return self.path.parent / Path(self.camera.calibration).expanduser()

    @cached_property
    def calibration(self) -> Calibration:
        """Read on first use, so that a rig can be checked and taught before it is calibrated."""
        calibration = read_calibration(self.calibration_path)
        with prefix_errors(self.calibration_path):
            calibration.validate_size(self.camera.width, self.camera.height)
        return calibration

    def get_signature(self) -> dict[str, Any]:
        """Return the values that define observations, actions and rewards; no ports or timeouts.

        Runs store the result and compare it on resume, so it keeps the keys of format 1.
        """
        fingers, calibration = self.bus.fingers, self.calibration
        return to_builtins(
            {
                "servos": {
                    servo.joint: to_format_1(to_builtins(servo), "servos") for servo in fingers
                },
                "markers": {
                    name: getattr(self.markers, name)
                    for name in ("size", "base_ids", "finger_ids", "cube_ids", "cube_size")
                },
                "calibration": {
                    "matrix": calibration.matrix.ravel().tolist(),
                    "distortion": calibration.distortion.tolist(),
                },
                "fingers": {
                    name: getattr(self.geometry, name)
                    for name in ("spacing", "proximal", "distal", "tip_radius")
                },
                "period": self.step.period,
                "grip": to_format_1(to_builtins(self.grip), "grip"),
                "reward": to_format_1(to_builtins(self.reward), "reward"),
            }
        )


def read_rig(path: Path | str = PAPER_RIG) -> RigFile:
    """Read a rig file of any format version. Raises InvalidInputError."""
    path = Path(path).expanduser().absolute()
    tree = read_yaml(path)
    with prefix_errors(path):
        return RigFile(**vars(build_settings(RigSettings, upgrade_rig_tree(tree))), path=path)


def _validate_pose_angle(pose_name: str, servo: Servo, angle: float) -> None:
    if not servo.limits[0] <= angle <= servo.limits[1]:
        raise InvalidInputError(
            f"poses.{pose_name} puts {servo.joint} at {angle:g} degrees, outside its limits "
            f"{list(servo.limits)}. Change either, or run {format_command('rig teach FILE')}."
        )
