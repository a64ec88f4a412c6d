"""Adapt an Env object for a run, and record whether another process can recreate it."""

import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.registration import EnvSpec, load_env_creator

from ier_core.config.env_options import parse_options
from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.errors import InvalidInputError
from ier_sim import env_factory, registry_probe
from ier_sim.registry_probe import format_entry_point, hash_spec, hash_value
from ier_sim.settings import EnvSettings

# What gymnasium.make adds. Apart from the time limit, which is recorded, none changes the task.
_INNER_MAKE_WRAPPERS = (wrappers.PassiveEnvChecker, wrappers.OrderEnforcing)
_MAKE_WRAPPERS = (
    *_INNER_MAKE_WRAPPERS,
    *(wrappers.TimeLimit, wrappers.HumanRendering, wrappers.RenderCollection),
)


def adapt_env(env: gymnasium.Env[Any, Any], max_episode_steps: int = 0) -> FlatBoxEnv:
    """Wrap `env`, which is not modified, with the metadata["settings"] that its run will store.

    The unwrapped result of `gymnasium.make` gets the settings from which `make_env` recreates it.
    Any other Env gets no `env_options`, and a name that no task has, so that no command can replace
    it with a stock task.
    """
    flat_env = FlatBoxEnv(env, max_episode_steps)
    base_env, spec = env.unwrapped, env.unwrapped.spec
    if spec and not _is_created_by(base_env, spec):
        spec = None
    arguments = _get_make_arguments(spec) if spec else {}
    wrapper_names = _list_added_wrappers(env, spec)
    if spec and not wrapper_names:
        with suppress(InvalidInputError):  # An argument is not a literal.
            options = format_options(arguments)
            if task_name := _find_task_name(spec):
                env_factory.record_task(
                    flat_env, EnvSettings(task_name, options, max_episode_steps)
                )
                return flat_env

    settings = flat_env.metadata.setdefault("settings", {})
    base_name = settings.get("env") or (spec.id if spec else type(base_env).__name__)
    # A client of a served task has that task's name and options.
    if wrapper_names or "env" not in settings or "env_options" in settings:
        settings["env"] = "+".join([f"custom-{base_name}".replace(":", "."), *wrapper_names])
    if descriptions := settings.pop("env_options", None) or _describe_arguments(arguments):
        settings["env_arguments"] = descriptions
    settings["max_episode_steps"] = max_episode_steps or flat_env.metadata["max_episode_steps"]
    return flat_env


def format_options(arguments: Mapping[str, Any]) -> tuple[str, ...]:
    """Return keyword `arguments` as `env_options`. Raises InvalidInputError for a non-literal."""
    return tuple(_format_option(name, value) for name, value in arguments.items())


def _format_option(name: str, value: Any) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    for option in (f"{name}={value}", f"{name}={value!r}"):
        with suppress(InvalidInputError):
            if repr(parse_options([option])) == repr({name: value}):
                return option
    raise InvalidInputError(
        f"env_options cannot hold {name}: a {type(value).__name__} is not a literal. "
        "Create the Env yourself, and pass that."
    )


def _describe_arguments(arguments: Mapping[str, Any]) -> list[str]:
    """Like `format_options`, but a value that is not a literal appears as the name of its type."""
    descriptions = []
    for name, value in sorted(arguments.items()):
        try:
            descriptions.append(_format_option(name, value))
        except InvalidInputError:
            descriptions.append(f"{name}=<{type(value).__name__}>")
    return descriptions


def _get_make_arguments(spec: EnvSpec) -> dict[str, Any]:
    """Return the arguments of `gymnasium.make` that changed the registered task."""
    registered = gymnasium.registry[spec.id].kwargs if spec.id in gymnasium.registry else {}
    return {
        name: value
        for name, value in spec.kwargs.items()
        if name != "render_mode"
        and (name not in registered or hash_value(value) != hash_value(registered[name]))
    }


def _get_entry_point(spec: EnvSpec) -> Any:
    entry_point = spec.entry_point
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def _is_created_by(base_env: Any, spec: EnvSpec) -> bool:
    """False for an Env that only copies or forwards the `spec` of another."""
    entry_point = _get_entry_point(spec)
    return type(base_env) is entry_point or not isinstance(entry_point, type)


def _list_added_wrappers(env: Any, spec: EnvSpec | None) -> list[str]:
    """Return the class names of the wrappers that `gymnasium.make` did not add, innermost first."""
    wrapper_types: list[type] = []
    while isinstance(env, gymnasium.Wrapper):
        wrapper_types.insert(0, type(env))
        env = env.env
    if spec and not isinstance(_get_entry_point(spec), type):
        # A factory function may return a wrapped Env, around which gymnasium.make adds its own.
        indices = (i for i, wrapper in enumerate(wrapper_types) if wrapper in _INNER_MAKE_WRAPPERS)
        del wrapper_types[: next(indices, 0)]
    return [wrapper.__name__ for wrapper in wrapper_types if wrapper not in _MAKE_WRAPPERS]


def _find_task_name(spec: EnvSpec) -> str | None:
    """Return `Id` or `module:Id`, if a new process registers `spec.id` as this process did."""
    registered = gymnasium.registry.get(spec.id)
    entry_point = format_entry_point(spec)
    if not registered or entry_point != format_entry_point(registered):
        return None
    packages = entry_point.partition(":")[0].split(".")
    modules = () if packages == ["__main__"] else accumulate(packages, "{}.{}".format)
    return _run_probe(spec.id, hash_spec(registered), *modules) or None


@cache
def _run_probe(*arguments: str) -> str:
    """The registry of this process cannot tell, because a script may have added to it."""
    result = subprocess.run(
        [sys.executable, "-m", registry_probe.__name__, *arguments],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    return "" if result.returncode else result.stdout.rpartition("\n")[2]
