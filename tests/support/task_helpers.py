"""Scripted actions for the gripper, and a simulated rig whose detections can be altered."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ier_gripper.rig import read_rig
from ier_gripper.task.env import GripperEnv
from ier_gripper.task.observation import ObservationBuilder
from ier_twin.rig import SimulatedRig

RIG = read_rig()
HOLD_ACTION = ObservationBuilder(RIG).targets_to_action(np.radians(RIG.poses.grasp))
RELEASE_ACTION = ObservationBuilder(RIG).targets_to_action(np.radians(RIG.poses.open))
FINGERTIP_BODIES = {"left_distal", "right_distal"}
# Target degrees for a stroke to the right. `benchmarks/gripper_task.py tune` finds none better.
STROKE = ((9.2, -15.1, 52.6, 35.8),)


def build_sweep_actions(stroke=STROKE):
    """Return the actions of one cycle: `stroke`, then its mirror image."""
    rightward = ObservationBuilder(RIG).targets_to_action(np.radians(stroke))
    return [*rightward, *rightward[:, [1, 0, 3, 2]]]


def load_final_policy(run_directory):
    from ier_core.inference.policy_loader import load_policy  # Loads torch.

    return load_policy(Path(run_directory), "final")


class FaultInjectingRig(SimulatedRig):
    """Applies the next function of the iterator `frame_filters` to each frame's detections."""

    def __init__(self, settings=RIG):
        super().__init__(settings)
        self.frame_filters = iter(())

    def read_sensors(self, after):
        snapshot = super().read_sensors(after)
        frame_filter = next(self.frame_filters, keep_detections)
        return replace(snapshot, detections=frame_filter(snapshot.detections))


def start_episode(task="sweep", settings=RIG, seed=0):
    """Return a GripperEnv on a FaultInjectingRig, after its reset."""
    rig = FaultInjectingRig(settings)
    rig.reset_state(np.random.default_rng(seed))
    env = GripperEnv(rig, settings, task, rig.run_quick_grasp)
    env.reset(seed=seed)
    return env


def keep_detections(detections):
    return detections


def hide_markers(*marker_ids):
    """Return a frame filter that removes `marker_ids`, and whatever is derived from them."""

    def filter_frame(detections):
        pixels, points = (
            {key: position for key, position in positions.items() if key not in marker_ids}
            for positions in (detections.pixels, detections.points)
        )
        if set(marker_ids) & set(RIG.markers.base_ids):
            return replace(detections, pixels=pixels, points={}, cube=None)
        cube = None if detections.cube.face in marker_ids else detections.cube
        return replace(detections, pixels=pixels, points=points, cube=cube)

    return filter_frame


def shift_cube(x, y):
    """Return a frame filter that moves the detected cube by (x, y) mm."""

    def filter_frame(detections):
        point = tuple(np.add(detections.cube.point, (x, y)))
        return replace(detections, cube=replace(detections.cube, point=point))

    return filter_frame
