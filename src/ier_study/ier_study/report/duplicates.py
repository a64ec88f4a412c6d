"""Detect runs that have the same conditions and the same seed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ier_study.report.run_results import RunResults

_COPY_TOLERANCE = 1e-3  # Relative. A spreadsheet may have rounded a copy's returns.


def find_redundant_runs(runs: Sequence[RunResults], root: Path) -> dict[RunResults, str]:
    """Return those of `runs` that are not independent samples, each with the reason.

    `runs` have equal conditions and seeds. A seed determines a simulated run, so only the longest
    counts. On a rig, only a copy is redundant. Reasons name directories relative to `root`.
    """
    kept_runs: list[RunResults] = []
    reasons = {}
    for run in sorted(runs, key=lambda run: -run.last_step):
        original = next((other for other in kept_runs if _has_same_returns(run, other)), None)
        if original or (kept_runs and run.is_simulated):
            name = (original or kept_runs[0]).directory.relative_to(root)
            comparison = "and the same" if original else "but different"
            reasons[run] = f"it has the settings and the seed of {name}, {comparison} returns."
        else:
            kept_runs.append(run)
    return reasons


def _has_same_returns(first: RunResults, second: RunResults) -> bool:
    count = min(len(first.returns), len(second.returns))
    return np.allclose(first.returns[:count], second.returns[:count], _COPY_TOLERANCE, atol=0)
