"""The gripper task as a Gymnasium Env, on any Rig."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from ier_core.config import schema
from ier_core.errors import InvalidInputError
from ier_core.storage.log_records import EventKind
from ier_core.system.files import read_text
from ier_gripper.rig import RigFile
from ier_gripper.task.faults import GraspFailedFault, OverloadFault
from ier_gripper.task.grasp_detection import GraspLost, GraspState
from ier_gripper.task.grasp_observer import GraspObserver
from ier_gripper.task.interfaces import Event, Rig
from ier_gripper.task.observation import OBSERVATION_BOUND, ObservationBuilder
from ier_gripper.task.reset import reset_grasp
from ier_gripper.task.reward import RewardTerms, compute_reward
from ier_gripper.task.step_log import build_step_row
from ier_gripper.task.task_settings import GripperTaskSettings, build_schedule_metadata

Vector = NDArray[np.float32]


class GripperEnv(gymnasium.Env[Vector, Vector]):
    """The `task` ("sweep" or "goal") on `rig`. ObservationBuilder defines both spaces.

    `grasp_cube` replaces `reset_grasp`: it must leave the cube held, and returns its events.
    """

    def __init__(
        self,
        rig: Rig,
        settings: RigFile,
        task: str = "sweep",
        grasp_cube: Callable[[], Sequence[Event]] | None = None,
    ) -> None:
        task = schema.build_settings(GripperTaskSettings, {"task": task}).task
        self.rig, self.settings, self.task = rig, settings, task
        self.grasp_observer = GraspObserver(rig, settings)
        self.observation_builder = ObservationBuilder(settings)
        self._grasp_cube = grasp_cube or partial(reset_grasp, rig, settings)
        self._grasp: GraspState | None = None  # None between episodes.
        self._goal: complex | None = None
        self._pending_events: list[Event] = []  # Kept until a reset succeeds.
        size = self.observation_builder.get_size(has_goal=task == "goal")
        self.observation_space = Box(-OBSERVATION_BOUND, OBSERVATION_BOUND, (size,))
        self.action_space = Box(-1, 1, self.observation_builder.low.shape)
        self.metadata = build_schedule_metadata(settings.step) | {
            "render_modes": [],
            "meaning": {"task": task, **settings.get_signature()},
            "files": {
                "rig.yaml": read_text(settings.path),
                "camera.yaml": settings.calibration.to_yaml(),
            },
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self._grasp, self._step_count = None, 0
        if self.task == "goal":
            ranges = self.settings.reward.goal_x, self.settings.reward.goal_y
            self._goal = complex(*(self.np_random.uniform(low, high) for low, high in ranges))
        self._pending_events += self._grasp_cube()
        self._on_grasped()
        # Between episodes, the ResetCoordinator detects a moved camera.
        self.grasp_observer.accept_camera_pose()
        observed = self.grasp_observer.observe_grasp(self.rig.now())
        if isinstance(observed.grasp, GraspLost):
            raise GraspFailedFault(f"the cube was {observed.grasp.reason} just after the reset.")
        self._grasp = observed.grasp
        self._observation = self.observation_builder.build_observation(
            observed.snapshot, observed.grasp.cube, self._goal
        )
        events, self._pending_events = self._pending_events, []
        return self._observation.copy(), {"events": events}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        previous_grasp, settings, builder = self._grasp, self.settings, self.observation_builder
        if previous_grasp is None:
            raise gymnasium.error.ResetNeeded("the episode has ended: call reset.")
        if np.shape(action) != self.action_space.shape or not np.isfinite(action).all():
            raise InvalidInputError(f"action must be 4 finite numbers; got {action}.")
        finger_targets = builder.action_to_targets(np.asarray(action, np.float64)).tolist()
        targets = [*finger_targets, settings.get_pose("grasp", "lowered")[-1]]
        self._grasp = None  # Any exception from here on ends the episode.
        command_time = self.rig.now()
        try:
            self.rig.move_joints(targets)
            observed = self.grasp_observer.observe_grasp(command_time + settings.step.period)
        except OverloadFault as fault:
            # The servo's readings are invalid, and no learner uses a terminal observation.
            reward = RewardTerms(withheld_reason="overload")
            row = build_step_row(settings, command_time, targets, None, self._goal, reward)
            events = [(EventKind.OVERLOAD, str(fault))]
            info = {"details": row, "harmful": True, "events": events}
            return self._observation.copy(), 0.0, True, False, info

        snapshot = observed.snapshot
        reward = compute_reward(previous_grasp, observed, self._goal, settings)
        self._observation = builder.build_observation(snapshot, previous_grasp.cube, self._goal)
        self._step_count += 1
        terminated = isinstance(observed.grasp, GraspLost)
        truncated = not terminated and self._step_count >= settings.step.max_episode_steps
        if isinstance(observed.grasp, GraspState) and not truncated:
            self._grasp = observed.grasp
        row = build_step_row(settings, command_time, targets, snapshot, self._goal, reward)
        return self._observation.copy(), reward.total, terminated, truncated, {"details": row}

    def _on_grasped(self) -> None:
        """Called in `reset`, before the first observation. If it raises, the events are kept."""
