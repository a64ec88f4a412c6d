import numpy as np
import pytest
from rliable import library, metrics
from scipy import stats

from ier_study.report import statistics
from ier_study.report.tables import select_common_rn

# Each has shape (run_count, task_count). Rounding creates ties.
SCORES, BASELINE_SCORES = np.random.default_rng(0).normal([0, 1, 3], 1, (2, 7, 3)).round(1)


def test_auc_extends_the_curve_as_a_constant_and_stops_at_the_horizon():
    steps, returns = np.array([10.0, 20]), np.array([2.0, 4])
    assert statistics.compute_auc(steps, returns, 40) == (10 * 2 + 10 * 3 + 20 * 4) / 40
    assert statistics.compute_auc(steps, returns, 15) == (10 * 2 + 5 * 2.5) / 15


def test_iqm_matches_rliable():
    np.random.seed(0)
    values, bounds = library.get_interval_estimates(
        {"method": SCORES}, lambda scores: np.array([metrics.aggregate_iqm(scores)]), reps=2000
    )
    interval = statistics.bootstrap_iqm(list(SCORES.T))
    assert interval.value == pytest.approx(values["method"].item())
    assert interval[1:] == pytest.approx(bounds["method"].ravel(), abs=0.05)


def test_improvement_probability_matches_rliable():
    np.random.seed(0)
    baseline = BASELINE_SCORES[:5]
    values, bounds = library.get_interval_estimates(
        {"pair": (SCORES, baseline)}, metrics.probability_of_improvement, reps=600
    )
    interval = statistics.bootstrap_improvement_probability(list(SCORES.T), list(baseline.T))
    assert interval.value == pytest.approx(values["pair"])
    assert interval[1:] == pytest.approx(bounds["pair"].ravel(), abs=0.03)


def test_difference_intervals_match_the_paired_and_welch_t_tests():
    samples, baseline = SCORES[:, 0], BASELINE_SCORES[:, 0]
    paired = statistics.estimate_difference(samples, baseline, paired=True)
    paired_test = stats.ttest_rel(samples, baseline)
    assert paired.interval[1:] == pytest.approx(paired_test.confidence_interval())
    unpaired = statistics.estimate_difference(samples, baseline[:4], paired=False)
    welch_test = stats.ttest_ind(samples, baseline[:4], equal_var=False)
    assert unpaired.interval[1:] == pytest.approx(welch_test.confidence_interval())


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("baseline_mean", "true_percent"), [(100, 50), (-300, 50 / 3)])
def test_percent_intervals_have_95_percent_coverage(paired, baseline_mean, true_percent):
    means = [[baseline_mean + 50], [baseline_mean]]
    trials = np.random.default_rng(1).normal(means, 15, (2000, 2, 5))
    for intervals in (
        [statistics.estimate_percent_change(*trial, paired).interval for trial in trials],
        [statistics.compute_fieller_interval(*trial, paired) for trial in trials],
    ):
        coverage = np.mean([low < true_percent < high for _, low, high in intervals])
        assert coverage == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(
    ("sac_aucs", "td3_aucs", "expected_rn", "expected_rule"),
    [
        ([100, 96, 50], [50, 97, 100], 2, "intersection"),
        ([100, 90, 50], [90, 50, 100], 1, "rank"),
        ([100, 50, 20], [50, 100, 20], 1, "rank"),
        ([-100, -104, -200], [-200, -104, -100], 2, "intersection"),
    ],
)
def test_common_rn_is_selected_as_in_the_paper(sac_aucs, td3_aucs, expected_rn, expected_rule):
    row = select_common_rn(dict(enumerate(sac_aucs, 1)), dict(enumerate(td3_aucs, 1)))
    assert (row["rn"], row["by"]) == (expected_rn, expected_rule)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("baseline_mean", [100, -100, 10, -0.01])
def test_absolute_and_percent_intervals_agree_on_zero(paired, baseline_mean):
    rng = np.random.default_rng(2)
    outcomes = set()
    for _ in range(300):
        baseline = rng.normal(baseline_mean, rng.choice([0, 15]), 5)
        samples = rng.normal(baseline_mean + rng.normal(0, 20), rng.choice([0, 15]), 5)
        absolute = statistics.estimate_difference(samples, baseline, paired).interval
        percent = statistics.compute_fieller_interval(samples, baseline, paired)
        assert np.sign(percent).tolist() == np.sign(absolute).tolist()
        assert percent.low - 1e-3 <= percent.value <= percent.high + 1e-3
        outcomes.add(absolute.low <= 0 <= absolute.high)
    assert outcomes == {False, True}
