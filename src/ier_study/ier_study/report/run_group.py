"""The runs of one method on one task, which a report pools as samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ier_study.report.labels import join_labels
from ier_study.report.run_results import RunResults
from ier_study.report.statistics import Floats

BUILTIN_LEARNERS = ("SAC", "TD3")  # In order of preference as the baseline of a custom learner.


class TaskSummary(NamedTuple):
    """What all groups on a task share. Runs are compared up to the step `horizon`."""

    name: str
    horizon: int
    floor: float  # The return that is subtracted from each AUC.
    min_return: float  # Over all evaluations.
    max_return: float


class TrainingStats(NamedTuple):
    """Statistics of a run's training episodes; NaN where it has no such episodes."""

    random_return: float = math.nan  # The mean return of the warm-up.
    repeated_fraction: float = math.nan  # Of all steps.
    return_ratio: float = math.nan  # The repeats' return over their trajectories' stored return.


class Variant(NamedTuple):
    """The parts of a label that distinguish a group from others of its method. Each may be ""."""

    rn: str  # Such as "RN3".
    family: str  # From `shared_settings` and `learner_settings`, so its plain learner's is equal.
    method: str  # From `method_settings`.


@dataclass(eq=False)
class RunGroup:
    """`runs` are sorted by seed, and `training_stats` and `aucs` have one item per run."""

    task: TaskSummary
    variant: Variant
    runs: list[RunResults]
    training_stats: list[TrainingStats]
    aucs: Floats
    baseline: "RunGroup | None" = None

    def __post_init__(self) -> None:
        run = self.runs[0]
        self.method, self.learner, self.rn = run.method, run.learner, run.rn
        self.algorithm = run.algorithm
        self.label = join_labels(run.method, *self.variant)
        # `label` without the algorithm.
        self.type_label = join_labels(run.method_type, *self.variant)

    @property
    def scores(self) -> Floats:
        """The AUCs, scaled so that the task's `min_return` is 0 and its `max_return` is 1."""
        task = self.task
        return (self.aucs + task.floor - task.min_return) / (task.max_return - task.min_return or 1)

    @property
    def runs_without_repeats(self) -> int:
        """The count of runs whose method has repeats, and that made none up to the horizon."""
        return sum(stats.repeated_fraction == 0 for stats in self.training_stats) if self.rn else 0

    @property
    def has_cross_learner_baseline(self) -> bool:
        return self.baseline is not None and self.baseline.learner != self.learner

    def interpolate_returns(self, steps: Floats) -> Floats:
        """Return each run's evaluation return at `steps`, with shape (run_count, len(steps))."""
        return np.array([np.interp(steps, run.steps, run.returns) for run in self.runs])


def compute_training_stats(run: RunResults, horizon: int) -> TrainingStats:
    """Summarize the episodes of `run` that ended by the step `horizon`."""
    if run.episodes is None:
        return TrainingStats()
    episodes = run.episodes[run.episodes["step"] <= horizon]
    if not episodes["length"].any():
        return TrainingStats()
    fault_free = episodes[episodes["fault"] == 0]
    random_returns = fault_free[fault_free["mode"] == "explore"]["return"]
    if len(random_returns) > 1:  # The last episode of the warm-up may end under the policy.
        random_returns = random_returns[:-1]
    repeats = fault_free[fault_free["mode"] == "repeat"]
    stored_return = repeats["stored_return"].sum()
    return TrainingStats(
        random_returns.mean() if len(random_returns) else math.nan,
        episodes["repeated"].sum() / episodes["length"].sum(),
        repeats["return"].sum() / stored_return if stored_return > 0 else math.nan,
    )


def find_baseline(group: RunGroup, task_groups: Sequence[RunGroup]) -> RunGroup | None:
    """Return the plain learner with the settings of `group`, unless that is absent or ambiguous.

    A custom learner without such a baseline is compared with the same method on a built-in one.
    """
    baseline = None if group.runs[0].is_plain_learner else _find_plain_learner(group, task_groups)
    if baseline is None and group.runs[0].has_custom_learner:
        return _find_builtin_counterpart(group, task_groups)
    return baseline


def _find_plain_learner(group: RunGroup, task_groups: Sequence[RunGroup]) -> RunGroup | None:
    candidates = [
        other
        for other in task_groups
        if other.runs[0].is_plain_learner
        and (other.learner, other.variant.family) == (group.learner, group.variant.family)
    ]
    if len(candidates) > 1:
        settings = group.runs[0].method_settings.items()
        candidates = [
            other for other in candidates if other.runs[0].method_settings.items() <= settings
        ]
    return candidates[0] if len(candidates) == 1 else None


def _find_builtin_counterpart(group: RunGroup, task_groups: Sequence[RunGroup]) -> RunGroup | None:
    """Return the same method on a built-in learner with equal `shared_settings`.

    A custom learner may not support those, so the only such group also qualifies.
    """
    run = group.runs[0]
    candidates = [
        other
        for other in task_groups
        if other.learner in BUILTIN_LEARNERS
        and not other.runs[0].has_custom_learner
        and _get_method_key(other.runs[0]) == _get_method_key(run)
    ]
    matches = [
        other for other in candidates if other.runs[0].shared_settings == run.shared_settings
    ]
    if matches:
        return min(matches, key=lambda other: BUILTIN_LEARNERS.index(other.learner))
    return candidates[0] if len(candidates) == 1 else None


def _get_method_key(run: RunResults) -> tuple[object, ...]:
    return run.method_type, run.rn, run.method_settings
