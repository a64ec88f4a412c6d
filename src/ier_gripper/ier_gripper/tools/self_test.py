"""Move one joint at a time, slowly, then try resets and a long hold. Required before training."""

import argparse
import math
import shlex
import signal

from ier_core.errors import Failure, InvalidInputError, StepFault
from ier_core.system.console import format_command, get_logger, print_line
from ier_gripper.rig import RigFile
from ier_gripper.task.grasp_detection import GraspLost
from ier_gripper.task.grasp_observer import GraspObserver
from ier_gripper.task.interfaces import SensorSnapshot
from ier_gripper.task.reset import reset_grasp
from ier_gripper.tools.arguments import add_rig_argument, prompt_operator, read_writable_rig
from ier_gripper.tools.camera.check import check_camera
from ier_gripper.tools.direct_rig import DirectRig, open_direct_rig
from ier_gripper.tools.preflight import require_hardware
from ier_gripper.tools.self_test_result import get_result_path, write_result

logger = get_logger(__name__)

_SPEED_FRACTION = 0.25  # Of each servo's velocity limit.
_HOLD_DURATION = 30.0
_TIMEOUT_FACTOR = 2.0  # Times the nominal duration of a move.
_SETTLING_TIME = 1.0
_MISMATCH_LIMIT = 3  # Consecutive frames, so that one bad detection does not fail the test.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `ier rig test` to `parser`."""
    add_rig_argument(parser)
    parser.add_argument("--resets", type=int, default=3, help="how many must succeed (default: 3)")
    parser.add_argument("--yes", action="store_true", help="start without a prompt")


def run_tool(args: argparse.Namespace) -> int:
    """Test the rig's motion and resets, and return the exit code."""
    if args.resets < 1:
        raise InvalidInputError(f"--resets cannot be {args.resets}: give 1 or more.")
    rig = read_writable_rig(args.rig)
    require_hardware(rig)
    if problems := check_camera(rig):
        raise Failure("\n  - ".join(["the camera does not match the rig file:", *problems]))
    if not args.yes:
        prompt_operator(
            "The rig will move. Put the cube on the lift, and keep a hand on the power switch."
        )
    for signal_number in (signal.SIGTERM, signal.SIGHUP):  # Like Ctrl-C, these halt the servos.
        signal.signal(signal_number, signal.default_int_handler)
    with open_direct_rig(rig) as direct_rig:
        initial_snapshot = direct_rig.read_sensors(direct_rig.now())
        get_result_path(rig).unlink(missing_ok=True)
        _test_joints(direct_rig, rig, list(initial_snapshot.angles))
        _test_resets(direct_rig, rig, args.resets)
        _test_hold(direct_rig, rig)
    write_result(rig)
    command = format_command(f"gripper rig:={shlex.quote(str(args.rig))}")
    print_line(f"Passed. Train with {command}.")
    return 0


def _test_joints(direct_rig: DirectRig, rig: RigFile, pose: list[float]) -> None:
    """Move from `pose` to the home pose, and then each joint to both of its limits."""
    servos, home_pose = rig.bus.servos, rig.get_pose("open", "lowered")
    for index in reversed(range(len(servos))):  # The lift first, to clear the fingers.
        _move_joint(direct_rig, rig, pose, index, home_pose[index])
    for index, servo in enumerate(servos):
        for angle in (servo.low, servo.high, home_pose[index]):
            _move_joint(direct_rig, rig, pose, index, angle)
        logger.info("%s reaches both of its limits, %s.", servo, list(servo.limits))


def _test_resets(direct_rig: DirectRig, rig: RigFile, reset_count: int) -> None:
    for number in range(1, reset_count + 1):
        try:
            failures = [reason for _, reason in reset_grasp(direct_rig, rig)]
        except StepFault as fault:
            raise Failure(f"reset {number} failed: {fault}") from None
        logger.info("\n  ".join([f"Reset {number}: held at grasp {len(failures) + 1}.", *failures]))


def _test_hold(direct_rig: DirectRig, rig: RigFile) -> None:
    """Keep the last grasp: a servo detects overload only under a sustained load."""
    logger.info("Holding the cube for %g s.", _HOLD_DURATION)
    start_time = direct_rig.now()
    try:
        direct_rig.wait(_HOLD_DURATION)
        observation = GraspObserver(direct_rig, rig).observe_grasp(direct_rig.now())
    except (Failure, StepFault) as fault:
        elapsed = direct_rig.now() - start_time
        raise Failure(f"the hold failed after {elapsed:.0f} s: {fault}") from None
    if isinstance(observation.grasp, GraspLost):
        advice = "Tighten poses.grasp, or raise the fingers' `torque_limit`."
        raise Failure(f"the hold failed: the cube was {observation.grasp.reason}. {advice}")
    snapshot = observation.snapshot
    load, temperature = max(map(abs, snapshot.loads[:-1])), max(snapshot.temperatures)
    logger.info(f"Held, with finger loads up to {load:.0%} and servos up to {temperature:.0f} °C.")


def _move_joint(
    direct_rig: DirectRig, rig: RigFile, pose: list[float], index: int, angle: float
) -> None:
    """Slowly move the joint `index` to `angle` in radians, and update `pose`.

    Raises Failure if the joint does not arrive, or as soon as the camera contradicts the servos.
    """
    servo, frame_period = rig.bus.servos[index], 1 / rig.camera.fps
    velocities = [_SPEED_FRACTION * servo.max_speed for servo in rig.bus.servos]
    duration = abs(angle - pose[index]) / velocities[index]
    deadline = direct_rig.now() + _TIMEOUT_FACTOR * duration + _SETTLING_TIME
    pose[index] = angle
    direct_rig.move_joints(list(pose), velocities)
    arrival_time = direct_rig.now() + duration
    mismatch_count = 0
    while True:
        snapshot = direct_rig.read_sensors(direct_rig.now() - frame_period)
        mismatch = _describe_mismatch(rig, snapshot)
        mismatch_count = mismatch_count + 1 if mismatch else 0
        if mismatch_count >= _MISMATCH_LIMIT:
            raise Failure(f"while moving {servo}: {mismatch}")
        error_degrees = math.degrees(abs(snapshot.angles[index] - angle))
        has_arrived = error_degrees <= rig.step.position_tolerance
        if has_arrived and not mismatch and snapshot.time >= arrival_time:
            return
        if not has_arrived and snapshot.time > deadline:
            raise Failure(
                f"{servo} stopped {error_degrees:.0f} degrees short of {math.degrees(angle):.0f}. "
                "Remove the obstruction, or narrow its limits."
            )
        direct_rig.wait(frame_period)


def _describe_mismatch(rig: RigFile, snapshot: SensorSnapshot) -> str:
    """Return how the detected fingertips contradict the servo angles, or an empty string."""
    detections = snapshot.detections
    expected_points = rig.geometry.compute_fingertip_positions(snapshot.angles[:-1])
    for side, tip_id, point in zip(("left", "right"), rig.tip_ids, expected_points, strict=True):
        if tip_id not in detections.points:
            hidden_ids = [
                marker_id
                for marker_id in rig.markers.tracked_ids
                if marker_id not in detections.pixels
            ]
            return f"the camera cannot see the markers {hidden_ids}. Check the light and the view."
        distance = math.dist(detections.points[tip_id], point)
        if distance > rig.grip.contact_tolerance:
            return (
                f"the {side} fingertip is {distance:.0f} mm from where its servos put it. "
                "Check their `id`, `zero_position` and `reversed`, and the `geometry` section."
            )
    return ""
