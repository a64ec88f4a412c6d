"""Evaluate a stored policy. `ier eval`, the evaluator node and `ier.evaluate` all call this."""

import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from scipy.special import stdtrit

from ier_core.config.stored_run import StoredRun
from ier_core.envs.flat_box_env import AsyncStepEnv
from ier_core.envs.rollouts import EVAL_COMMAND_STREAM, derive_episode_seed, run_episode
from ier_core.errors import Failure, InvalidInputError
from ier_core.inference import policy_loader
from ier_core.inference.settings import EvalSettings
from ier_core.system.console import format_number, get_logger
from ier_core.training.supervised_env import MAX_CONSECUTIVE_FAULTS

logger = get_logger(__name__)


@dataclass(frozen=True)
class EvaluationResult:
    """The undiscounted `returns` of the policy that was saved at training step `step`."""

    step: int
    returns: list[float]

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)

    @property
    def confidence_interval(self) -> tuple[float, float] | None:
        """The 95% Student's t interval of the mean return, or None for a single episode."""
        if (count := len(self.returns)) == 1:
            return None
        margin = float(stdtrit(count - 1, 0.975)) * stdev(self.returns) / math.sqrt(count)
        return self.mean_return - margin, self.mean_return + margin

    def format_summary(self) -> str:
        mean = format_number(self.mean_return)
        if self.confidence_interval is None:
            return f"return {mean}; one episode gives no interval."
        low, high = map(format_number, self.confidence_interval)
        return (
            f"mean return {mean}, 95% interval [{low}, {high}], over {len(self.returns)} episodes."
        )


def evaluate_policy(
    run_directory: Path,
    settings: EvalSettings,
    env: AsyncStepEnv,
    on_step: Callable[[], None] = lambda: None,
    overrides: Mapping[str, Any] | None = None,
) -> EvaluationResult:
    """Run a policy of `run_directory` on `env` without noise, and log each episode's return.

    A faulted episode is run again, up to MAX_CONSECUTIVE_FAULTS attempts.

    Args:
        on_step: called after each reset and each step.
        overrides: the user's arguments, in which `algorithm` may name an outside learner.
    """
    content = policy_loader.load_policy_file(run_directory, settings.policy)
    policy = policy_loader.restore_policy(run_directory, content, overrides)
    differences = StoredRun.read(run_directory).list_signature_differences(
        env.env_metadata.signature
    )
    if policy.dimensions != env.observation_space.shape + env.action_space.shape:
        raise InvalidInputError(
            f"the policy of {run_directory} does not fit this task: {'; '.join(differences)}."
        )
    for difference in differences:
        logger.info("Notice: unlike in training, %s", difference)
    env.on_waiting = partial(logger.info, "Waiting: %s")
    env.on_paused = partial(logger.info, "Paused: %s")
    # As in training, the policy finishes an episode that is longer than the recorded actions.
    is_record = settings.policy == "record"
    create_actor = partial(policy.create_actor, content["record_actions"] if is_record else ())

    def evaluate_episode(number: int) -> float:
        fault_numbers = itertools.count(1)

        def on_fault(cause: str) -> None:
            logger.info("Fault: %s", cause)
            if next(fault_numbers) >= MAX_CONSECUTIVE_FAULTS:
                raise Failure(
                    f"{MAX_CONSECUTIVE_FAULTS} consecutive attempts at episode {number} ended in "
                    f"a fault, so there is no result. The last fault: {cause}"
                )

        seed, location = (
            derive_episode_seed(settings.seed, EVAL_COMMAND_STREAM, number - 1),
            f"in episode {number}",
        )
        episode_return = run_episode(
            env, create_actor, seed, location, lambda _: on_step(), on_fault
        )
        logger.info("Episode %d: %s", number, format_number(episode_return))
        return episode_return

    returns = [evaluate_episode(number) for number in range(1, settings.episodes + 1)]
    result = EvaluationResult(content["step"], returns)
    subject = "record's actions" if is_record else f"{settings.policy} policy"
    logger.info("The %s, as of step %d: %s", subject, result.step, result.format_summary())
    return result
