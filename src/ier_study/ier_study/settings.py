"""The settings of `ier sweep` and `ier report`."""

from dataclasses import dataclass
from typing import Literal

from ier_core.config.schema import setting


@dataclass(frozen=True)
class SweepSettings:
    """The settings of `ier sweep`."""

    folder: str = setting(
        "", "The output directory; by default runs/NAME for the file NAME.yaml.", path=True
    )
    workers: int = setting(
        0, "Concurrent runs; 0 is as many as the cores and the memory allow.", low=0, high=4096
    )
    cluster: str = setting("", "A Ray cluster's address, as ray://HOST:10001 or HOST:6379.")
    cool_down: float = setting(
        10.0, "Minutes of idle time between runs on a rig.", low=0, high=1440
    )
    plan: bool = setting(False, "Dry run: list the unfinished runs, and start none.")


@dataclass(frozen=True)
class ReportSettings:
    """The settings of `ier report`."""

    output: str = setting("", "The output directory; by default report/ in DIR.", path=True)
    horizon: int = setting(
        0, "Compare runs up to this step; 0 selects the step that uses the most data.", low=0
    )
    floor: Literal["zero", "random"] = setting(
        "zero", "The return subtracted from each AUC: zero, or the mean of the random warm-up."
    )
