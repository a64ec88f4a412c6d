import numpy as np
import pytest

from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.envs.rollouts import run_episode
from support.envs import CountingEnv


class SeedRecordingEnv(CountingEnv):
    """Records each reset's seed. The second step of the first `fault_count` episodes is a fault."""

    def __init__(self, fault_count):
        super().__init__()
        self.fault_count, self.seeds = fault_count, []

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        self.count, self.fault_at = 0, 2 if len(self.seeds) <= self.fault_count else None
        return super().reset()


@pytest.mark.parametrize("fault_count", [1, 30])
def test_faulted_episode_is_retried_with_new_seeds_until_it_completes(fault_count):
    env, faults = FlatBoxEnv(SeedRecordingEnv(fault_count), 3), []
    assert run_episode(env, lambda: np.zeros_like, 7, "", lambda info: None, faults.append) == 3
    assert len(faults) == fault_count == len(set(env.env.seeds)) - 1
