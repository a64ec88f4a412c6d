"""The data that a report needs of one run, independent of the format that it was read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ier_core.errors import InvalidInputError
from ier_core.storage.csv_log import Row
from ier_study.conditions import Conditions
from ier_study.report.statistics import Floats

BASELINE_TYPE = "baseline"  # The `method_type` of a plain learner.


@dataclass(frozen=True, eq=False, kw_only=True)
class RunResults:
    """A run's labels, conditions and evaluation curve. Instances compare by identity."""

    directory: Path
    task: Conditions
    method: str  # Such as "IER-SAC". Equal to `learner` for a plain learner.
    method_type: str  # `method` without the algorithm, such as "IER".
    learner: str  # Such as "SAC" or "authors' SAC".
    algorithm: str  # `learner` without its implementation: "SAC" in both cases.
    rn: int | None  # None if the method has no repetition.
    shared_settings: Conditions  # Equal in the run and in any baseline of it.
    learner_settings: Conditions  # Equal in the run and in its plain learner.
    method_settings: Conditions  # Those of repetition and SIL, which a plain learner lacks.
    seed: int
    is_simulated: bool  # The seed then determines the run.
    finished: bool
    last_step: int  # The step up to which the curve is known.
    steps: Floats  # Shape (evaluation_count,), ascending.
    returns: Floats  # Shape (evaluation_count,): the mean return at each of `steps`.
    episodes: NDArray[Any] | None = None  # A structured array of episodes.csv's rows.
    is_reference: bool = False  # Written by the IER authors' code.
    has_custom_learner: bool = False  # `algorithm:=module:Class`.
    has_custom_strategy: bool = False  # `repetition:=module:Class`.

    @property
    def is_plain_learner(self) -> bool:
        return self.method == self.learner


def compute_curve(
    rows: Sequence[Row], step_column: str, return_column: str
) -> tuple[Floats, Floats]:
    """Return the distinct steps of an evaluation log's `rows`, and the mean return at each."""
    table = build_structured_array(rows, {step_column: "f8", return_column: "f8"})
    if not np.isfinite(table[return_column]).all():
        raise InvalidInputError("eval.csv holds a return that is not finite.")
    if not (table[step_column] > 0).any():
        raise InvalidInputError("eval.csv has no evaluation after step 0.")
    steps, step_indices = np.unique(table[step_column], return_inverse=True)
    return steps, np.bincount(step_indices, table[return_column]) / np.bincount(step_indices)


def build_structured_array(rows: Sequence[Row], dtypes: Mapping[str, str]) -> NDArray[Any]:
    """Convert the columns of `rows` that `dtypes` names, of which there must be at least two."""
    return np.array(list(map(itemgetter(*dtypes), rows)), list(dtypes.items()))
