"""The records that replay stores and that samplers return."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]


class SpaceDimensions(NamedTuple):
    """The lengths of a flat observation and of a flat action."""

    observation_size: int
    action_size: int


class Transitions[T](NamedTuple):
    """One Env step, or several with one row per step in each field.

    Actions are in [-1, 1]. `terminated` is false for a step that was only truncated.
    """

    observation: T
    action: T
    reward: T
    next_observation: T
    terminated: T


class Batch[T](NamedTuple):
    """Transitions of k >= 1 steps. The target is `reward + gamma * discount * V(next_observation)`.

    Each field has one row per transition, and `reward` and `discount` have one column. `reward` is
    the discounted sum of the k rewards. `discount` is 0 after a termination, else gamma^(k-1).
    """

    observation: T
    action: T
    reward: T
    next_observation: T
    discount: T


class SilBatch[T](NamedTuple):
    """Steps with a summary of the rest of their episodes. Each field has one row per step."""

    observation: T
    action: T
    last_observation: T
    discounted_return: T  # From this step to the end of the episode.
    later_step_count: T  # The discounted count of the steps after this one.
    bootstrap_discount: T  # Multiplies V(last_observation); 0 if the episode terminated.
    importance_weight: T  # Corrects for prioritized sampling.
