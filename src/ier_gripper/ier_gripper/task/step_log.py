"""One step's row in steps.csv."""

import math
from collections.abc import Sequence

from ier_gripper.rig import RigSettings
from ier_gripper.task.interfaces import SensorSnapshot
from ier_gripper.task.reward import RewardTerms
from ier_vision.detections import Detections

_NAN_POINT = (math.nan, math.nan)


def build_step_row(
    rig: RigSettings,
    command_time: float,
    targets: Sequence[float],
    snapshot: SensorSnapshot | None,
    goal: complex | None,
    reward: RewardTerms,
) -> dict[str, float | str]:
    """Return the columns that docs/gripper.md lists, with NaN for what was not measured.

    `targets` are in radians, and the row's angles in degrees.
    """
    nans = [math.nan] * len(targets)
    snapshot = snapshot or SensorSnapshot(math.nan, nans, nans, nans, Detections({}, {}, None))
    row: dict[str, float] = {"command_time": command_time, "reading_time": snapshot.time}
    for index, servo in enumerate(rig.bus.servos):
        row[f"{servo.joint}_target"] = math.degrees(targets[index])
        row[f"{servo.joint}_angle"] = math.degrees(snapshot.angles[index])
        row[f"{servo.joint}_load"] = snapshot.loads[index]
        row[f"{servo.joint}_temperature"] = snapshot.temperatures[index]
    for marker_id in rig.markers.tracked_ids:
        pixel = snapshot.detections.pixels.get(marker_id, _NAN_POINT)
        row[f"marker_{marker_id}_u"], row[f"marker_{marker_id}_v"] = pixel
    cube = snapshot.detections.cube
    row["cube_x"], row["cube_y"] = cube.point if cube else _NAN_POINT
    row["cube_angle"] = math.degrees(cube.angle) if cube else math.nan
    row["cube_face"] = cube.face if cube else math.nan
    if goal is not None:
        row |= {"goal_x": goal.real, "goal_y": goal.imag, "reward_goal": reward.goal}
    row |= {"reward_hold": reward.hold, "reward_move": reward.move}
    rounded = {column: round(float(value), 4) for column, value in row.items()}
    return {**rounded, "unpaid": reward.withheld_reason}
