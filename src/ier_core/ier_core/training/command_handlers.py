"""The handlers of the operator's commands to a running agent."""

from collections.abc import Callable
from pathlib import Path

from ier_core.config import config_file
from ier_core.storage.log_records import EventKind
from ier_core.system.console import format_command, format_number
from ier_core.training.agent import Agent
from ier_core.training.command_queue import Command
from ier_core.training.evaluator import Evaluator
from ier_core.training.run_logger import RunLogger


def create_command_handlers(
    agent: Agent,
    evaluator: Evaluator,
    run_logger: RunLogger,
    run_directory: Path,
    save_checkpoint: Callable[[], None],
) -> dict[Command, Callable[..., str]]:
    """Each handler runs between episodes, logs an event and returns a message for the operator."""

    def log_event(kind: EventKind, detail: str) -> str:
        run_logger.log_event(kind, detail)
        return f"{kind}: {detail}"

    def handle_pause(reason: str) -> str:
        save_checkpoint()
        return log_event(EventKind.PAUSED, f"{reason} To go on, run {format_command('resume')}.")

    def handle_resume() -> str:
        return log_event(EventKind.RESUMED, "by the operator.")

    def handle_save() -> str:
        save_checkpoint()
        return log_event(EventKind.SAVED, f"step {agent.step}, by the operator.")

    def handle_evaluate() -> str:
        """It changes neither eval.csv nor the best policy, so the run's results stay the same."""
        mean_return = evaluator.evaluate_policy(agent.step, agent.get_policy()).mean_return
        detail = f"mean return {format_number(mean_return)} at step {agent.step}."
        return log_event(EventKind.EVALUATED, detail)

    def handle_set_rn(rn: int) -> str:
        previous_rn = agent.strategy.repeat_count
        agent.strategy.set_repeat_count(rn)
        save_checkpoint()
        config_file.update_config(run_directory, {"rn": rn})
        return log_event(EventKind.CHANGED, f"rn was {previous_rn} and is now {rn}")

    return {
        Command.PAUSE: handle_pause,
        Command.RESUME: handle_resume,
        Command.SAVE: handle_save,
        Command.EVALUATE: handle_evaluate,
        Command.SET_RN: handle_set_rn,
    }
