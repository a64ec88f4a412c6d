"""The reward of one step. Points are complex numbers x + iy in mm, with y down."""

import math
from dataclasses import dataclass

from ier_gripper.rig import RigSettings
from ier_gripper.task.grasp_detection import GraspLost, GraspState
from ier_gripper.task.grasp_observer import GraspObservation
from ier_gripper.task.settings import RewardSettings


@dataclass(frozen=True)
class RewardTerms:
    """The terms of a step's reward: for holding the cube, moving it, and having it at the goal."""

    hold: float = 0.0
    move: float = 0.0
    goal: float = 0.0
    withheld_reason: str = ""  # Why the positive terms are 0, if they were withheld.

    @property
    def total(self) -> float:
        return self.hold + self.move + self.goal


def compute_reward(
    previous: GraspState, observed: GraspObservation, goal: complex | None, rig: RigSettings
) -> RewardTerms:
    """Return the reward for the step from `previous` to `observed`. `goal` is None in a sweep."""
    grasp, settings = observed.grasp, rig.reward
    if isinstance(grasp, GraspLost):
        return RewardTerms(withheld_reason=grasp.reason)
    if goal is None:
        move = settings.per_mm * _compute_travel(previous, grasp, settings)
    else:
        move = settings.per_mm * _compute_approach(previous, grasp, goal, settings)
    if reason := observed.invalid_reason or _find_violation(previous, grasp, rig):
        # A negative term stays, or a policy could retreat while hidden and gain by returning.
        return RewardTerms(move=min(move, 0.0), withheld_reason=reason)
    is_at_goal = goal is not None and abs(grasp.cube - goal) <= settings.goal_radius
    return RewardTerms(settings.hold, move, settings.at_goal if is_at_goal else 0.0)


def _find_violation(previous: GraspState, grasp: GraspState, rig: RigSettings) -> str:
    if grasp.face is None or grasp.face != previous.face:
        return "turned"
    return "tossed" if abs(grasp.offset - previous.offset) > rig.grip.max_step_slip else ""


def _compute_travel(previous: GraspState, grasp: GraspState, settings: RewardSettings) -> float:
    """Return the mm along x that both the camera and the servos measured, less the deadband."""
    cube_shift = (grasp.cube - previous.cube).real
    finger_shift = (grasp.fingertip_midpoint - previous.fingertip_midpoint).real
    travel = min(abs(cube_shift), finger_shift * math.copysign(1, cube_shift))
    return max(travel - settings.deadband, 0.0)


def _compute_approach(
    previous: GraspState, grasp: GraspState, goal: complex, settings: RewardSettings
) -> float:
    """Return signed mm, with no deadband, so that noise and any round trip sum to 0."""
    start, end = (max(abs(state.cube - goal), settings.goal_radius) for state in (previous, grasp))
    return start - end
