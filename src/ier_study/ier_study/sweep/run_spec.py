"""Resolve each run of a sweep against the Env that it would train on."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import cache
from typing import Any, NamedTuple

from ier_core.config import plugins, schema
from ier_core.config.run_config import RunConfig
from ier_core.config.settings import Settings
from ier_core.envs.metadata import EnvMetadata
from ier_core.replay.replay_buffer import get_row_bytes
from ier_core.replay.transitions import SpaceDimensions
from ier_core.system.files import read_text
from ier_gripper.task.task_settings import build_schedule_metadata
from ier_sim.settings import EnvSettings
from ier_study.conditions import RIG_FILE
from ier_study.sweep.grid import Values


class TaskLoader(NamedTuple):
    """How `ier sim` and `ier gripper` interpret a run's values. The command supplies it."""

    build_env_settings: Callable[[Mapping[str, Any]], EnvSettings]
    rig_settings_class: type
    read_rig: Callable[[Any], Any]  # From an instance of `rig_settings_class` to its rig file.
    validate_rig: Callable[[Mapping[str, Any]], None]  # Raises unless the hardware is ready.


class RunSpec(NamedTuple):
    """One run of a sweep. `values` are those that the sweep gives, and `settings` are resolved."""

    values: Values
    settings: Settings
    env_metadata: EnvMetadata
    transition_bytes: int  # The size of a replay row; 0 on a rig.

    @property
    def uses_rig(self) -> bool:
        return "rig" in self.values


def resolve_runs(grid: Sequence[Values], loader: TaskLoader) -> list[RunSpec]:
    """Resolve and validate each run. Each distinct Env is created once, and no rig is started."""
    inspect_env = cache(_inspect_env)
    inspect_rig = cache(lambda rig_settings: _get_rig_metadata(loader.read_rig(rig_settings)))
    runs = []
    for values in grid:
        if "rig" in values:
            rig_settings: Any = schema.build_from_subset(loader.rig_settings_class, values)
            metadata, transition_bytes = inspect_rig(rig_settings), 0
        else:
            metadata, transition_bytes = inspect_env(loader.build_env_settings(values))
        overrides = schema.filter_fields(plugins.get_settings_class(values), values)
        config = RunConfig.resolve(overrides, metadata)
        config.validate()
        if config.settings.plugin_labels:
            from ier_core.training import factories  # Loads torch.

            factories.validate_classes(config.settings)
        runs.append(RunSpec(values, config.settings, metadata, transition_bytes))
    return runs


def _inspect_env(env_settings: EnvSettings) -> tuple[EnvMetadata, int]:
    from ier_sim import env_factory  # Loads the simulators.

    with closing(env_factory.make_env(env_settings)) as env:
        dimensions = SpaceDimensions(*env.observation_space.shape, *env.action_space.shape)
        return env.env_metadata, get_row_bytes(dimensions)


def _get_rig_metadata(rig: Any) -> EnvMetadata:
    """Return the part of the rig Env's metadata that follows from its rig file."""
    identity = {"meaning": rig.get_signature(), "files": {RIG_FILE: read_text(rig.path)}}
    return EnvMetadata.parse(build_schedule_metadata(rig.step) | identity)
