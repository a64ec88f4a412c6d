"""A small outside learner and repetition strategy, for sweeps and reports."""

from dataclasses import dataclass

import torch

from ier_core.algorithms.learner import Learner
from ier_core.algorithms.policy import ModulePolicy
from ier_core.config.schema import setting
from ier_core.repetition.instant import InstantRepetition


@dataclass(frozen=True)
class RegressionSettings:
    step_size: float = setting(0.01, "The step size of SGD.", above=0)
    widths: tuple[int, ...] = setting((4,), "The first item is the hidden layer's width.", low=1)
    note: str = setting("", "Free text, which a stored run may not supply without trust.")


class RewardWeightedRegression(Learner):
    """Regresses the policy on the replayed actions, weighted by the softmax of their rewards."""

    label = "RWR 2/b"  # Neither one word nor a valid file name.
    settings_class = RegressionSettings

    def __init__(self, settings, dimensions, rng):
        super().__init__(settings, dimensions, rng)
        self.actor = torch.nn.Sequential(
            torch.nn.Linear(dimensions.observation_size, settings.widths[0]),
            torch.nn.Linear(settings.widths[0], dimensions.action_size),
            torch.nn.Tanh(),
        )

    def sample_action(self, observation):
        action = self.get_policy()(observation)
        return (action + self.rng.normal(0, 0.3, action.shape)).clip(-1, 1).astype(action.dtype)

    def update(self, batch):
        batch = self.to_tensors(batch)
        errors = (self.actor(batch.observation) - batch.action).square().sum(-1)
        self.actor.zero_grad()
        (batch.reward.flatten().softmax(0) @ errors).backward()
        with torch.no_grad():  # torch.optim would add seconds of imports to each run.
            for parameter in self.actor.parameters():
                parameter -= self.settings.step_size * parameter.grad

    def get_policy(self):
        return ModulePolicy(self.actor, self.dimensions)


class SameLabelRegression(RewardWeightedRegression):
    label = RewardWeightedRegression.label


@dataclass(frozen=True)
class CappedSettings:
    repeat_cap: int = setting(1, "The maximum count of consecutive repeats.", low=1)


class CappedRepetition(InstantRepetition):
    label = "CAP"
    settings_class = CappedSettings

    def update(self, episode, harmful):
        super().update(episode, harmful)
        self.repeats_left = min(self.repeats_left, self.settings.repeat_cap)
