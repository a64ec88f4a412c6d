"""A study's tables. Each is a list of rows, whose keys are the documented CSV columns.

An `Interval` is one cell on the page, and three columns in a CSV file.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import StrEnum
from typing import Any

import numpy as np

from ier_study.grouping import group_by
from ier_study.report import statistics
from ier_study.report.labels import join_labels
from ier_study.report.run_group import BUILTIN_LEARNERS, RunGroup
from ier_study.report.statistics import Floats, Interval, estimate_mean

Rows = list[dict[str, Any]]

MIN_VERDICT_SEEDS = 5
AGGREGATE_LABEL = "all"  # The task and the learner of a row that averages over them.
_NEAR_ZERO_FRACTION = 0.05  # Of the range of a task's returns.
_NEAR_BEST_FRACTION = 0.05  # Of the best AUC's magnitude.
_MAX_CURVE_POINTS = 200


class Verdict(StrEnum):
    """The conclusion of a comparison with the baseline."""

    BETTER = "better"
    WORSE = "worse"
    INCONCLUSIVE = "these seeds cannot tell"
    TOO_FEW_SEEDS = "too few seeds to tell"
    NEVER_REPEATED = "never repeated"


def build_run_table(groups: Sequence[RunGroup]) -> Rows:
    """Return one row per run."""
    return [
        {
            **_get_key_columns(group),
            "seed": run.seed,
            "auc": auc,
            "final_return": final_return,
            "random_return": stats.random_return,
            "repeating": stats.repeated_fraction,
            "kept": stats.return_ratio,
        }
        for group in groups
        for run, auc, final_return, stats in zip(
            group.runs, group.aucs, _compute_final_returns(group), group.training_stats, strict=True
        )
    ]


def build_curve_table(groups: Sequence[RunGroup]) -> Rows:
    """Return the mean evaluation return of each group at each evaluated step."""
    rows = []
    for group in groups:
        steps = np.unique(
            np.concatenate([run.steps for run in group.runs]).clip(max=group.task.horizon)
        )
        if len(steps) > _MAX_CURVE_POINTS:
            steps = np.linspace(steps[0], steps[-1], _MAX_CURVE_POINTS).round()
        key_columns = _get_key_columns(group)
        rows += [
            {**key_columns, "step": int(step), "return": estimate_mean(returns).interval}
            for step, returns in zip(steps, group.interpolate_returns(steps).T, strict=True)
        ]
    return rows


def build_task_table(groups: Sequence[RunGroup]) -> Rows:
    """Return one row per group, with its comparison to its baseline."""
    return [
        {
            **_get_key_columns(group),
            "rn": group.rn,
            "seeds": len(group.runs),
            "steps": group.task.horizon,
            "final_return": estimate_mean(_compute_final_returns(group)).interval,
            "auc": estimate_mean(group.aucs).interval,
            "delta_auc": _compute_auc_difference(group),
            "delta_auc_percent": _compute_mean_percent_change([group]),
            **_build_verdict_columns([group]),
        }
        for group in groups
    ]


def build_overall_table(groups: Sequence[RunGroup]) -> Rows:
    """Return one row per method, over all tasks, and one per method that several learners ran."""
    pools = group_by(groups, lambda group: group.label)
    for type_label, members in group_by(groups, lambda group: group.type_label).items():
        members = [group for group in members if not group.has_cross_learner_baseline]
        learner_count = len({group.label for group in members})
        if learner_count > 1 and all(group.baseline for group in members):
            pools[f"{type_label}, {'both' if learner_count == 2 else 'all'} learners"] = members
    return [
        {
            "method": label,
            "tasks": len({group.task.name for group in members}),
            "runs": sum(len(group.runs) for group in members),
            "iqm_score": statistics.bootstrap_iqm([group.scores for group in members]),
            "probability_of_improvement": _compute_improvement_probability(members),
            "delta_auc_percent": _compute_mean_percent_change(members),
            **_build_verdict_columns(members),
        }
        for label, members in pools.items()
    ]


def build_repeat_table(groups: Sequence[RunGroup]) -> Rows:
    """Return one row per group that repeated, or whose method should have."""
    return [
        {
            **_get_key_columns(group),
            "steps_repeating_percent": _compute_mean_percent(
                stats.repeated_fraction for stats in group.training_stats
            ),
            "return_kept_percent": _compute_mean_percent(
                stats.return_ratio for stats in group.training_stats
            ),
        }
        for group in groups
        if group.runs_without_repeats
        or any(stats.repeated_fraction > 0 for stats in group.training_stats)
    ]


def build_sensitivity_table(groups: Sequence[RunGroup]) -> Rows:
    """Return ΔAUC% at each RN, for each task and learner, and averaged over them."""
    rows = []
    families = group_by(_select_rn_sweeps(groups), lambda group: group.variant.family)
    for family, family_groups in families.items():
        series = group_by(family_groups, lambda group: (group.task.name, group.learner))
        if len(series) > 1:
            series[AGGREGATE_LABEL, AGGREGATE_LABEL] = family_groups
        for (task_name, learner), members in series.items():
            task_label = join_labels(task_name, family)
            groups_by_rn = group_by(members, lambda group: group.rn or 0)
            rows += [
                {"task": task_label, "learner": learner, "rn": rn, "delta_auc_percent": change}
                for rn in sorted(groups_by_rn)
                if (change := _compute_mean_percent_change(groups_by_rn[rn]))
            ]
    return rows


def build_agreement_table(groups: Sequence[RunGroup]) -> Rows:
    """Return the paper's choice of one RN for SAC and TD3, for each task on which both swept it."""
    rows = []
    sweeps = group_by(
        _select_rn_sweeps(groups), lambda group: join_labels(group.task.name, group.variant.family)
    )
    for task_label, members in sweeps.items():
        sac_aucs, td3_aucs = (
            {group.rn or 0: float(group.aucs.mean()) for group in members if group.learner == name}
            for name in BUILTIN_LEARNERS
        )
        if len(sac_aucs) > 1 and sac_aucs.keys() == td3_aucs.keys():
            rows.append({"task": task_label, **select_common_rn(sac_aucs, td3_aucs)})
    return rows


