"""`gripper-twin`: the gripper task directly on MuJoCo. Importing this registers GripperTwin-v0."""

from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from ier_core.errors import InvalidInputError
from ier_gripper.rig import PAPER_RIG, read_rig
from ier_gripper.task.env import GripperEnv, Vector
from ier_twin.camera.software_renderer import SoftwareRenderer
from ier_twin.rig import SimulatedRig


class GripperTwin(GripperEnv):
    """The `task` on a simulation of the rig file `rig`.

    `reset` is "lift" for the rig's whole reset, or "quick" to skip the lift's travel.
    An episode depends only on the seed of its reset and on its actions.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012 (Gymnasium reads it on the class.)
    rig: SimulatedRig

    def __init__(
        self,
        rig: Path | str = PAPER_RIG,
        task: str = "sweep",
        reset: str = "quick",
        render_mode: str | None = None,
    ) -> None:
        if reset not in ("quick", "lift"):
            raise InvalidInputError(f"reset must be quick or lift; got '{reset}'.")
        settings = read_rig(PAPER_RIG if rig == "twin" else rig)
        simulated_rig = SimulatedRig(settings)
        grasp_cube = simulated_rig.run_quick_grasp if reset == "quick" else None
        super().__init__(simulated_rig, settings, task, grasp_cube)
        self.render_mode = render_mode
        self.metadata |= GripperTwin.metadata | {"render_fps": 1 / settings.step.period}
        self.truncation_step = settings.step.max_episode_steps
        # A wrapper with another reward would inherit it, so ier_sim sets it by the task's name.
        del self.metadata["defaults"]["initial_record"]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        gymnasium.Env.reset(self, seed=seed)
        self.rig.reset_state(self.np_random)
        return super().reset(options=options)

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """Add to info["details"] the ground truth, which the observation and reward never use."""
        observation, reward, terminated, truncated, info = super().step(action)
        simulation = self.rig.simulation
        x, y = simulation.cube_point
        info["details"] |= {
            "true_x": round(x, 4),
            "true_y": round(y, 4),
            "true_held": simulation.is_cube_held,
        }
        return observation, reward, terminated, truncated, info

    def render(self) -> NDArray[np.uint8]:  # type: ignore[override]
        """Return the camera's view, of shape (camera.height, camera.width, 3)."""
        return np.dstack([self._renderer.render_image(self.rig.simulation.data)] * 3)

    @cached_property
    def _renderer(self) -> SoftwareRenderer:
        settings = self.settings
        return SoftwareRenderer(self.rig.simulation.model, settings.markers, settings.calibration)


gymnasium.register("GripperTwin-v0", f"{__name__}:GripperTwin")
