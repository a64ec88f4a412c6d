"""Small Envs for tests. A command selects one as in env:=support.envs:Drift-v0."""

import os
import signal
import time

import gymnasium
import numpy as np
from gymnasium import spaces

from ier_core.errors import StepFault


class CountingEnv(gymnasium.Env):
    """The observation is the total step count, and each reward is 1.

    Step number `fault_at` raises StepFault, and each step sleeps for `seconds`.
    """

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Box(-1, 1, (1,))

    def __init__(self, fault_at=None, seconds=0.0):
        self.count, self.fault_at, self.seconds = 0, fault_at, seconds

    def reset(self, *, seed=None, options=None):
        return np.array([self.count]), {}

    def step(self, action):
        self.count += 1
        time.sleep(self.seconds)
        if self.count == self.fault_at:
            raise StepFault("a cable came loose")
        return np.array([self.count]), 1, False, False, {}


class DriftEnv(gymnasium.Env):
    """The reward is `bonus` less half the distance to the origin. A distance over 1 terminates.

    Environment variables inject errors without changing a run's settings: at this instance's step
    $NAN_AT the observation has a NaN, and at step $SIGNAL_AT the process sends itself $SIGNAL.
    Each step sleeps for $STEP_SECONDS.
    """

    observation_space = spaces.Box(-10, 10, (2,))
    action_space = spaces.Box(np.float32([-2, 0]), np.float32([2, 1]))

    def __init__(self, bonus=1.0, **metadata):
        self.metadata = self.metadata | metadata
        self.bonus, self.step_count = bonus, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-0.5, 0.5, 2)
        return self.position, {}

    def step(self, action):
        self.step_count += 1
        time.sleep(float(os.environ.get("STEP_SECONDS", 0)))
        self.position += 0.2 * (action - [0, 0.5]) + self.np_random.normal(0, 0.02, 2)
        if str(self.step_count) == os.environ.get("NAN_AT"):
            self.position[1] = np.nan
        if str(self.step_count) == os.environ.get("SIGNAL_AT"):
            os.kill(os.getpid(), signal.Signals[os.environ["SIGNAL"]])
        distance = np.linalg.norm(self.position)
        return self.position, self.bonus - distance / 2, distance > 1, False, {}


gymnasium.register("Counting-v0", CountingEnv, max_episode_steps=3)
gymnasium.register("Drift-v0", DriftEnv, max_episode_steps=12)
gymnasium.register("Endless-v0", CountingEnv)
