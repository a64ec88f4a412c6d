"""The choice of task, and its training schedule. Launch files import this module."""

from dataclasses import dataclass
from typing import Any, Literal

from ier_core.config.schema import setting
from ier_gripper.task.settings import StepSettings


@dataclass(frozen=True)
class GripperTaskSettings:
    """Which task the gripper learns."""

    task: Literal["sweep", "goal"] = setting(
        "sweep", "On the gripper and gripper-twin: move the cube back and forth, or to a goal."
    )


def build_schedule_metadata(step: StepSettings) -> dict[str, Any]:
    """Return the keys of the Env's `metadata` that the agent's settings depend on."""
    defaults = {"steps": 20_000, "eval_every": 1000, "eval_episodes": 3, "initial_record": 0.0}
    return {
        "defaults": defaults,
        "step_period": step.period,
        "max_episode_steps": step.max_episode_steps,
    }