# The keys are the documented names of the report's files, and the variables of page.html.
TABLE_BUILDERS: Mapping[str, Callable[[Sequence[RunGroup]], Rows]] = {
    "overall": build_overall_table,
    "by_task": build_task_table,
    "curves": build_curve_table,
    "sensitivity": build_sensitivity_table,
    "agreement": build_agreement_table,
    "repeats": build_repeat_table,
    "runs": build_run_table,
}


def select_common_rn(sac_aucs: dict[int, float], td3_aucs: dict[int, float]) -> dict[str, Any]:
    """Return the agreement table's columns, from each learner's mean AUC by RN.

    The RN has the lowest rank sum of those near the best for both learners, or else for either.
    """

    def select_near_best(aucs: dict[int, float]) -> set[int]:
        best_auc = max(aucs.values())
        return {rn for rn in aucs if aucs[rn] >= best_auc - _NEAR_BEST_FRACTION * abs(best_auc)}

    def sum_ranks(rn: int) -> int:
        return sum(other > aucs[rn] for aucs in (sac_aucs, td3_aucs) for other in aucs.values())

    sac_near_best, td3_near_best = select_near_best(sac_aucs), select_near_best(td3_aucs)
    intersection = sac_near_best & td3_near_best
    return {
        "sac_near_best": " ".join(map(str, sorted(sac_near_best))),
        "td3_near_best": " ".join(map(str, sorted(td3_near_best))),
        "rn": min(sorted(intersection or sac_near_best | td3_near_best), key=sum_ranks),
        "by": "intersection" if intersection else "rank",
    }


def _get_key_columns(group: RunGroup) -> dict[str, str]:
    return {"task": group.task.name, "method": group.label}


