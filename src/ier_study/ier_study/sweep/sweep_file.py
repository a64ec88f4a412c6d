"""Read a sweep file and the command-line overrides into each run's settings."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ier_core.config import plugins, schema
from ier_core.config.settings import PLUGIN_ROLES, Settings
from ier_core.errors import InvalidInputError
from ier_core.system.files import prefix_errors, read_yaml
from ier_gripper.task.task_settings import GripperTaskSettings
from ier_sim.settings import EnvSettings
from ier_study.settings import SweepSettings
from ier_study.sweep.grid import Values, expand_grid, is_case_list, validate_run_count

_OPTION_NAMES = schema.get_field_names(SweepSettings)


def read_sweep_file(
    path: Path, overrides: Mapping[str, str], rig_settings_class: type
) -> tuple[SweepSettings, list[Values]]:
    """Return the sweep's own options, and the converted values of each run.

    An override replaces a setting wherever the file has it. The outside classes that either names
    are imported, and a class's settings apply only to the runs that use it.
    """
    if not (tree := read_yaml(path)):
        raise InvalidInputError(f"{path} is empty. Give it settings, as in 'seed: [1, 2, 3]'.")
    override_tree = {
        name: schema.parse_list(value) if value.startswith("[") else value
        for name, value in overrides.items()
        if name not in _OPTION_NAMES
    }
    converter = _RunConverter(rig_settings_class)
    converter.add_plugins(override_tree)
    with prefix_errors(path):
        converter.add_plugins(tree)
    override_grid = list(map(converter.convert, expand_grid(override_tree, converter.field_types)))
    with prefix_errors(path):
        options = schema.convert_values(SweepSettings, schema.filter_fields(SweepSettings, tree))
        file_tree = {name: tree[name] for name in tree if name not in (*_OPTION_NAMES, *overrides)}
        file_grid = list(map(converter.convert, expand_grid(file_tree, converter.field_types)))
        validate_run_count(len(file_grid) * len(override_grid))
        runs = [
            converter.normalize(values | override)
            for values in file_grid
            for override in override_grid
        ]
    return schema.build_from_subset(SweepSettings, {**options, **overrides}), runs


class _RunConverter:
    """Knows the settings that a sweep may name: the built-in ones and those of outside classes."""

    def __init__(self, rig_settings_class: type) -> None:
        self._rig_settings_class = rig_settings_class
        declarations = EnvSettings, GripperTaskSettings, rig_settings_class, Settings, SweepSettings
        self._declarations = {
            name: declaration
            for declaration in declarations
            for name in schema.get_field_names(declaration)
        }
        self.field_types = {
            name: schema.get_field_types(declaration)[name]
            for name, declaration in self._declarations.items()
        }

    def add_plugins(self, tree: Mapping[str, Any]) -> None:
        """Import the outside classes that `tree` names, and add their settings."""
        for role, reference in dict.fromkeys(_iterate_plugin_references(tree)):
            settings_class: type = plugins.get_settings_class({role: reference})
            for field in plugins.get_plugin_fields(settings_class):
                if field.name in self._declarations:
                    raise InvalidInputError(
                        f"{role} cannot be '{reference}': sweeps already have a setting named "
                        f"'{field.name}'. Rename the field."
                    )
                self.field_types[field.name] = schema.get_field_types(settings_class)[field.name]

    def convert(self, values: Values) -> Values:
        """Convert the built-in settings. The others wait for `normalize`, which knows the class."""
        converted = dict(values)
        for name, value in values.items():
            if declaration := self._declarations.get(name):
                converted |= schema.convert_values(declaration, {name: value})
        return converted

    def normalize(self, values: Values) -> Values:
        """Validate a run's `values`, and remove those that have no effect on it."""
        if reserved := values.keys() & {"run_dir", "resume", *_OPTION_NAMES}:
            raise InvalidInputError(f"{min(reserved)} cannot be set for a run of a sweep. Omit it.")
        settings_class: type = plugins.get_settings_class(values)
        plugin_values = {
            field.name: values[field.name]
            for field in plugins.get_plugin_fields(settings_class)
            if field.name in values
        }
        values = {name: value for name, value in values.items() if name in self._declarations}
        values |= schema.convert_values(settings_class, plugin_values)
        if values.get("repetition") == "none":
            values.pop("rn", None)
        has_rig = "rig" in values
        if has_rig and values.get("env") == "gripper-twin":  # The twin's study, run on a rig.
            del values["env"]
        other_class = EnvSettings if has_rig else self._rig_settings_class
        if conflicts := schema.filter_fields(other_class, values):
            raise InvalidInputError(
                f"{min(conflicts)} cannot be given {'with' if has_rig else 'without'} rig."
            )
        return values if has_rig else {"env": EnvSettings.env} | values


def _iterate_plugin_references(tree: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield (role, "module:Class") for each outside class in `tree` or in one of its cases."""
    cases = [case for value in tree.values() if is_case_list(value) for case in value]
    for values in (tree, *cases):
        for role in PLUGIN_ROLES:
            axis = values.get(role)
            for item in axis if isinstance(axis, list) else [axis]:
                if isinstance(item, str) and plugins.is_reference(item):
                    yield role, item
