"""A typed view of a run directory's config.yaml. Reading it imports no outside class."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

from ier_core.config import config_file, plugins, schema, trust
from ier_core.config import stored_keys as keys
from ier_core.config.settings import PLUGIN_ROLES, Settings
from ier_core.errors import InvalidInputError
from ier_core.system.files import prefix_errors

RIG_ENV_NAMES = ("gripper", "twin-rig")  # The `env` that the reward node records.


class EnvType(Enum):
    """The kind of Env that a run was trained on, which decides how it can be created again."""

    SIMULATED = auto()  # `ier_sim` can create it from the stored `env` and `env_options`.
    RIG = auto()  # The gripper's nodes serve it, on hardware or on the twin.
    SERVED = auto()  # A program of the user's serves it over topics.
    PYTHON = auto()  # An Env object that was passed to the Python API.

    @classmethod
    def classify(cls, values: Mapping[str, Any]) -> "EnvType":
        """Return the type from a config.yaml's `values`, or from a served Env's settings."""
        if keys.ENV_KEY in values and keys.ENV_OPTIONS_KEY in values:
            return cls.SIMULATED
        if values.get(keys.TRANSPORT_KEY) == "direct":
            return cls.PYTHON
        return cls.RIG if values.get(keys.ENV_KEY) in RIG_ENV_NAMES else cls.SERVED


@dataclass(frozen=True)
class StoredRun:
    """The configuration of the run in `directory`. `values` has every scalar as text."""

    directory: Path
    values: Mapping[str, Any]

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Raises InvalidInputError unless `directory` has a config.yaml of a known format."""
        return cls(directory, config_file.read_config(directory))

    @classmethod
    def read_resumed(cls, overrides: Mapping[str, Any]) -> Self | None:
        """Return the run that the converted `overrides` resume, or None if there is none."""
        if not overrides.get("resume"):
            return None
        if not overrides.get("run_dir"):
            raise InvalidInputError("resume:=true needs run_dir:= the run directory to resume.")
        directory = Path(overrides["run_dir"])
        if directory.exists() and config_file.is_unused(directory):
            return None  # It was stopped before it wrote anything.
        return cls.read(directory)

    @property
    def config_path(self) -> Path:
        return self.directory / config_file.CONFIG_FILE

    @property
    def format_version(self) -> int:
        return int(self.values[keys.VERSION_KEY])

    @cached_property
    def settings(self) -> Settings:
        """The built-in settings, with the stored labels of outside classes."""
        labels = {role: entry[keys.LABEL_KEY] for role, entry in self._plugin_entries.items()}
        settings_class = _build_labeled_class(tuple(labels.items())) if labels else Settings
        with prefix_errors(self.config_path):
            return schema.build_settings(
                settings_class, {key: self.values[key] for key in keys.SETTING_KEYS}
            )

    @property
    def plugin_settings(self) -> dict[str, dict[str, Any]]:
        """The settings of outside classes, as text, under "algorithm" and "repetition"."""
        return {
            role: {key: self.values.get(key) for key in entry[keys.PLUGIN_SETTINGS_KEY]}
            for role, entry in self._plugin_entries.items()
        }

    @property
    def label(self) -> str:
        """The method's label, such as IER-SAC."""
        return self.settings.method

    @property
    def env_type(self) -> EnvType:
        return EnvType.classify(self.values)

    @property
    def env_name(self) -> str | None:
        return self.values.get(keys.ENV_KEY)

    @property
    def env_signature(self) -> Mapping[str, Any]:
        """The Env's metadata["meaning"], as text."""
        signature = self.values.get(keys.SIGNATURE_KEY)
        return signature if isinstance(signature, dict) else {}

    @property
    def env_settings(self) -> dict[str, Any]:
        """The Env's metadata["settings"] and metadata["equipment"], as text."""
        excluded = keys.RESERVED_KEYS.union(keys.CONTEXT_KEYS, *self.plugin_settings.values())
        return {key: value for key, value in self.values.items() if key not in excluded}

    def get_trusted_values(self, declaration: type, overrides: Mapping[str, Any]) -> dict[str, Any]:
        """Return the stored values of `declaration`'s fields, converted to their types.

        Raises InvalidInputError if one needs trust, lacks it, and is not replaced by `overrides`.
        """
        with prefix_errors(self.config_path):
            values = schema.convert_values(
                declaration, schema.filter_fields(declaration, self.values)
            )
        trust.validate_stored_values(
            self.config_path, self.format_version, declaration, values, overrides
        )
        return values

    def load_settings(self, overrides: Mapping[str, Any]) -> Settings:
        """Return `settings` with those of the outside classes, which are imported if trusted."""
        overrides = plugins.replace_classes(overrides)
        settings_class = self.load_settings_class(overrides)
        values = self.get_trusted_values(settings_class, overrides)
        return schema.build_from_subset(settings_class, values | overrides)

    def load_settings_class(self, overrides: Mapping[str, Any]) -> type[Settings]:
        """Import the outside classes that `overrides` name, else the stored ones if trusted."""
        return plugins.get_settings_class(
            {**self.get_trusted_values(Settings, overrides), **overrides}
        )

    def list_differences(self, values: Mapping[str, Any]) -> list[str]:
        """Describe each of `values` that differs from the stored one."""
        return config_file.list_differences(self.values, values)

    def list_signature_differences(self, signature: Mapping[str, Any]) -> list[str]:
        return self.list_differences({keys.SIGNATURE_KEY: signature})

    @cached_property
    def _plugin_entries(self) -> dict[str, dict[str, Any]]:
        entries = self.values.get(keys.PLUGINS_KEY)
        validated: dict[str, Any] = {}
        for role in PLUGIN_ROLES:
            if not plugins.is_reference(str(self.values[role])):
                continue
            match entries.get(role) if isinstance(entries, dict) else None:
                case {keys.LABEL_KEY: str(label), keys.PLUGIN_SETTINGS_KEY: [*names]} as entry if (
                    label.isprintable() and all(isinstance(name, str) for name in names)
                ):
                    validated[role] = entry
                case _:
                    raise InvalidInputError(
                        f"{self.config_path}: {keys.PLUGINS_KEY}.{role} must have a "
                        f"{keys.LABEL_KEY} and a list of {keys.PLUGIN_SETTINGS_KEY}."
                    )
        return validated


def read_resumed_values(declaration: type, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Return the trusted values for `declaration` of the run that `overrides` resume, if any."""
    resumed_run = StoredRun.read_resumed(overrides)
    return resumed_run.get_trusted_values(declaration, overrides) if resumed_run else {}


@cache
def _build_labeled_class(labels: tuple[tuple[str, str], ...]) -> type[Settings]:
    return type("Settings", (Settings,), {"plugin_labels": dict(labels)})
