"""Apply the operator's aborts and the limit on consecutive faults to any Env."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from ier_core.envs.flat_box_env import AsyncStepEnv, Info, StepResult
from ier_core.errors import StepFault
from ier_core.replay.transitions import Array
from ier_core.storage.log_records import EventKind
from ier_core.system.latch import ENV_PAUSE_FILE, Latch
from ier_core.training.command_queue import CommandQueue

MAX_CONSECUTIVE_FAULTS = 20


class SupervisedEnv:
    """The AsyncStepEnv that training and its evaluations share.

    It pauses the run after MAX_CONSECUTIVE_FAULTS faults without a complete episode. It records a
    pause of `env` itself in `run_directory`, so that a resumed run can restore it.
    """

    def __init__(
        self,
        env: AsyncStepEnv,
        command_queue: CommandQueue,
        run_directory: Path,
        log_event: Callable[[str, str], None],
    ) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.metadata, self.env_metadata = env.metadata, env.env_metadata
        self.on_waiting: Callable[[str], None] = partial(log_event, EventKind.WAITING)
        self.on_paused: Callable[[str], None] = partial(log_event, EventKind.PAUSED)
        self._env, self._command_queue = env, command_queue
        self._env_pause_latch = Latch(run_directory / ENV_PAUSE_FILE)
        self._fault_count = 0
        env.on_waiting, env.on_paused = self.on_waiting, self._on_env_paused

    def reset(self, *, seed: int) -> tuple[Array, Info]:
        self._command_queue.raise_if_aborted()
        try:
            result = self._env.reset(seed=seed)
        except StepFault as fault:
            self._count_fault(fault)
            raise
        self._env_pause_latch.clear()
        return result

    def send(self, action: Array) -> None:
        self._command_queue.raise_if_aborted()
        self._env.send(action)

    def receive(self) -> StepResult:
        try:
            result = self._env.receive()
        except StepFault as fault:
            self._count_fault(fault)
            raise
        _, _, terminated, truncated, _ = result
        if terminated or truncated:
            self._fault_count = 0
        return result

    def _count_fault(self, fault: StepFault) -> None:
        self._fault_count += 1
        if self._fault_count == MAX_CONSECUTIVE_FAULTS:
            self._fault_count = 0
            cause = str(fault).rstrip(".")
            self._command_queue.request_pause(
                f"{MAX_CONSECUTIVE_FAULTS} faults in a row, the last: {cause}."
            )

    def _on_env_paused(self, reason: str) -> None:
        self._env_pause_latch.set(reason)
        self.on_paused(reason)
