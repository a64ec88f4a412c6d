"""Read the runs under a directory, and sort them into groups with baselines."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ier_core.errors import InvalidInputError
from ier_study.conditions import Conditions
from ier_study.grouping import group_by
from ier_study.report import labels
from ier_study.report.duplicates import find_redundant_runs
from ier_study.report.readers.cares import STEP_BUDGET_KEY
from ier_study.report.run_group import (
    RunGroup,
    TaskSummary,
    TrainingStats,
    Variant,
    compute_training_stats,
    find_baseline,
)
from ier_study.report.run_results import RunResults
from ier_study.report.runs import find_runs, read_run
from ier_study.report.statistics import compute_auc
from ier_study.settings import ReportSettings


class ExcludedRun(NamedTuple):
    """A run that the report omits, and the reason."""

    directory: Path
    reason: str


class Study:
    """The runs under `root`. Raises InvalidInputError if none can be reported.

    `groups` is sorted by task, learner and method. `notices` are what a reader must know to
    interpret the tables.
    """

    def __init__(self, root: Path, settings: ReportSettings) -> None:
        if not root.is_dir():
            raise InvalidInputError(f"{root} is not a directory. Give one that holds runs.")
        self.root, self.settings = root, settings
        self.excluded_runs: list[ExcludedRun] = []
        self.notices: list[str] = []
        runs = self._read_runs()
        tasks = {
            name: _split_reference_settings(task_runs)
            for name, task_runs in group_by(runs, labels.label_tasks(runs).__getitem__).items()
        }
        self._methods_with_several_rn = {
            method
            for task_runs in tasks.values()
            for method, method_runs in group_by(task_runs, lambda run: run.method).items()
            if len({run.rn for run in method_runs}) > 1
        }
        self._majority_terms = labels.find_majority_terms(
            settings_by_run.values()
            for task_runs in tasks.values()
            for settings_by_run in _partition_shared_settings(task_runs)
        )
        self.groups = [
            group
            for name in sorted(tasks, key=str.lower)
            for group in self._build_groups(name, tasks[name])
        ]
        if not self.groups:
            cause = "".join(f" {path}: {reason}" for path, reason in self.excluded_runs[:1])
            raise InvalidInputError(f"{root} holds no run with an evaluation to report.{cause}")

    def _read_runs(self) -> list[RunResults]:
        runs = []
        for directory in find_runs(self.root):
            try:
                runs.append(read_run(directory))
            except InvalidInputError as error:
                self.excluded_runs.append(ExcludedRun(directory, f"it is unreadable: {error}"))
        return runs

    def _build_groups(self, task_name: str, runs: list[RunResults]) -> list[RunGroup]:
        variants = self._label_variants(runs)
        runs = self._exclude_duplicates(runs, variants)
        horizon = self.settings.horizon or _select_horizon(runs)
        if not (runs := self._exclude_short_runs(runs, horizon)):
            return []
        stats = {run: compute_training_stats(run, horizon) for run in runs}
        returns = np.concatenate(
            [run.returns[: run.steps.searchsorted(horizon) + 1] for run in runs]
        )
        floor = self._compute_floor(task_name, stats.values())
        task = TaskSummary(task_name, horizon, floor, returns.min(), returns.max())
        runs.sort(key=lambda run: _get_sort_key(run, variants[run]))
        groups = [
            RunGroup(
                task,
                variant,
                members,
                [stats[run] for run in members],
                np.array([compute_auc(run.steps, run.returns, horizon) for run in members]) - floor,
            )
            for (_, variant), members in group_by(
                runs, lambda run: (run.method, variants[run])
            ).items()
        ]
        for group in groups:
            group.baseline = find_baseline(group, groups)
            self._add_notices(group)
        return groups

    def _label_variants(self, runs: Sequence[RunResults]) -> dict[RunResults, Variant]:
        shared_labels: dict[RunResults, str] = {}
        for settings_by_run in _partition_shared_settings(runs):
            shared_labels |= labels.label_differences(settings_by_run, self._majority_terms)
        learner_labels = _label_within(
            runs, lambda run: run.learner, lambda run: run.learner_settings
        )
        method_labels = _label_within(runs, lambda run: run.method, lambda run: run.method_settings)
        return {
            run: Variant(
                rn=f"RN{run.rn}" if run.method in self._methods_with_several_rn else "",
                family=labels.join_labels(shared_labels[run], learner_labels[run]),
                method=method_labels[run],
            )
            for run in runs
        }

    def _exclude_duplicates(
        self, runs: Sequence[RunResults], variants: Mapping[RunResults, Variant]
    ) -> list[RunResults]:
        reasons: dict[RunResults, str] = {}
        for candidates in group_by(
            runs, lambda run: (run.method, variants[run], run.seed)
        ).values():
            reasons |= find_redundant_runs(candidates, self.root)
        self.excluded_runs += [
            ExcludedRun(run.directory, reason) for run, reason in reasons.items()
        ]
        return [run for run in runs if run not in reasons]

    def _exclude_short_runs(self, runs: Sequence[RunResults], horizon: int) -> list[RunResults]:
        for run in runs:
            if run.last_step < horizon:
                state = "ended" if run.finished else "is unfinished,"
                reason = f"it {state} at step {run.last_step} of {horizon}."
                self.excluded_runs.append(ExcludedRun(run.directory, reason))
        return [run for run in runs if run.last_step >= horizon]

    def _compute_floor(self, task_name: str, stats: Iterable[TrainingStats]) -> float:
        if self.settings.floor == "zero":
            return 0.0
        if returns := list(filter(math.isfinite, (item.random_return for item in stats))):
            return float(np.mean(returns))
        raise InvalidInputError(
            f"floor cannot be 'random': no run on {task_name} has a complete warm-up episode."
        )

    def _add_notices(self, group: RunGroup) -> None:
        name = f"{group.label} on {group.task.name}"
        if count := group.runs_without_repeats:
            settings = group.runs[0].method_settings
            notice = (
                f"{name}: {count} of {len(group.runs)} runs never repeated up to step "
                f"{group.task.horizon}, so they do not measure the effect of repetition."
            )
            if not group.runs[0].has_custom_strategy:
                notice += (
                    f" A repeat needs a return above initial_record={settings['initial_record']}."
                )
            self.notices.append(notice)
        for seed, runs in group_by(group.runs, lambda run: run.seed).items():
            if len(runs) > 1:
                paths = ", ".join(str(run.directory.relative_to(self.root)) for run in runs)
                self.notices.append(
                    f"{name}: {len(runs)} runs have seed {seed} ({paths}). They are not "
                    "simulated and their returns differ, so each counts as a sample."
                )


def _split_reference_settings(runs: Sequence[RunResults]) -> list[RunResults]:
    """Move to `method_settings` each setting that only some reference runs of a learner have.

    Their files do not state which settings belong to the method.
    """
    result = [run for run in runs if not run.is_reference]
    reference_runs = (run for run in runs if run.is_reference)
    for learner_runs in group_by(reference_runs, lambda run: run.learner).values():
        common_names = set.intersection(*(set(run.shared_settings) for run in learner_runs))
        common_names.discard(STEP_BUDGET_KEY)
        for run in learner_runs:
            items = run.shared_settings.items()
            shared = {name: value for name, value in items if name in common_names}
            specific = {name: value for name, value in items if name not in common_names}
            result.append(replace(run, shared_settings=shared, method_settings=specific))
    return result


def _partition_shared_settings(runs: Sequence[RunResults]) -> list[dict[RunResults, Conditions]]:
    """Return the `shared_settings` of all native runs, and those of each reference learner."""
    partitions = group_by(runs, lambda run: run.is_reference and run.learner)
    return [{run: run.shared_settings for run in members} for members in partitions.values()]


def _label_within(
    runs: Sequence[RunResults],
    get_key: Callable[[RunResults], str],
    get_settings: Callable[[RunResults], Conditions],
) -> dict[RunResults, str]:
    """Label each run by the settings that distinguish it from other runs with the same key."""
    result: dict[RunResults, str] = {}
    for members in group_by(runs, get_key).values():
        result |= labels.label_differences({run: get_settings(run) for run in members})
    return result


def _get_sort_key(run: RunResults, variant: Variant) -> tuple[str, str, bool, str, int, int]:
    return run.learner, variant.family, not run.is_plain_learner, run.method, run.rn or 0, run.seed


def _select_horizon(runs: Sequence[RunResults]) -> int:
    """Return the step that maximizes (step * the count of runs that have reached it)."""
    last_steps = sorted((run.last_step for run in runs), reverse=True)
    return max(enumerate(last_steps, 1), key=math.prod)[1]
