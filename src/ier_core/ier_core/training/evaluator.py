"""Scheduled evaluations: each uses the policy of its step, and runs after that step's episode."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ier_core.algorithms.policy import Policy, encode_policy
from ier_core.envs.flat_box_env import AsyncStepEnv
from ier_core.envs.rollouts import EVALUATION_STREAM, derive_episode_seed, run_episode
from ier_core.storage.log_records import EpisodeMode, Evaluation
from ier_core.storage.policy_files import PolicyFile
from ier_core.training.agent import Agent
from ier_core.training.run_logger import RunLogger


class Evaluator:
    """Evaluates `agent` every `eval_every` steps, and keeps the best policy in `best_policy_path`.

    `on_fault` is called with the cause of each faulted episode, before that is run again.
    """

    def __init__(
        self,
        agent: Agent,
        env: AsyncStepEnv,
        run_logger: RunLogger,
        best_policy_path: Path,
        on_fault: Callable[[str], None],
    ) -> None:
        self._agent, self._settings = agent, agent.settings
        self._env, self._run_logger, self._on_fault = env, run_logger, on_fault
        self._best_policy_file = PolicyFile(best_policy_path, "return")
        self.pending: list[tuple[int, Policy]] = []  # Each with the step of its snapshot.

    def schedule_evaluation(self, step: int) -> None:
        """Take a snapshot of the policy if an evaluation is due at `step`."""
        if self._settings.eval_every and step % self._settings.eval_every == 0:
            self.pending.append((step, self._agent.get_policy()))

    def run_pending_evaluations(self) -> None:
        while self.pending:
            step, policy = self.pending[0]
            evaluation = self.evaluate_policy(step, policy)
            del self.pending[0]  # Not earlier: a pause during the evaluation saves a checkpoint.
            self._run_logger.on_evaluation(evaluation)
            if (mean_return := evaluation.mean_return) > self._best_policy_file.value:
                self._best_policy_file.update(
                    {"step": step, "return": mean_return, "policy": encode_policy(policy)}
                )

    def evaluate_policy(self, step: int, policy: Policy) -> Evaluation:
        """Run `eval_episodes` episodes with the seeds of `step`. The result is not logged."""
        self._run_logger.on_episode_start(EpisodeMode.EVAL)
        indices = range(self._settings.eval_episodes)
        with self._agent.torch_context.preserve_rng():
            return Evaluation(step, [self._run_episode(policy, step, index) for index in indices])

    def state_dict(self) -> dict[str, Any]:
        pending = [[step, encode_policy(policy)] for step, policy in self.pending]
        return {"evaluations_due": pending, "best_policy": self._best_policy_file.content}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """This also rewrites the best policy's file if it is missing or damaged."""
        self.pending = [
            (step, self._agent.restore_policy(stored_policy))
            for step, stored_policy in state["evaluations_due"]
        ]
        if state["best_policy"]:
            self._best_policy_file.update(state["best_policy"])

    def _run_episode(self, policy: Policy, step: int, episode_index: int) -> float:
        return run_episode(
            self._env,
            policy.create_actor,
            derive_episode_seed(self._settings.seed, EVALUATION_STREAM, step, episode_index),
            f"in the evaluation of step {step}",
            partial(self._run_logger.log_env_info, mode=EpisodeMode.EVAL),
            self._on_fault,
        )
