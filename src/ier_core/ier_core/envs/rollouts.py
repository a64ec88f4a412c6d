"""Episode seeds, the check for non-finite results, and episodes without learning."""

from collections.abc import Callable
from itertools import count

import numpy as np

from ier_core.envs.flat_box_env import AsyncStepEnv
from ier_core.envs.metadata import StepInfo
from ier_core.errors import Failure, StepFault
from ier_core.replay.transitions import Array
from ier_core.system import shutdown

_MAX_FLOAT32 = float(np.finfo(np.float32).max)
# The seed streams of training, of its scheduled evaluations, and of `ier eval`.
TRAINING_STREAM, EVALUATION_STREAM, EVAL_COMMAND_STREAM = 1, 2, 3


def derive_episode_seed(seed: int, stream: int, *indices: int) -> int:
    """Return the seed of the episode at `indices` of `stream`, independent of earlier episodes."""
    sequence = np.random.SeedSequence(seed, spawn_key=(stream, *indices))
    return int(sequence.generate_state(1)[0])


def run_episode(
    env: AsyncStepEnv,
    create_actor: Callable[[], Callable[[Array], Array]],
    seed: int,
    location: str,
    on_step: Callable[[StepInfo], None],
    on_fault: Callable[[str], None],
) -> float:
    """Run one complete episode without learning, and return the sum of its rewards.

    A faulted attempt does not measure the policy, so it is retried without limit. Each retry has a
    new seed, because a simulated fault would otherwise recur.

    Args:
        create_actor: returns a function from observation to action, for one attempt.
        location: ends an error message, as in "in episode 3".
        on_step: called after the reset and after each step.
        on_fault: called with the cause of each fault. It may block or raise.
    """
    attempt_numbers = count(1)
    while True:
        select_action, episode_return, reward, is_done = create_actor(), 0.0, 0.0, False
        try:
            observation, info = env.reset(seed=seed)
            while True:
                shutdown.raise_if_shutdown()
                on_step(StepInfo.from_dict(info))
                validate_finite(observation, reward, location)
                episode_return += reward
                if is_done:
                    return episode_return
                env.send(select_action(observation))
                observation, reward, terminated, truncated, info = env.receive()
                is_done = terminated or truncated
        except StepFault as fault:
            shutdown.raise_if_shutdown()
            on_fault(str(fault))
            seed = derive_episode_seed(seed, next(attempt_numbers))


def validate_finite(observation: Array, reward: float, location: str) -> None:
    """Raise Failure unless all values are finite in float32. `location` ends the message."""
    if not np.isfinite(observation).all():
        index = int(np.isfinite(observation).argmin())
        raise Failure(f"the Env gave {observation[index]} as observation[{index}] {location}.")
    if not abs(reward) <= _MAX_FLOAT32:
        raise Failure(f"the Env gave {reward} as the reward {location}.")
