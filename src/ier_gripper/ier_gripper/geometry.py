"""The rig file's `geometry` section, and the fingers' forward kinematics.

Positions are in mm from midway between the base joints, with x to the right as seen from the camera
and y down. A finger joint's angle is 0 when it is straight, and positive toward the other finger.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from ier_core.config.schema import setting
from ier_vision.detections import Point


@dataclass(frozen=True)
class GeometrySettings:
    """The gripper's dimensions in mm."""

    spacing: float = setting(64.0, "Distance between the two base joints in mm.", low=20, high=500)
    proximal: float = setting(
        64.0, "Distance from a base joint to its tip joint in mm.", low=10, high=500
    )
    distal: float = setting(
        35.0, "Distance from a tip joint to the fingertip's center in mm.", low=10, high=500
    )
    tip_radius: float = setting(8.0, "Radius of a fingertip in mm.", low=2, high=50)
    lift_depth: float = setting(
        190.0, "Distance from the base joints down to the lowered lift in mm.", above=0
    )
    pinion_radius: float = setting(14.0, "Lift travel in mm per radian of its servo.", above=0)

    def compute_fingertip_positions(self, angles: Sequence[float]) -> tuple[Point, Point]:
        """Return the centers of the left and right fingertips.

        `angles` is in radians: left base, right base, left tip, right tip.
        """
        left_base, right_base, left_tip, right_tip = angles
        mirrored_x, y = self._compute_right_fingertip(left_base, left_tip)
        return (-mirrored_x, y), self._compute_right_fingertip(right_base, right_tip)

    def _compute_right_fingertip(self, base_angle: float, tip_angle: float) -> Point:
        distal_angle = base_angle + tip_angle
        inward = self.proximal * math.sin(base_angle) + self.distal * math.sin(distal_angle)
        downward = self.proximal * math.cos(base_angle) + self.distal * math.cos(distal_angle)
        return self.spacing / 2 - inward, downward
