"""The interface through which the agent uses every Env, and the adapter to it."""

import inspect
import math
import traceback
from collections.abc import Callable, Iterator
from functools import cached_property
from numbers import Real
from typing import Any, NoReturn, Protocol

import gymnasium
import numpy as np
from gymnasium import spaces

from ier_core.envs.metadata import EnvMetadata, parse_info, parse_metadata, parse_step_count
from ier_core.envs.space_description import describe_space
from ier_core.envs.spaces import (
    ActionScaler,
    flatten_observation,
    flatten_observation_space,
    to_numeric_array,
)
from ier_core.errors import InvalidInputError
from ier_core.replay.transitions import Array

DEFAULT_EPISODE_STEPS = 1000
_RESULT_FIELDS = {
    "reset": ("observation", "info"),
    "step": ("observation", "reward", "terminated", "truncated", "info"),
}

Info = dict[str, Any]
StepResult = tuple[Array, float, bool, bool, Info]


class AsyncStepEnv(Protocol):
    """An Env whose step is split into `send` and `receive`, so that updates overlap the step.

    Observations and actions are 1-D float32 arrays, and actions are in [-1, 1]. `info` has passed
    `parse_info`. `reset` and `receive` may raise StepFault.
    """

    observation_space: Any
    action_space: Any
    metadata: dict[str, Any]
    on_waiting: Callable[[str], None]  # Called with the reason while the Env recovers.
    on_paused: Callable[[str], None]  # The same, if the Env needs an operator.

    @property
    def env_metadata(self) -> EnvMetadata: ...

    def reset(self, *, seed: int) -> tuple[Array, Info]: ...
    def send(self, action: Array) -> None: ...
    def receive(self) -> StepResult: ...