def _compute_final_returns(group: RunGroup) -> Floats:
    return group.interpolate_returns(np.array([group.task.horizon], float))[:, 0]


def _compute_mean_percent(fractions: Iterable[float]) -> Interval | None:
    finite_fractions = np.array(list(filter(math.isfinite, fractions)))
    return estimate_mean(100 * finite_fractions).interval if len(finite_fractions) else None


def _select_rn_sweeps(groups: Sequence[RunGroup]) -> list[RunGroup]:
    """Return the IER groups whose task and learner have several RN."""
    ier_groups = [
        group
        for group in groups
        if group.method == f"IER-{group.learner}" and not group.has_cross_learner_baseline
    ]
    series = group_by(
        ier_groups, lambda group: (group.task.name, group.variant.family, group.learner)
    )
    return [
        group
        for members in series.values()
        if len({member.rn for member in members}) > 1
        for group in members
    ]


def _is_paired(group: RunGroup, baseline: RunGroup) -> bool:
    """Runs of one seed share their warm-up and initial states; of one learner, also the weights."""
    return [run.seed for run in group.runs] == [run.seed for run in baseline.runs]


def _compute_auc_difference(group: RunGroup) -> Interval | None:
    if (baseline := group.baseline) is None:
        return None
    paired = _is_paired(group, baseline)
    return statistics.estimate_difference(group.aucs, baseline.aucs, paired).interval


def _compute_improvement_probability(groups: Sequence[RunGroup]) -> Interval | None:
    pairs = [(group.aucs, group.baseline.aucs) for group in groups if group.baseline]
    if not pairs:
        return None
    return statistics.bootstrap_improvement_probability(*zip(*pairs, strict=True))


def _has_percent_change(group: RunGroup) -> bool:
    """Return False if the baseline is absent, or so near zero that a percentage is meaningless."""
    threshold = _NEAR_ZERO_FRACTION * (group.task.max_return - group.task.min_return)
    return bool(group.baseline and abs(group.baseline.aucs.mean()) > threshold)


def _compute_mean_percent_change(groups: Sequence[RunGroup]) -> Interval | None:
    """Return ΔAUC%, with Fieller's interval for one group and the delta method's for several."""
    comparisons = [
        (group.aucs, group.baseline.aucs, _is_paired(group, group.baseline))
        for group in groups
        if group.baseline and _has_percent_change(group)
    ]
    if len(comparisons) <= 1:
        return statistics.compute_fieller_interval(*comparisons[0]) if comparisons else None
    changes = [statistics.estimate_percent_change(*comparison) for comparison in comparisons]
    return statistics.sum_estimates(changes).scale_by(1 / len(changes)).interval


def _build_verdict_columns(groups: Sequence[RunGroup]) -> dict[str, Any]:
    baseline_labels = dict.fromkeys(group.baseline.label for group in groups if group.baseline)
    return {
        "verdict": _determine_verdict(groups),
        # None where no run is known to have lacked repeats.
        "runs_without_repeats": sum(group.runs_without_repeats for group in groups) or None,
        "baseline": ", ".join(baseline_labels) or None,
    }


def _determine_verdict(groups: Sequence[RunGroup]) -> Verdict | None:
    """Test the ΔAUC of a single group, or the mean ΔAUC% of several."""
    if len(groups) == 1:
        change = _compute_auc_difference(groups[0])
    else:
        groups = list(filter(_has_percent_change, groups))
        change = _compute_mean_percent_change(groups)
    if change is None:
        return None
    if all(
        group.runs_without_repeats == len(group.runs) and not group.has_cross_learner_baseline
        for group in groups
    ):
        return Verdict.NEVER_REPEATED
    seed_counts = [len(side.runs) for group in groups for side in (group, group.baseline) if side]
    if min(seed_counts) < MIN_VERDICT_SEEDS:
        return Verdict.TOO_FEW_SEEDS
    if change.low > 0:
        return Verdict.BETTER
    return Verdict.WORSE if change.high < 0 else Verdict.INCONCLUSIVE
