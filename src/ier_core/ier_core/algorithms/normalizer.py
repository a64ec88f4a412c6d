"""Normalization of observations and rewards, so that learning is independent of the Env's units."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ier_core.config.settings import Settings
from ier_core.replay.transitions import Array, Batch, SilBatch, SpaceDimensions, Transitions

_ABSOLUTE_MIN_DEVIATION = 0.01
# A deviation far under this fraction of the mean is float32 rounding noise, and is suppressed.
_RELATIVE_MIN_DEVIATION = 2e-6
_MIN_VARIANCE = 1e-50  # Keeps every product with a scale within the range of float32.
# In standard deviations. An element that has been almost constant may jump by any number of them.
_OBSERVATION_LIMIT = 10.0
_MIN_REWARD_SCALE = 1e-8


class IdentityNormalizer:
    """Returns its inputs unchanged."""

    moments: NDArray[np.float64] = np.zeros(0)

    def observe(self, transition: Transitions[Any]) -> None:
        """Update the statistics with one step."""

    def normalize_observations(self, observations: Array) -> Array:
        return observations

    def normalize_batch(self, batch: Batch[Array]) -> Batch[Array]:
        return batch

    def normalize_sil_batch(self, batch: SilBatch[Array]) -> SilBatch[Array]:
        return batch

    def get_policy_scaling(self) -> Array | None:
        """Return the `observation_scaling` with which an MlpPolicy takes raw observations."""
        return None


class RunningNormalizer(IdentityNormalizer):
    """Standardizes observations, and divides rewards by their root mean square.

    Each step is weighted by its probability of being sampled. `centre_values` subtracts one
    constant from every value, also from a terminal state's, so it preserves the order of policies.

    `moments` has the rows count, mean and variance. Its columns are the observation's elements,
    the reward and `terminated`.
    """

    def __init__(self, settings: Settings, dimensions: SpaceDimensions) -> None:
        self._settings = settings
        self.moments = np.zeros((3, dimensions.observation_size + 2))

    def observe(self, transition: Transitions[Any]) -> None:
        count, mean, variance = self.moments
        count += 1
        rate = (1 + self._settings.recency) / (count[0] + self._settings.recency)
        delta = np.append(transition.observation, (transition.reward, transition.terminated)) - mean
        mean += rate * delta
        variance += rate * ((1 - rate) * delta**2 - variance)

    def normalize_observations(self, observations: Array) -> Array:
        return _standardize_values(observations, *self._get_observation_scaling())

    def normalize_batch(self, batch: Batch[Array]) -> Batch[Array]:
        scaling = self._get_observation_scaling()
        return batch._replace(
            observation=_standardize_values(batch.observation, *scaling),
            reward=self._normalize_returns(batch.reward, self._settings.gamma * batch.discount),
            next_observation=_standardize_values(batch.next_observation, *scaling),
        )

    def normalize_sil_batch(self, batch: SilBatch[Array]) -> SilBatch[Array]:
        returns = self._normalize_returns(batch.discounted_return, batch.bootstrap_discount)
        return batch._replace(
            observation=self.normalize_observations(batch.observation),
            discounted_return=returns,
            last_observation=self.normalize_observations(batch.last_observation),
        )

    def get_policy_scaling(self) -> Array:
        mean, scale, limit = self._get_observation_scaling()
        return np.stack([mean, scale, np.full_like(mean, limit)])

    def _get_observation_scaling(self) -> tuple[Array, Array, float]:
        _, mean, variance = self.moments[:, :-2]
        if self._settings.observation_scaling == "absolute":
            scale = 1 / np.sqrt(variance.astype(np.float32) + _ABSOLUTE_MIN_DEVIATION**2)
            return mean.astype(np.float32), scale, math.inf
        # 1 / deviation, falling to 0 for a constant element.
        noise_variance = (_RELATIVE_MIN_DEVIATION * mean) ** 2 + _MIN_VARIANCE
        scale = np.sqrt(variance) / (variance + noise_variance)
        return mean.astype(np.float32), scale.astype(np.float32), _OBSERVATION_LIMIT

    def _normalize_returns(self, returns: Array, bootstrap_discount: Array) -> Array:
        """`bootstrap_discount` multiplies the value that a target adds to each of `returns`."""
        settings = self._settings
        (count, _), (mean, termination_rate), (variance, _) = self.moments[:, -2:].tolist()
        scale = max((mean**2 + variance) ** 0.5, _MIN_REWARD_SCALE) * settings.action_repeat
        if not settings.centre_values:
            return returns / scale
        # With gamma = 1 and no terminations, only the step count bounds the horizon.
        mean_value = mean / max(1 - settings.gamma * (1 - termination_rate), 1 / (count + 1))
        return (returns - mean_value * (1 - bootstrap_discount)) / scale


def _standardize_values(observations: Array, mean: Array, scale: Array, limit: float) -> Array:
    result = observations - mean
    result *= scale
    return result.clip(-limit, limit, out=result)
