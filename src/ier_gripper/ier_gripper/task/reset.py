"""The autonomous reset: open, raise the lift, grasp, lower the lift, check the grasp, and retry."""

import math
from collections.abc import Sequence

from ier_gripper.rig import RigSettings
from ier_gripper.task.faults import GraspFailedFault, JointBlockedFault, TrackingLostFault
from ier_gripper.task.grasp_detection import GraspLost, GraspState
from ier_gripper.task.grasp_observer import GraspObserver
from ier_gripper.task.interfaces import Event, Rig

_REGRASP_EVENT = "regrasp"
_SETTLE_SECONDS = 0.5  # For the cube to slide down the tray, or for the fingers to squeeze.
_MAX_REST_MOTION = math.radians(1)  # Between two snapshots, as the norm over all joints.
_TIMEOUT_FACTOR = 2.0  # A loaded servo is slower than its max_velocity.
_FINGER_INDICES, _LIFT_INDICES = range(4), (4,)


def reset_grasp(rig: Rig, settings: RigSettings) -> list[Event]:
    """Leave the cube held above the lowered lift, and return an event for each failed grasp.

    Raises GraspFailedFault, with the fingers open, after step.max_grasp_attempts failures.
    """
    failures: list[str] = []
    for _ in range(settings.step.max_grasp_attempts):
        _move_to_pose(rig, settings, "open", "lowered", (*_FINGER_INDICES, *_LIFT_INDICES))
        rig.wait(_SETTLE_SECONDS)
        _move_to_pose(rig, settings, "open", "raised", _LIFT_INDICES)
        _move_to_pose(rig, settings, "grasp", "raised", ())
        _move_to_pose(rig, settings, "grasp", "lowered", _LIFT_INDICES)
        failure = _find_grasp_failure(rig, settings)
        if not failure:
            return [(_REGRASP_EVENT, reason) for reason in failures]
        failures.append(failure)
    _move_to_pose(rig, settings, "open", "lowered", _FINGER_INDICES)
    raise GraspFailedFault(
        f"{len(failures)} grasps failed, the last with: {failures[-1].rstrip('.')}. "
        "Put the cube on the lift, with a marker towards the camera."
    )


def _find_grasp_failure(rig: Rig, settings: RigSettings) -> str:
    """Return why the grasp failed, or "". Lost tracking counts: the cube may be lying askew."""
    try:
        grasp = GraspObserver(rig, settings).observe_grasp(rig.now()).grasp
    except TrackingLostFault as fault:
        return str(fault)
    match grasp:
        case GraspLost():
            return f"the cube was {grasp.reason}"
        case GraspState(face=None):
            return "the cube was askew"
    is_off_center = abs(grasp.offset) > settings.grip.max_step_slip
    return "the cube was held by its edge" if is_off_center else ""


def _move_to_pose(
    rig: Rig, settings: RigSettings, finger_pose: str, lift_pose: str, free_indices: Sequence[int]
) -> None:
    """Wait until all joints are at rest. Those at `free_indices` must reach their targets."""
    servos, targets = settings.bus.servos, settings.get_pose(finger_pose, lift_pose)
    max_travel_time = max((servo.high - servo.low) / servo.max_speed for servo in servos)
    rig.move_joints(targets)
    deadline = rig.now() + _TIMEOUT_FACTOR * max_travel_time + _SETTLE_SECONDS
    snapshot = rig.read_sensors(rig.now() + _SETTLE_SECONDS / 5)
    while True:
        previous, snapshot = snapshot, rig.read_sensors(snapshot.time + _SETTLE_SECONDS / 10)
        errors = {i: math.degrees(abs(snapshot.angles[i] - targets[i])) for i in free_indices}
        blocked = [i for i, error in errors.items() if error > settings.step.position_tolerance]
        is_at_rest = math.dist(previous.angles, snapshot.angles) < _MAX_REST_MOTION
        is_timed_out = snapshot.time > deadline
        if not blocked and (is_at_rest or is_timed_out):
            return
        if is_timed_out:
            index = blocked[0]
            raise JointBlockedFault(
                f"{servos[index]} stopped {errors[index]:.0f} degrees short of its "
                f"'{lift_pose if index in _LIFT_INDICES else finger_pose}' pose. Clear its way."
            )