class FlatBoxEnv(gymnasium.Env[Array, Array]):
    """Adapts `env` to flat float32 observations, flat actions in [-1, 1] and a time limit.

    It validates the spaces, metadata and results of `env`, and never resets or steps it to do so.
    It also implements AsyncStepEnv, for an Env in this process. `max_episode_steps` replaces a
    limit that `env` declares but does not enforce.
    """

    action_space: Any
    observation_space: Any

    def __init__(self, env: gymnasium.Env[Any, Any], max_episode_steps: int | None = None) -> None:
        self.env = env
        _validate_reset_signatures(env)
        self._action_scaler = ActionScaler(getattr(env, "action_space", None))
        self.action_space = spaces.Box(-1, 1, self._action_scaler.low.shape, np.float32)
        self._env_observation_space: Any = getattr(env, "observation_space", None)
        self.observation_space = flatten_observation_space(self._env_observation_space)
        self._step_count = 0
        self.has_reset = False  # True after the first reset.
        self.on_waiting: Callable[[str], None] = lambda reason: None
        self.on_paused: Callable[[str], None] = lambda reason: None
        self.metadata = parse_metadata(env.metadata)
        self.metadata["meaning"] = self.metadata.get("meaning", {}) | {
            "observation_size": spaces.flatdim(self.observation_space),
            "action_low": self._action_scaler.low.tolist(),
            "action_high": self._action_scaler.high.tolist(),
        }
        self.metadata["spaces"] = {
            "observation": describe_space(env.observation_space),
            "action": describe_space(env.action_space),
        }
        self._step_limit = self.metadata["max_episode_steps"] = _select_step_limit(
            env, max_episode_steps, self.metadata.get("max_episode_steps")
        )
        timestep: Any = getattr(env.unwrapped, "dt", None)
        if isinstance(timestep, Real) and 0 < float(timestep) < math.inf:
            self.metadata.setdefault("timestep", float(timestep))

    @cached_property
    def env_metadata(self) -> EnvMetadata:
        """`metadata` as of the first access, so complete that dict before it."""
        return EnvMetadata.parse(self.metadata)

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        observation, info = self._call_env("reset", seed=seed)
        self._step_count, self.has_reset = 0, True
        return flatten_observation(self._env_observation_space, observation), parse_info(info)

    def step(self, action: Array) -> StepResult:
        result = self._call_env("step", self._action_scaler.scale_action(action))
        observation, reward, terminated, truncated, info = result
        self._step_count += 1
        return (
            flatten_observation(self._env_observation_space, observation),
            float(_to_scalar(reward, "reward")),
            bool(_to_scalar(terminated, "terminated")),
            bool(_to_scalar(truncated, "truncated")) or self._step_count >= self._step_limit,
            parse_info(info),
        )

    def send(self, action: Array) -> None:
        self._pending_action = action

    def receive(self) -> StepResult:
        return self.step(self._pending_action)

    def close(self) -> None:
        self.env.close()

    def _call_env(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            result = getattr(self.env, method)(*arguments, **keywords)
        except (ValueError, TypeError) as error:
            # A Gymnasium wrapper unpacks the result before it gets here.
            *_, (frame, _) = traceback.walk_tb(error.__traceback__)
            if frame.f_globals["__name__"].startswith("gymnasium.") and (
                frame.f_code.co_name == method
                and isinstance(frame.f_locals.get("self"), gymnasium.Wrapper)
                and "unpack" in str(error)
            ):
                _reject_result(method, str(error))
            raise
        if not isinstance(result, tuple | list):
            _reject_result(method, f"got {type(result).__name__}")
        if len(result) != len(_RESULT_FIELDS[method]):
            _reject_result(method, f"got {len(result)} values")
        return result


def _to_scalar(value: Any, name: str) -> Any:
    return value if isinstance(value, float | int) else to_numeric_array(value, (), name).item()


def _reject_result(method: str, actual: str) -> NoReturn:
    raise InvalidInputError(
        f"the Env's {method}() must return ({', '.join(_RESULT_FIELDS[method])}), as in Gymnasium "
        f"and unlike in the old Gym API: {actual}."
    ) from None


def _iterate_layers(env: Any) -> Iterator[Any]:
    """Yield each wrapper from the outermost, and then the unwrapped Env."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from _iterate_layers(env.env)


def _validate_reset_signatures(env: Any) -> None:
    """Check the keywords that reach each layer: Gymnasium's wrappers pass `options` too."""
    if not isinstance(env, gymnasium.Env):
        raise InvalidInputError(f"the Env must inherit from gymnasium.Env; got {type(env)}.")
    keywords = {"seed": None}
    for layer in _iterate_layers(env):
        signature = inspect.signature(layer.reset)
        try:
            signature.bind(**keywords)
        except TypeError:
            raise InvalidInputError(
                "the Env must define reset(self, *, seed=None, options=None), as in Gymnasium and "
                f"unlike in the old Gym API: got {type(layer).__name__}.reset{signature}."
            ) from None
        if not type(layer).reset.__module__.startswith("gymnasium."):
            return  # The user's own wrapper may adapt the call.
        keywords["options"] = None


def _select_step_limit(env: Any, requested: int | None, metadata_limit: int | None) -> int:
    """Return the step at which episodes are truncated.

    `requested` replaces a limit that the Env only declares, but not one that it enforces: that of
    a TimeLimit wrapper, or the `truncation_step` attribute of an Env that truncates by itself.
    """
    enforced_limits: list[int | None] = [
        layer._max_episode_steps
        for layer in _iterate_layers(env)
        if isinstance(layer, gymnasium.wrappers.TimeLimit)
    ]
    enforced_limits.append(getattr(env.unwrapped, "truncation_step", None))
    declared_limits = [metadata_limit]
    if env.spec and env.spec.max_episode_steps is not None:
        declared_limits.append(
            parse_step_count("spec.max_episode_steps", env.spec.max_episode_steps)
        )
    limits = enforced_limits + ([requested] if requested else declared_limits)
    return min(filter(None, limits), default=DEFAULT_EPISODE_STEPS)
