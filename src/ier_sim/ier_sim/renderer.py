"""Render a simulated task without changing its state."""

import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.errors import Failure

RgbImage = NDArray[np.uint8]  # (height, width, 3)
_DEFAULT_GL_BACKEND = "cgl" if sys.platform == "darwin" else "egl"
_DEFAULT_FPS = 30


def create_renderer(env: FlatBoxEnv, width: int, height: int) -> Callable[[], RgbImage]:
    """Return a function that renders the current state. Create it and call it in one thread.

    `width` and `height` are in pixels, and apply only to MuJoCo tasks. Raises Failure if the task
    cannot be rendered.
    """
    base_env: Any = env.env.unwrapped
    try:
        if isinstance(getattr(base_env, "data", None), mujoco.MjData):
            return _MujocoRenderer(base_env.model, base_env.data, width, height)
        if "rgb_array" not in base_env.metadata.get("render_modes", ()):
            raise Failure("it has no rgb_array render mode")
        base_env.render_mode = "rgb_array"
        base_env.render()
    except Exception as error:  # Each graphics library has its own exception types.
        raise Failure(f"cannot draw this task: {error}") from None
    return base_env.render


def get_step_duration(env: FlatBoxEnv) -> float:
    """Return the simulated seconds per step, or the frame period if the Env declares none."""
    return env.env_metadata.timestep or 1 / (env.env_metadata.render_fps or _DEFAULT_FPS)


class _MujocoRenderer:
    """Replaces mujoco.Renderer, whose OpenGL backend is fixed as soon as mujoco is imported."""

    def __init__(self, model: Any, data: Any, width: int, height: int) -> None:
        requested = os.environ.get("MUJOCO_GL", "").lower()
        backend = requested if requested in ("osmesa", "glfw", "cgl") else _DEFAULT_GL_BACKEND
        self._gl_context = importlib.import_module(f"mujoco.{backend}").GLContext(width, height)
        self._gl_context.make_current()
        self._model, self._data = model, data
        self._scene = mujoco.MjvScene(model, maxgeom=1000)
        for expensive_flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION):
            self._scene.flags[expensive_flag] = False
        model.vis.quality.offsamples = 0
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        self._viewport = mujoco.MjrRect(0, 0, width, height)
        self._options, self._camera = mujoco.MjvOption(), mujoco.MjvCamera()
        mujoco.mjv_defaultFreeCamera(model, self._camera)
        if model.ncam:  # In the standard tasks, camera 0 tracks the body.
            self._camera.type, self._camera.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, 0

    def __call__(self) -> RgbImage:
        category_mask = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(
            self._model, self._data, self._options, None, self._camera, category_mask, self._scene
        )
        mujoco.mjr_render(self._viewport, self._scene, self._context)
        image = np.empty((self._viewport.height, self._viewport.width, 3), np.uint8)
        mujoco.mjr_readPixels(image, None, self._viewport, self._context)
        return np.ascontiguousarray(image[::-1])  # OpenGL's first row is the bottom one.
