"""Train and evaluate in the caller's process."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ier import process_state
from ier.run import Run, validate_override_names
from ier_core.callbacks.base import Callback
from ier_core.config import schema
from ier_core.config.run_config import RunConfig
from ier_core.config.stored_run import EnvType, StoredRun
from ier_core.errors import InvalidInputError
from ier_core.inference.settings import EvalSettings
from ier_core.storage.run_directory import get_status
from ier_core.storage.run_status import RunState
from ier_sim.settings import EnvSettings

if TYPE_CHECKING:
    import gymnasium

    from ier_core.envs.flat_box_env import FlatBoxEnv
    from ier_core.inference.evaluate import EvaluationResult

type EnvArgument = gymnasium.Env[Any, Any] | str | None


def train(
    env: EnvArgument = None,
    *,
    callbacks: Iterable[Callback] = (),
    verbose: bool = True,
    **settings: Any,
) -> Run:
    """Train until `steps`, and return the run. A KeyboardInterrupt saves it, and is raised again.

    Args:
        env: a Gymnasium Env, which stays open, or a task name as for `ier sim env:=`. With
            `resume=True`, the default is the run's own task.
        callbacks: notified of steps, episodes, evaluations and events.
        verbose: print progress. If False, messages go to the `logging` logger "ier".
        settings: the agent's settings in docs/settings.md, `max_episode_steps` and, for a task
            name, `env_options`. `algorithm` and `repetition` also take a class.

    Raises:
        InvalidInputError: a setting, the Env or the run directory is invalid.
        Failure: training cannot continue, as when the Env returns NaN.
    """
    callbacks = list(callbacks)
    if invalid := [callback for callback in callbacks if not isinstance(callback, Callback)]:
        raise InvalidInputError(f"callbacks must be instances of ier.Callback; got {invalid[0]!r}.")
    env_overrides, overrides = _split_settings(settings)
    config = RunConfig.resolve(overrides)
    with ExitStack() as stack:
        stack.enter_context(process_state.environment.acquire())
        if verbose:
            stack.enter_context(process_state.console_logging.acquire())
        if env is None or isinstance(env, str):
            flat_env = stack.enter_context(_open_task(env, env_overrides, config.resumed_run))
        else:
            from ier_sim.env_adapter import adapt_env

            flat_env = adapt_env(env, _select_step_limit(env, env_overrides, config.resumed_run))
        from ier_core.training import session

        with process_state.torch_state.acquire():
            run = Run(session.train(config, flat_env, callbacks))
    if get_status(run.directory).state == RunState.STOPPED:
        raise KeyboardInterrupt(f"The run in {run.directory} is saved; resume=True continues it.")
    return run


def evaluate(
    run: str | os.PathLike[str],
    env: EnvArgument = None,
    episodes: int = 10,
    *,
    policy: Literal["final", "best", "record"] = "final",
    seed: int = 0,
    verbose: bool = True,
    **overrides: Any,
) -> EvaluationResult:
    """Run a stored policy without noise, as `ier eval` does. The run directory is not changed.

    Args:
        run: a Run, or a run directory.
        env: a Gymnasium Env, which stays open, or a task name. The default is the run's own task.
        policy: the final policy, that of the best evaluation, or the best episode's actions.
        seed: seeds the initial states, which differ from all those of training.
        verbose: print each return. If False, messages go to the `logging` logger "ier".
        overrides: `env_options`, `max_episode_steps`, and those of `Run.load_policy`.
    """
    stored_run = StoredRun.read(Run(run).directory)
    settings = schema.build_settings(
        EvalSettings, _to_builtins({"policy": policy, "episodes": episodes, "seed": seed})
    )
    names = "episodes", "seed", "verbose", *schema.get_field_names(EnvSettings)
    validate_override_names(stored_run, overrides, *names)
    env_overrides, overrides = _split_settings(overrides)
    with ExitStack() as stack:
        stack.enter_context(process_state.environment.acquire())
        if verbose:
            stack.enter_context(process_state.console_logging.acquire())
        if env is None or isinstance(env, str):
            # Another task than the run's own takes no option and no time limit from the run.
            source_run = stored_run if env in (None, stored_run.env_name) else None
            flat_env = stack.enter_context(_open_task(env, env_overrides, source_run))
        else:
            from ier_core.envs.flat_box_env import FlatBoxEnv

            flat_env = FlatBoxEnv(env, _select_step_limit(env, env_overrides, None))
        from ier_core.inference.evaluate import evaluate_policy

        return evaluate_policy(stored_run.directory, settings, flat_env, overrides=overrides)


@contextmanager
def _open_task(
    name: str | None, overrides: dict[str, Any], source_run: StoredRun | None
) -> Iterator[FlatBoxEnv]:
    """Create and close the task `name`. `source_run` has the defaults of its EnvSettings."""
    from ier_sim import env_adapter, env_factory

    if isinstance(options := overrides.get("env_options"), Mapping):
        overrides = overrides | {"env_options": env_adapter.format_options(options)}
    if name is not None:
        overrides = overrides | {"env": name}
    if source_run and source_run.env_type is EnvType.SIMULATED:
        overrides = source_run.get_trusted_values(EnvSettings, overrides) | overrides
    elif source_run:
        raise InvalidInputError(
            f"{source_run.directory} was trained on {source_run.env_name or 'an Env of your own'}, "
            "which cannot be created from its name. Pass the Env object."
        )
    elif name is None:
        raise InvalidInputError("env is missing: pass a Gymnasium Env or the name of a task.")
    settings = schema.build_settings(EnvSettings, overrides)
    with (
        process_state.mujoco_warning_handler.acquire(),
        closing(env_factory.make_env(settings)) as env,
    ):
        yield env


def _select_step_limit(env: Any, overrides: dict[str, Any], resumed_run: StoredRun | None) -> int:
    """Return `max_episode_steps` for an Env object; 0 is the Env's own limit."""
    from ier_core.envs.flat_box_env import FlatBoxEnv

    if "env_options" in overrides:
        raise InvalidInputError("env_options needs a task name; got an Env that already exists.")
    if overrides or not resumed_run:
        return schema.build_settings(EnvSettings, overrides).max_episode_steps
    stored_limit = resumed_run.env_settings.get("max_episode_steps", 0)
    # If this Env enforces a lower limit, the result differs from config.yaml and the resume fails.
    limit = _select_step_limit(env, {"max_episode_steps": stored_limit}, None)
    return FlatBoxEnv(env, limit).env_metadata.max_episode_steps or 0


def _split_settings(settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the values of EnvSettings' fields, and all the others."""
    values = _to_builtins(settings)
    env_values = schema.filter_fields(EnvSettings, values)
    return env_values, {name: values[name] for name in values if name not in env_values}


def _to_builtins(values: Mapping[str, Any]) -> dict[str, Any]:
    """Convert NumPy scalars and arrays, such as a seed from `np.arange`."""
    return {
        name: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        for name, value in values.items()
    }
