"""Registers Faulting-v0, whose first `fault_count` steps are equipment faults."""

import gymnasium

from ier_core.errors import StepFault
from support.envs import CountingEnv


class FaultingEnv(CountingEnv):
    def __init__(self, fault_count):
        super().__init__()
        self.remaining_faults = fault_count

    def step(self, action):
        if self.remaining_faults:
            self.remaining_faults -= 1
            raise StepFault("a cable came loose")
        return super().step(action)


gymnasium.register("Faulting-v0", FaultingEnv, max_episode_steps=10)
