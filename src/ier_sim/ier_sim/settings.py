"""The settings of a simulated task."""

from dataclasses import dataclass

from ier_core.config.env_options import split_options
from ier_core.config.schema import setting


@dataclass(frozen=True)
class EnvSettings:
    """Which simulated task to create, and how."""

    env: str = setting(
        "cheetah-run",
        "A DeepMind Control task, a Gymnasium id (module:Id-v0 too), or gripper-twin.",
    )
    env_options: tuple[str, ...] = setting(
        (), "Keyword arguments for the Env, each as name=value.", split=split_options
    )
    max_episode_steps: int = setting(
        0,
        "The time limit of an episode, in steps; 0 is the Env's own, or 1000 if it has none.",
        low=0,
    )
