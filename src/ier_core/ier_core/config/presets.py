"""Presets: sets of defaults. A preset may depend on an Env's metadata, but not on its name."""

from typing import Any

from ier_core.envs.metadata import EnvMetadata

_FAST = {
    "repetition": "none",
    "hidden_sizes": (128, 128),
    "actor_sizes": (64, 64),
    "batch_size": 96,
    "learning_rate": 2e-3,
    "actor_rate": 0.35,
    "tau": 0.04,
    "return_steps": 3,
    "recency": 1.0,
    "normalise": True,
    "layer_norm": True,
    "pessimism": 0.5,
    "averaged_policy": True,
    "initial_temperature": 0.1,
    "target_entropy": -0.5,
    "lowest_log_std": -5.0,
    "sac_actor_delay": 2,
}
# These tasks have no unrecoverable falls, so reward centering teaches no policy to stand still.
_FAST_CONTROL_SUITE = {"centre_values": True}
# A robot's steps are long and few, and exploration noise makes it drop objects.
_FAST_ROBOT = {"return_steps": 1, "target_entropy": -1.5, "warmup_steps": 500}
_SECONDS_PER_UPDATE = 0.03  # Ten times an update's duration, as the rig's nodes share the cores.
_MAX_UPDATES_PER_STEP = 4
# A shorter action changes the state too little for a critic to distinguish it from another.
_SECONDS_PER_ACTION = 0.04
_MAX_ACTION_REPEAT = 4
_MIN_HORIZON, _MAX_HORIZON = 20, 100  # Bounds of the effective horizon 1 / (1 - gamma), in steps.


def get_preset_values(preset: str, env_metadata: EnvMetadata) -> dict[str, Any]:
    """Return the values by which `preset` differs from the defaults of `Settings`."""
    return _get_fast_values(env_metadata) if preset == "fast" else {}


def _get_fast_values(env_metadata: EnvMetadata) -> dict[str, Any]:
    values = _FAST | (_FAST_CONTROL_SUITE if env_metadata.suite == "dm_control" else {})
    if step_limit := env_metadata.max_episode_steps:
        values["gamma"] = 1 - 1 / max(_MIN_HORIZON, min(step_limit, _MAX_HORIZON))
    if period := env_metadata.step_period:
        update_count = max(1, min(int(period / _SECONDS_PER_UPDATE), _MAX_UPDATES_PER_STEP))
        return values | _FAST_ROBOT | {"updates_per_step": update_count}
    action_repeat = round(_SECONDS_PER_ACTION / (env_metadata.timestep or _SECONDS_PER_ACTION))
    if action_repeat > 1:
        values |= {"action_repeat": min(action_repeat, _MAX_ACTION_REPEAT), "return_steps": 2}
    return values
