"""Start or resume a run, on any Env."""

import dataclasses
import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ier_core.callbacks.base import Callback
from ier_core.callbacks.no_repetition_warning import NoRepetitionWarning
from ier_core.callbacks.notifier import NotifyCallback
from ier_core.callbacks.plotting import PlottingCallback
from ier_core.callbacks.progress import ProgressCallback
from ier_core.callbacks.tensorboard import TensorBoardCallback
from ier_core.config.run_config import RunConfig
from ier_core.config.stored_keys import ENV_KEY, TRANSPORT_KEY
from ier_core.config.stored_run import StoredRun
from ier_core.envs.flat_box_env import AsyncStepEnv
from ier_core.errors import InvalidInputError
from ier_core.replay.transitions import SpaceDimensions
from ier_core.storage import npz_io, resuming
from ier_core.storage.checkpoints import CheckpointManager
from ier_core.storage.layout import CHECKPOINT_DIRECTORY, list_manifests
from ier_core.storage.log_records import EventKind
from ier_core.storage.run_directory import (
    FINAL_POLICY_FILE,
    lock_run_directory,
    translate_disk_full,
)
from ier_core.storage.run_status import RunState, write_status
from ier_core.storage.spaces_file import write_spaces
from ier_core.system.console import get_logger
from ier_core.training.agent import Agent
from ier_core.training.command_queue import CommandQueue
from ier_core.training.loop import TrainingLoop
from ier_core.training.run_logger import RunLogger

logger = get_logger(__name__)

# `init_from` needs these to be equal, because they determine what a network's weights mean.
_ARCHITECTURE_SETTINGS = (
    "algorithm",
    "hidden_sizes",
    "actor_sizes",
    "normalise",
    "centre_values",
    "layer_norm",
    "lowest_log_std",
)


def train(
    overrides: Mapping[str, Any] | RunConfig,
    env: AsyncStepEnv,
    callbacks: Sequence[Callback] = (),
    context: Mapping[str, Any] | None = None,
    command_queue: CommandQueue | None = None,
) -> Path:
    """Train on `env`, and return the run directory. Invalid input leaves no file behind.

    `overrides` are settings by name, or a RunConfig that was resolved before the Env was known.
    `callbacks` are called after the built-in ones. `context` is stored in config.yaml and has keys
    of `stored_keys.CONTEXT_KEYS`; by default the transport is direct. `command_queue` delivers an
    operator's commands. KeyboardInterrupt saves the run, marks it as stopped, and is not re-raised.
    """
    env_metadata = env.env_metadata
    config = overrides if isinstance(overrides, RunConfig) else RunConfig.resolve(overrides)
    config = config.with_env(env_metadata)
    config.validate()
    config.record_trusted_values()
    settings = config.settings
    dimensions = SpaceDimensions(env.observation_space.shape[0], env.action_space.shape[0])
    agent = Agent(settings, dimensions)
    notices: list[str] = []
    if settings.init_from and not list_manifests(Path(settings.run_dir, CHECKPOINT_DIRECTORY)):
        notices += _load_initial_weights(agent, env_metadata.signature)

    env_name = env_metadata.settings.get(ENV_KEY, "run")
    with lock_run_directory(settings, env_name) as run_directory, ExitStack() as cleanup:
        path = run_directory.path
        checkpoints = CheckpointManager(
            path / CHECKPOINT_DIRECTORY, agent.replay, run_directory.checkpointed_logs
        )
        with resuming.suggest_init_from(path):
            if resuming.confirm_finished(run_directory, checkpoints.read_latest(), settings.steps):
                logger.info("%s has already finished its %d steps.", path, settings.steps)
                return path
            manifest = checkpoints.load(notices.append)

        stored_values = config.to_stored_values(path, context or {TRANSPORT_KEY: "direct"})
        changes = run_directory.write_config(stored_values, env_metadata.files)
        write_spaces(path, env_metadata.spaces)
        write_status(path, RunState.RUNNING, manifest["rows"] if manifest else 0)
        # Events are never truncated to a checkpoint, because the last ones say why a run stopped.
        notices += run_directory.events.restore() + checkpoints.truncate_to_manifest(manifest)

        builtin_callbacks = (
            NotifyCallback(),
            ProgressCallback(),
            TensorBoardCallback(),
            PlottingCallback(),
            NoRepetitionWarning(lambda kind, detail: run_logger.log_event(kind, detail)),
        )
        run_logger = RunLogger(run_directory, [*builtin_callbacks, *callbacks])
        loop = TrainingLoop(
            agent, env, run_directory, run_logger, checkpoints, command_queue or CommandQueue()
        )
        if manifest:
            loop.load_state_dict(manifest["state"])
        settings = dataclasses.replace(settings, run_dir=str(path))
        for callback in run_logger.callbacks:
            callback.on_training_start(settings, path, agent.step)
            cleanup.callback(callback.on_training_end)
        for notice in notices:
            run_logger.log_event(EventKind.NOTICE, notice)
        if manifest:
            run_logger.log_event(EventKind.RESUMED, f"from the checkpoint at step {agent.step}.")
        for change in changes:
            run_logger.log_event(EventKind.CHANGED, change)
        _run_loop(loop, run_logger, path)
        return path


def _run_loop(loop: TrainingLoop, run_logger: RunLogger, path: Path) -> None:
    """Run `loop`, and record how it ended in events.csv and status.json."""

    def record_end(state: RunState, detail: str) -> None:
        try:
            run_logger.log_event(state.value, detail)
        finally:
            write_status(path, state, run_logger.step, detail)

    try:
        with translate_disk_full(path):
            loop.run()
    except KeyboardInterrupt:
        arguments = f"run_dir:={shlex.quote(str(path))} resume:=true"
        record_end(
            RunState.STOPPED, f"saved at the last episode's end. To resume, give {arguments}"
        )
    except Exception as error:
        with suppress(OSError):
            record_end(RunState.FAILED, str(error) or repr(error))
        raise
    else:
        record_end(RunState.FINISHED, f"{run_logger.step} steps.")


def _load_initial_weights(agent: Agent, env_signature: Mapping[str, Any]) -> list[str]:
    """Load the networks of `init_from`. Returns a notice for each change of the env signature."""
    source = StoredRun.read(Path(agent.settings.init_from))
    try:
        final_policy_file = npz_io.load_tree(source.directory / FINAL_POLICY_FILE)
    except npz_io.CorruptFileError as error:
        raise InvalidInputError(f"init_from cannot be used: {error}. Give another run.") from None
    signature_differences = source.list_signature_differences(env_signature)
    setting_differences = source.list_differences(
        {name: getattr(agent.settings, name) for name in _ARCHITECTURE_SETTINGS}
    )
    if setting_differences or not agent.can_load_weights(final_policy_file):
        differences = setting_differences or signature_differences or ["their shapes differ"]
        raise InvalidInputError(
            f"the networks of init_from {source.directory} do not fit: {'; '.join(differences)}. "
            f"Give the same task, and the same {', '.join(_ARCHITECTURE_SETTINGS)}."
        )
    agent.load_weights(final_policy_file)
    return [f"unlike in {source.directory}, {difference}" for difference in signature_differences]
