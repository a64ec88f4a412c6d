"""The training loop. Each step selects an action, sends it, updates, receives and stores."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from ier_core.envs.flat_box_env import AsyncStepEnv
from ier_core.envs.metadata import StepInfo
from ier_core.envs.rollouts import TRAINING_STREAM, derive_episode_seed, validate_finite
from ier_core.errors import StepFault
from ier_core.replay.transitions import Transitions
from ier_core.storage.checkpoints import CheckpointManager
from ier_core.storage.log_records import Episode, EpisodeMode, EventKind
from ier_core.storage.policy_files import PolicyFile
from ier_core.storage.run_directory import BEST_POLICY_FILE, FINAL_POLICY_FILE, RunDirectory
from ier_core.system import shutdown
from ier_core.training.agent import Agent
from ier_core.training.command_handlers import create_command_handlers
from ier_core.training.command_queue import CommandQueue
from ier_core.training.evaluator import Evaluator
from ier_core.training.overrun_monitor import OverrunMonitor
from ier_core.training.run_logger import RunLogger
from ier_core.training.supervised_env import SupervisedEnv

METRICS_INTERVAL = 100  # In steps.


class TrainingLoop:
    """Trains `agent` on `env`. Evaluations, commands and checkpoints come between episodes.

    The loop takes a snapshot at every episode boundary, and a checkpoint saves the latest one.
    """

    def __init__(
        self,
        agent: Agent,
        env: AsyncStepEnv,
        run_directory: RunDirectory,
        run_logger: RunLogger,
        checkpoints: CheckpointManager,
        command_queue: CommandQueue,
    ) -> None:
        self._agent, self._settings, self._path = agent, agent.settings, run_directory.path
        self._run_logger, self._checkpoints = run_logger, checkpoints
        self._command_queue = command_queue
        self._env = SupervisedEnv(env, command_queue, self._path, run_logger.log_event)
        self._evaluator = Evaluator(
            agent, self._env, run_logger, self._path / BEST_POLICY_FILE, self._on_evaluation_fault
        )
        self._command_handlers = create_command_handlers(
            agent, self._evaluator, run_logger, self._path, self._save_on_command
        )
        self._final_policy_file = PolicyFile(self._path / FINAL_POLICY_FILE, "step")
        self._overrun_monitor = OverrunMonitor(env.env_metadata.step_period, run_logger.log_event)
        self._episode_count, self._is_in_episode = 0, False
        self._unreported_info: StepInfo | None = None  # Of the last step.

    def run(self) -> None:
        """Train up to `steps`. However that ends, save the latest episode boundary."""
        with self._agent.torch_context.activate():
            self._prepare_learner()
            with (
                closing(self._checkpoints.segments),
                self._command_queue.serve_commands(self._path),
            ):
                try:
                    self._run_episodes()
                except BaseException:
                    with suppress(OSError):  # The first error is the one to report.
                        self._save_checkpoint()
                    raise
                self._manifest["finished_at"] = self._agent.step
                self._final_policy = self._agent.build_final_policy_file()
                self._save_checkpoint()

    def state_dict(self) -> dict[str, Any]:
        state = {"episodes": self._episode_count, "agent": self._agent.state_dict()}
        return state | self._evaluator.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._episode_count = state["episodes"]
        self._agent.load_state_dict(state["agent"])
        self._evaluator.load_state_dict(state)
        self._run_logger.step, self._run_logger.episode = self._agent.step, self._episode_count

    def _prepare_learner(self) -> None:
        # A resumed run prepares again, so this must not advance torch's generators.
        with self._agent.torch_context.preserve_rng():
            self._agent.learner.prepare()
        self._take_snapshot(save=True)

    def _run_episodes(self) -> None:
        agent, interval = self._agent, self._settings.checkpoint_every
        is_checkpoint_due = False
        self._process_commands()  # A stored pause also delays a pending evaluation.
        self._episode_start_time = time.monotonic()
        while True:
            if self._evaluator.pending:
                with self._exclude_from_duration():
                    self._evaluator.run_pending_evaluations()
                self._take_snapshot(is_checkpoint_due)
            with self._exclude_from_duration():
                self._process_commands()
            first_step = agent.step
            if first_step >= self._settings.steps or not self._run_episode():
                break
            is_checkpoint_due = interval > 0 and agent.step // interval > first_step // interval
            self._take_snapshot(is_checkpoint_due)
        self._evaluator.run_pending_evaluations()

    def _run_episode(self) -> bool:
        """Run one training episode. Return False if the run reached `steps` before its end."""
        agent, env, run_logger = self._agent, self._env, self._run_logger
        number = run_logger.episode = self._episode_count + 1
        mode, first_step = agent.start_episode(), agent.step
        run_logger.on_episode_start(mode)
        episode_return, is_done, is_faulted, self._is_in_episode = 0.0, False, False, True
        try:
            seed = derive_episode_seed(self._settings.seed, TRAINING_STREAM, number)
            observation, info = env.reset(seed=seed)
            run_logger.log_env_info(StepInfo.from_dict(info), mode)
            validate_finite(observation, 0.0, f"at the reset before step {agent.step + 1}")
            while not is_done:
                if agent.step >= self._settings.steps:
                    return False
                shutdown.raise_if_shutdown()
                env.send(action := agent.select_action(observation))
                self._report_last_step(mode)
                with self._overrun_monitor.measure_updates():
                    agent.update()
                next_observation, reward, terminated, truncated, info = env.receive()
                validate_finite(next_observation, reward, f"at step {agent.step + 1}")
                transition = Transitions(observation, action, reward, next_observation, terminated)
                self._checkpoints.segments.append(agent.observe(transition))
                step_info = self._unreported_info = StepInfo.from_dict(info)
                observation, is_done = next_observation, terminated or truncated
                episode_return += reward
            agent.end_episode(episode_return, step_info.harmful)
        except StepFault as fault:
            shutdown.raise_if_shutdown()
            is_faulted = True
            agent.end_episode(None)
            run_logger.log_event(EventKind.FAULT, str(fault))
        finally:
            self._report_last_step(mode)
        self._episode_count, self._is_in_episode = number, False
        self._report_episode(mode, agent.step - first_step, episode_return, is_faulted)
        return True

    def _report_last_step(self, mode: EpisodeMode) -> None:
        """Called after the next action is sent, so that logging never delays the robot."""
        info, self._unreported_info = self._unreported_info, None
        if info is None:
            return
        step = self._agent.step
        self._evaluator.schedule_evaluation(step)
        self._run_logger.on_step(step, mode)
        if step % METRICS_INTERVAL == 0 and (metrics := self._agent.get_metrics()):
            self._run_logger.on_metrics(metrics)
        self._run_logger.log_env_info(info, mode)

    def _report_episode(
        self, mode: EpisodeMode, length: int, episode_return: float, is_faulted: bool
    ) -> None:
        start_time, self._episode_start_time = self._episode_start_time, time.monotonic()
        strategy = self._agent.strategy
        episode = Episode(
            step=self._agent.step,
            number=self._episode_count,
            mode=mode,
            length=length,
            episode_return=episode_return,
            best_return=strategy.best.score,
            duration=round(self._episode_start_time - start_time, 4),
            repeats_left=strategy.repeats_left,
            is_faulted=is_faulted,
            repeated_steps=strategy.repeated_step_count,
            stored_return=strategy.current.episode_return if strategy.current else 0.0,
        )
        self._run_logger.on_episode_end(episode)

    def _process_commands(self) -> None:
        self._command_queue.process_commands(self._command_handlers)

    def _on_evaluation_fault(self, cause: str) -> None:
        self._run_logger.log_event(EventKind.FAULT, cause)
        self._process_commands()

    @contextmanager
    def _exclude_from_duration(self) -> Iterator[None]:
        """An episode's duration excludes evaluations and pauses."""
        start_time = time.monotonic()
        yield
        self._episode_start_time += time.monotonic() - start_time

    def _take_snapshot(self, save: bool) -> None:
        self._manifest, self._final_policy = (
            self._checkpoints.create_manifest(self.state_dict()),
            self._agent.build_final_policy_file(),
        )
        if save:
            self._save_checkpoint()

    def _save_on_command(self) -> None:
        # The last evaluation may follow an episode that `steps` cut short, which is no boundary.
        if not self._is_in_episode:
            self._take_snapshot(save=False)
        self._save_checkpoint()

    def _save_checkpoint(self) -> None:
        self._final_policy_file.update(self._final_policy)
        self._checkpoints.save(self._manifest)
