"""DeepMind Control Suite tasks as Gymnasium Envs."""

import logging
import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import gymnasium
import mujoco
import numpy as np
from gymnasium import spaces

from ier_core.system import gc_utils


@contextmanager
def _isolate_import() -> Iterator[None]:
    """Keep the import of dm_control from opening a display and from changing global settings."""
    with ExitStack() as stack:
        if "MUJOCO_GL" not in os.environ:
            os.environ["MUJOCO_GL"] = "disable"
            stack.callback(os.environ.pop, "MUJOCO_GL")
        # absl calls logging.basicConfig() if the root logger has no handler.
        logging.root.addHandler(placeholder := logging.NullHandler())
        stack.callback(logging.root.removeHandler, placeholder)
        stack.callback(mujoco.set_mju_user_warning, mujoco.get_mju_user_warning())
        yield


with gc_utils.suspend_gc(), _isolate_import():
    from dm_control import suite

TASKS = {f"{domain}-{task}": (domain, task) for domain, task in suite.ALL_TASKS}


class ControlSuiteEnv(gymnasium.Env[Any, Any]):
    """The task `name` of `TASKS`, with flat float64 observations. `options` go to the task.

    The option `time_limit` is in simulated seconds. Without it, FlatBoxEnv's default limit applies,
    which equals the suite's 1,000 steps. An actuator without limits gets the range [-1, 1].
    """

    def __init__(self, name: str, **options: Any) -> None:
        self.metadata = {"render_modes": [], "suite": "dm_control"}
        # The seed is fixed, because some tasks generate their model from it.
        task_arguments = {"random": 0, "time_limit": math.inf} | options
        time_limit = task_arguments["time_limit"]
        if type(time_limit) not in (int, float) or not time_limit > 0:
            raise ValueError(f"time_limit must be a number of seconds above 0; got {time_limit!r}.")
        self._env = suite.load(*TASKS[name], task_arguments, {"flat_observation": True})
        physics, self.dt = self._env.physics, self._env.control_timestep()
        if time_limit < math.inf:
            self.truncation_step = math.ceil(time_limit / self.dt)
        self.model, self.data = physics.model.ptr, physics.data.ptr  # As in Gymnasium's MujocoEnv.
        action_spec = self._env.action_spec()
        is_limited = action_spec.maximum < mujoco.mjMAXVAL
        self.action_space = spaces.Box(
            np.where(is_limited, action_spec.minimum, -1),
            np.where(is_limited, action_spec.maximum, 1),
            dtype=np.float64,
        )
        shape = self._env.observation_spec()["observations"].shape
        self.observation_space = spaces.Box(-np.inf, np.inf, shape, np.float64)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._env.task.random.seed(self.np_random.integers(2**32))
        return self._env.reset().observation["observations"], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        time_step = self._env.step(action)
        terminated = time_step.last() and time_step.discount == 0
        truncated = time_step.last() and not terminated
        return time_step.observation["observations"], time_step.reward, terminated, truncated, {}

    def close(self) -> None:
        self._env.close()
