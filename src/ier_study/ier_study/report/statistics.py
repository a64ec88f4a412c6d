"""Estimates over seeds, with 95% confidence intervals."""

import math
from collections.abc import Sequence
from typing import NamedTuple, SupportsFloat

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

Floats = NDArray[np.float64]

BOOTSTRAP_RESAMPLES = 10_000


class Interval(NamedTuple):
    """A point estimate and its 95% confidence bounds, which are NaN with a single sample."""

    value: float
    low: float = math.nan
    high: float = math.nan


class Estimate(NamedTuple):
    """A point estimate, its sampling variance, and the degrees of freedom of that variance."""

    value: float
    variance: float
    degrees_of_freedom: float

    @property
    def interval(self) -> Interval:
        """Student's t interval."""
        margin = _compute_critical_value(self.degrees_of_freedom) * math.sqrt(self.variance)
        return Interval(self.value, self.value - margin, self.value + margin)

    def scale_by(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.variance * factor**2, self.degrees_of_freedom)


def compute_auc(steps: Floats, returns: Floats, horizon: int) -> float:
    """Return the normalized AUC: the curve's mean from step 0 to `horizon`, in units of return.

    The curve is linear between `steps`, and constant before the first and after the last.
    """
    knots = np.concatenate([[0], steps[steps < horizon], [horizon]])
    heights = np.interp(knots, steps, returns)
    return float(np.diff(knots) @ (heights[:-1] + heights[1:])) / 2 / horizon


def estimate_mean(samples: Floats) -> Estimate:
    """Return the mean of `samples`, with its variance and degrees of freedom."""
    count = len(samples)
    variance = float(samples.var(ddof=1)) / count if count > 1 else math.nan
    return Estimate(float(samples.mean()), variance, count - 1)


def sum_estimates(terms: Sequence[Estimate]) -> Estimate:
    """Sum independent estimates, with the Welch-Satterthwaite degrees of freedom."""
    variance = sum(term.variance for term in terms)
    denominator = sum(term.variance**2 / max(term.degrees_of_freedom, 1) for term in terms)
    return Estimate(
        sum(term.value for term in terms), variance, variance**2 / denominator if denominator else 1
    )


def estimate_difference(samples: Floats, baseline: Floats, paired: bool) -> Estimate:
    """Estimate mean(samples) - mean(baseline), as the paired t-test or as Welch's does."""
    if paired:
        return estimate_mean(samples - baseline)
    return sum_estimates([estimate_mean(samples), estimate_mean(-baseline)])


def estimate_percent_change(samples: Floats, baseline: Floats, paired: bool) -> Estimate:
    """Estimate the difference of the means as a percentage of |mean(baseline)|.

    The variance is the delta method's, so it includes that of the denominator.
    """
    baseline_mean = baseline.mean()
    residual = estimate_difference(samples, baseline * (samples.mean() / baseline_mean), paired)
    difference = residual._replace(value=float(samples.mean() - baseline_mean))
    return difference.scale_by(100 / abs(float(baseline_mean)))


def compute_fieller_interval(samples: Floats, baseline: Floats, paired: bool) -> Interval:
    """Return the percent change with Fieller's interval. `baseline` needs a non-zero mean.

    It contains each ratio r for which the t-test of `estimate_difference` accepts
    delta = r * |base|. At r = 0 that is the test of the difference itself, so both intervals
    contain 0 or neither does. It is unbounded if that test cannot distinguish the baseline from 0.
    """
    delta, base = estimate_difference(samples, baseline, paired), estimate_mean(baseline)
    value = 100 * delta.value / abs(base.value)
    if math.isnan(delta.variance):
        return Interval(value)
    covariance = -base.variance
    if paired:
        covariance += float(np.cov(samples, baseline)[0, 1]) / len(samples)
    t_squared = _compute_critical_value(delta.degrees_of_freedom) ** 2
    _, delta_low, delta_high = delta.interval
    # The test accepts r where a * r^2 - 2 * b * r + c <= 0.
    a = base.value**2 - t_squared * base.variance
    b = delta.value * abs(base.value) - t_squared * covariance * math.copysign(1, base.value)
    c = delta_low * delta_high
    if a <= 0 and c <= 0:
        return Interval(value, -math.inf, math.inf)
    sign = math.copysign(1, b if a > 0 else delta.value)
    q = b + sign * math.sqrt(max(0, b**2 - a * c))
    near_root, far_root = c / q if q else 0.0, q / a if a > 0 else sign * math.inf
    return Interval(value, *sorted([100 * near_root, 100 * far_root]))


def bootstrap_iqm(task_scores: Sequence[Floats]) -> Interval:
    """Return the interquartile mean of all scores, given as one array of runs per task.

    The bootstrap is stratified: it resamples the runs within each task (Agarwal et al. 2021).
    """

    def compute_iqm(scores: Floats) -> Floats:
        trim_count = scores.shape[-1] // 4
        return np.sort(scores)[..., trim_count : scores.shape[-1] - trim_count].mean(axis=-1)

    rng = np.random.default_rng(0)
    resamples = np.hstack(
        [rng.choice(scores, (BOOTSTRAP_RESAMPLES, len(scores))) for scores in task_scores]
    )
    return _build_percentile_interval(
        compute_iqm(np.concatenate(task_scores)), compute_iqm(resamples), task_scores
    )


def bootstrap_improvement_probability(
    task_scores: Sequence[Floats], baseline_scores: Sequence[Floats]
) -> Interval:
    """Return the probability that a run beats a baseline run on a uniformly drawn task.

    Both arguments have one array of runs per task. A tie counts as half a win.
    """
    rng = np.random.default_rng(0)
    probabilities, replicates = [], []
    for scores, baseline in zip(task_scores, baseline_scores, strict=True):
        wins = (np.sign(scores[:, None] - baseline) + 1) / 2
        row_weights, column_weights = (
            rng.multinomial(count, [1 / count] * count, BOOTSTRAP_RESAMPLES) / count
            for count in wins.shape
        )
        probabilities.append(wins.mean())
        replicates.append((row_weights @ wins * column_weights).sum(axis=1))
    return _build_percentile_interval(
        np.mean(probabilities), np.mean(replicates, axis=0), [*task_scores, *baseline_scores]
    )


def _compute_critical_value(degrees_of_freedom: float) -> float:
    return float(stdtrit(degrees_of_freedom, 0.975))


def _build_percentile_interval(
    value: SupportsFloat, replicates: Floats, strata: Sequence[Floats]
) -> Interval:
    bounds = np.percentile(replicates, [2.5, 97.5]).tolist() if min(map(len, strata)) > 1 else []
    return Interval(float(value), *bounds)
