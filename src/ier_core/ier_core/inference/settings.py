"""The settings of `ier eval` and `ier export`."""

from dataclasses import dataclass
from typing import Literal

from ier_core.config.env_options import split_options
from ier_core.config.schema import setting


@dataclass(frozen=True)
class EvalSettings:
    """Which policy to evaluate, and on which episodes."""

    policy: Literal["final", "best", "record"] = setting(
        "final", "The final policy, that of the best evaluation, or the best episode's actions."
    )
    episodes: int = setting(10, "The number of evaluation episodes.", low=1, high=100_000)
    seed: int = setting(
        0, "Seeds their initial states, which differ from all those of training.", low=0
    )
    video: str = setting("", "A new .mp4 file in which to record them.", path=True)


@dataclass(frozen=True)
class EvalEnvSettings:
    """Overrides of the simulated task that the run was trained on."""

    env: str = setting("", "The simulated task to evaluate on; by default the run's own.")
    env_options: tuple[str, ...] = setting(
        (), "Keyword arguments for that Env; by default the run's own.", split=split_options
    )


@dataclass(frozen=True)
class ExportSettings:
    """Which policy to export as ONNX, and where to."""

    policy: Literal["final", "best"] = setting(
        "final", "The final policy, or that of the best evaluation."
    )
    output: str = setting(
        "", "The .onnx file; by default policy_POLICY.onnx in the run directory.", path=True
    )
