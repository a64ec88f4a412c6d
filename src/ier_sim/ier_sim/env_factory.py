"""Create the Env of a simulated task from its name."""

import warnings
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

import gymnasium
import mujoco

from ier_core.config import plugins, trust
from ier_core.config.env_options import parse_options
from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.envs.metadata import parse_step_count
from ier_core.errors import InvalidInputError, suggest_names
from ier_core.system.console import get_logger
from ier_sim.settings import EnvSettings

logger = get_logger(__name__)

_ALIASES = {"gripper-twin": "ier_twin.env:GripperTwin-v0"}
_PAPER_TASKS = {
    *("gripper-twin", _ALIASES["gripper-twin"]),
    *("Ant-v4", "HalfCheetah-v4", "Humanoid-v4", "Hopper-v4"),
    *("walker-walk", "cheetah-run", "cartpole-swingup", "finger-turn_hard"),
}
# Gymnasium's messages for an Env class that it cannot construct.
_CONSTRUCTION_ERRORS = ("gymnasium.Env", "required positional argument", "required keyword-only")


def make_env(settings: EnvSettings) -> FlatBoxEnv:
    """Create the task that `settings` describe, and send MuJoCo's warnings to the log.

    Raises InvalidInputError if the name, the options or the Env itself is invalid.
    """
    mujoco.set_mju_user_warning(_log_mujoco_warning)
    options = parse_options(settings.env_options)
    try:
        name, raw_env = _load_task(
            settings.env.strip(), options, settings.max_episode_steps or None
        )
        env = FlatBoxEnv(raw_env, settings.max_episode_steps)
    except (InvalidInputError, gymnasium.error.Error, ImportError) as error:
        raise InvalidInputError(f"env cannot be '{settings.env}': {error}") from None
    except (TypeError, ValueError) as error:
        reason = str(error).partition(" was raised from the environment creator")[0]
        if any(message in reason for message in _CONSTRUCTION_ERRORS):
            raise InvalidInputError(f"env cannot be '{settings.env}': {reason}") from None
        if not options:
            raise
        raise InvalidInputError(
            f"env_options {list(settings.env_options)} do not suit {settings.env}: {reason}"
        ) from None
    record_task(env, EnvSettings(name, settings.env_options, settings.max_episode_steps))
    return env


def record_task(env: FlatBoxEnv, settings: EnvSettings) -> None:
    """Add to `env.metadata` the `settings` from which `make_env` recreates it, and trust them."""
    if settings.env in _PAPER_TASKS:
        env.metadata.setdefault("defaults", {})["initial_record"] = 0.0
    env.metadata["settings"] = env.metadata.get("settings", {}) | {
        "env": settings.env,
        "env_options": sorted(settings.env_options),
        "max_episode_steps": settings.max_episode_steps or env.metadata["max_episode_steps"],
    }
    trust.record_given_values({"env": settings.env, "env_options": settings.env_options})


def _load_task(name: str, options: dict[str, Any], step_limit: int | None) -> tuple[str, Any]:
    """Return the task's canonical name and its Env."""
    alias = _match_name(name, _ALIASES)
    module, _, requested_id = (_ALIASES[alias] if alias else name).rpartition(":")
    if module:
        plugins.import_module(module)
    if env_id := _match_name(requested_id, gymnasium.registry):
        if "max_episode_steps" in options:
            raise ValueError("max_episode_steps is a setting; give max_episode_steps:=N.")
        if not step_limit and (spec_limit := gymnasium.spec(env_id).max_episode_steps) is not None:
            step_limit = parse_step_count("spec.max_episode_steps", spec_limit)
        with warnings.catch_warnings(record=True):  # The paper's -v4 tasks are "out of date".
            env = gymnasium.make(env_id, step_limit, disable_env_checker=True, **options)
        return alias or (f"{module}:{env_id}" if module else env_id), env

    known_names = [*_ALIASES, *gymnasium.registry]
    if not find_spec("dm_control"):  # pyproject.toml says why it may be absent.
        raise InvalidInputError(
            f"Gymnasium has no task of that name. {suggest_names(requested_id, known_names)} For "
            "those of DeepMind Control, first run: pip install --no-deps dm_control==1.0.54"
        )
    from ier_sim import control_suite  # Slow to import, so only when Gymnasium has no match.

    if task_name := _match_name(name, control_suite.TASKS):
        return task_name, control_suite.ControlSuiteEnv(task_name, **options)
    known_names += control_suite.TASKS
    raise InvalidInputError(f"no task has that name. {suggest_names(requested_id, known_names)}")


def _match_name(name: str, known_names: Iterable[str]) -> str | None:
    """Return the known name that equals `name`, or else one that differs only in case, - and _."""

    def normalize_name(text: str) -> str:
        return text.lower().replace("_", "-")

    matches = [known for known in known_names if normalize_name(known) == normalize_name(name)]
    return name if name in matches else next(iter(matches), None)


def _log_mujoco_warning(message: str) -> None:
    """Replaces MuJoCo's default handler, which writes a log file to the working directory."""
    if "is deprecated" not in message:  # The standard tasks' own model files cause those.
        logger.warning("MuJoCo: %s", message)
