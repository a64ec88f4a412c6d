"""Train and evaluate on a simulated task in this process, without ROS."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ier_core.config.run_config import RunConfig
from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.inference.settings import EvalSettings
from ier_sim import env_factory
from ier_sim.renderer import create_renderer, get_step_duration
from ier_sim.settings import EnvSettings

_VIDEO_SIZE = (640, 480)  # Width and height, in pixels.
_MAX_FPS = 30


def train(env_settings: EnvSettings, overrides: Mapping[str, Any] | RunConfig) -> Path:
    """Train on the task that `env_settings` name, and return the run directory."""
    with closing(env_factory.make_env(env_settings)) as env:
        from ier_core.training import session  # Loads torch, which an error need not wait for.

        return session.train(overrides, env)


def evaluate(env_settings: EnvSettings, run_directory: Path, settings: EvalSettings) -> list[float]:
    """Evaluate a run's policy on the task that `env_settings` name. Returns episode returns."""
    with (
        closing(env_factory.make_env(env_settings)) as env,
        _record_video(env, settings.video) as capture_frame,
    ):
        from ier_core.inference.evaluate import evaluate_policy  # Loads torch.

        return evaluate_policy(run_directory, settings, env, capture_frame).returns


@contextmanager
def _record_video(env: FlatBoxEnv, path: str) -> Iterator[Callable[[], None]]:
    """Yield a function to call after each step. The video, if any, plays in simulated real time."""
    if not path:
        yield lambda: None
        return
    from ier_core.inference.video import VideoWriter

    env.reset(seed=0)
    render, step_duration = create_renderer(env, *_VIDEO_SIZE), get_step_duration(env)
    stride, step_indices = math.ceil(1 / (step_duration * _MAX_FPS)), itertools.count()
    with closing(VideoWriter(path, 1 / (step_duration * stride))) as writer:
        yield lambda: None if next(step_indices) % stride else writer.add(render())
