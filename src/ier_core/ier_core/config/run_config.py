"""Resolve a run's settings from overrides, a resumed run, the Env's metadata and the preset."""

import math
import platform
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Any, Self

from ier_core import __version__
from ier_core.config import config_file, plugins, schema, trust
from ier_core.config import stored_keys as keys
from ier_core.config.presets import get_preset_values
from ier_core.config.settings import PLUGIN_ROLES, Settings, get_operational_names
from ier_core.config.stored_run import StoredRun
from ier_core.envs.metadata import EnvMetadata
from ier_core.errors import InvalidInputError

_RECORDED_PACKAGES = ("torch", "numpy", "gymnasium", "mujoco", "dm_control")


@dataclass(frozen=True)
class RunConfig:
    """The configuration of a run that is about to start. Create it with `resolve`.

    `requested_values` are the overrides, on top of the values of `resumed_run`. `env_metadata` is
    None until the Env is known; `with_env` then adds it without reading anything again.
    """

    settings_class: type[Settings]
    requested_values: Mapping[str, Any]
    resumed_run: StoredRun | None
    env_metadata: EnvMetadata | None

    @classmethod
    def resolve(cls, overrides: Mapping[str, Any], env_metadata: EnvMetadata | None = None) -> Self:
        """Convert `overrides`, import outside classes, and read the resumed run. Creates nothing.

        Values may be text or typed, and `algorithm` and `repetition` may be classes.
        """
        overrides = plugins.replace_classes(overrides)
        settings_class, resumed_run = load_settings_class(overrides)
        values = schema.convert_values(settings_class, overrides)
        if resumed_run:
            values = resumed_run.get_trusted_values(settings_class, values) | values
        return cls(settings_class, values, resumed_run, env_metadata)

    def with_env(self, env_metadata: EnvMetadata) -> Self:
        return replace(self, env_metadata=env_metadata)

    @cached_property
    def settings(self) -> Settings:
        """In rising precedence: the preset, the Env's defaults, the resumed run, the overrides."""
        env_metadata = self.env_metadata or EnvMetadata()
        _validate_env_defaults(env_metadata)
        values = {**env_metadata.defaults, **self.requested_values}
        defaults = get_preset_values(values.get("preset", Settings.preset), env_metadata)
        if "rn" in values:  # Setting it asks for repetition, which a preset may have disabled.
            defaults.pop("repetition", None)
        if self.env_metadata is not None:
            # Algorithm 1's initial record of 0 suits only the tasks that declare it.
            defaults["initial_record"] = -math.inf
        source = values.get("init_from", "")
        has_source = source and Path(source, config_file.CONFIG_FILE).is_file()
        if has_source and "observation_scaling" not in values:
            # Its networks expect the scaling that they were trained with.
            source_values = StoredRun.read(Path(source)).values
            defaults["observation_scaling"] = source_values["observation_scaling"]
        return schema.build_settings(self.settings_class, defaults | values)

    def validate(self) -> None:
        """Raise InvalidInputError if the run cannot start in its `run_dir`, or on its Env."""
        settings = self.settings
        if self.env_metadata:
            self._validate_plugin_names(self.env_metadata)
        if self.resumed_run:
            self._validate_resume(self.resumed_run)
        elif not settings.resume:
            if self.env_metadata:
                _validate_step_limit(self.env_metadata)
            if settings.run_dir:
                config_file.validate_unused(Path(settings.run_dir))

    def record_trusted_values(self) -> None:
        """Let later commands of this user import the run's outside classes."""
        trust.record_given_values(self.requested_values, self.settings_class)

    def to_stored_values(self, run_directory: Path, context: Mapping[str, Any]) -> dict[str, Any]:
        """Return the content of config.yaml. `context` has the keys of CONTEXT_KEYS that apply."""
        env_metadata, settings = self.env_metadata or EnvMetadata(), self.settings
        plugin_fields = plugins.get_plugin_fields(self.settings_class)
        setting_keys = [*keys.SETTING_KEYS, *(field.name for field in plugin_fields)]
        values = {**env_metadata.settings, **env_metadata.equipment}
        values |= {key: getattr(settings, key) for key in setting_keys}
        values |= {"run_dir": str(run_directory), **context}
        for role, label in settings.plugin_labels.items():
            names = [field.name for field in plugin_fields if field.metadata["plugin"] == role]
            entry = {keys.LABEL_KEY: label, keys.PLUGIN_SETTINGS_KEY: names}
            values.setdefault(keys.PLUGINS_KEY, {})[role] = entry
        values[keys.PACKAGE_VERSIONS_KEY] = _get_package_versions()
        values[keys.SIGNATURE_KEY] = env_metadata.signature
        return values

    def _validate_plugin_names(self, env_metadata: EnvMetadata) -> None:
        for field in plugins.get_plugin_fields(self.settings_class):
            if field.name in env_metadata.settings or field.name in env_metadata.equipment:
                role = field.metadata["plugin"]
                raise InvalidInputError(
                    f"{role} cannot be '{self.requested_values[role]}': the Env also has a setting "
                    f"named '{field.name}'. Rename the field."
                )

    def _validate_resume(self, run: StoredRun) -> None:
        operational_names = get_operational_names(self.settings_class)
        values = {
            name: value
            for name, value in vars(self.settings).items()
            # A setting that a class gained after the run had its default's effect.
            if name not in operational_names
            and (name in run.values or value != getattr(self.settings_class, name, None))
        }
        if self.env_metadata:
            # Format 1 omitted a simulated Env's own metadata["settings"].
            values |= {
                name: value
                for name, value in self.env_metadata.settings.items()
                if name in run.values or run.format_version > 1
            }
        if differences := run.list_differences(values):
            raise InvalidInputError(
                f"a resumed run keeps its learning settings, but {'; '.join(differences)}. "
                "Leave them out, or start a new run."
            )
        if self.env_metadata and (
            differences := run.list_signature_differences(self.env_metadata.signature)
        ):
            raise InvalidInputError(
                f"cannot resume {run.directory}: the env signature differs from config.yaml "
                f"({'; '.join(differences)}). Restore these values, or start a new run with "
                f"init_from:={run.directory}."
            )


def load_settings_class(overrides: Mapping[str, Any]) -> tuple[type[Settings], StoredRun | None]:
    """Return the settings class for the unconverted `overrides`, and the run that they resume.

    An outside class that only the resumed run names is imported if this user trusts it.
    """
    values = schema.convert_values(Settings, schema.filter_fields(Settings, overrides))
    if resumed_run := StoredRun.read_resumed(values):
        return resumed_run.load_settings_class(values), resumed_run
    return plugins.get_settings_class(values), None


def _validate_env_defaults(env_metadata: EnvMetadata) -> None:
    """Metadata may come from any server, so it must not cause an import."""
    for role in PLUGIN_ROLES:
        if plugins.is_reference(env_metadata.defaults.get(role, "")):
            raise InvalidInputError(
                f"the Env's metadata['defaults'] cannot set {role} to an outside class. "
                f"Give {role}:=module:Class as an argument."
            )


def _validate_step_limit(env_metadata: EnvMetadata) -> None:
    requested, limit = (
        env_metadata.settings.get("max_episode_steps"),
        env_metadata.max_episode_steps,
    )
    if isinstance(requested, int) and limit and requested > limit:
        raise InvalidInputError(
            f"max_episode_steps cannot be {requested}: the Env itself truncates episodes at step "
            f"{limit}. Raise the Env's own limit, or give at most that."
        )


def _get_package_versions() -> dict[str, str]:
    versions = {"ier": __version__, "python": platform.python_version()}
    for package in _RECORDED_PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions
