"""Convert `name:=value` arguments and `params_file` to validated overrides."""

import json
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ier_bringup.file_settings import SettingsFile
from ier_bringup.graphs.base import Graph
from ier_core.config import plugins, schema, trust
from ier_core.config.run_config import load_settings_class
from ier_core.config.settings import Settings
from ier_core.config.stored_run import StoredRun
from ier_core.errors import Failure, InvalidInputError
from ier_core.system.files import prefix_errors


def parse_arguments(argv: Iterable[str]) -> dict[str, str]:
    """Parse `name:=value` items. As with `ros2 launch`, the last value of a name wins."""
    arguments = {}
    for item in argv:
        name, separator, value = item.partition(":=")
        if not separator or not name:
            raise InvalidInputError(
                f"cannot read '{item}': give name:=value, as in env:=cheetah-run."
            )
        arguments[name] = value
    return arguments


def convert_arguments(declarations: Sequence[type], arguments: Mapping[str, str]) -> dict[str, Any]:
    """Convert `arguments` to their declared types. An empty one overrides nothing."""
    schema.validate_names(arguments, schema.get_field_names(*declarations))
    return _convert_known(declarations, _remove_empty(arguments))


def collect_overrides(
    graph: Graph, arguments: Mapping[str, str], ignore_unknown: bool = False
) -> dict[str, Any]:
    """Return the settings that the user gave: those of `params_file`, then the `arguments`.

    Imports the outside classes that they name. With `ignore_unknown`, an argument that is no
    setting is skipped, as a launch file must skip those of a file that includes it.
    """
    overrides = _convert_known(graph.declarations, _remove_empty(arguments))
    file = SettingsFile(graph, Path(path)) if (path := overrides.get("params_file")) else None
    if file:  # It may name an outside class, whose settings it may hold too.
        values = file.select_values(graph.declarations, overrides, validate=False)
        with prefix_errors(file.path):
            values = _convert_known(graph.declarations, values)
        declarations = _load_declarations(graph, values | overrides)
    else:
        declarations = _load_declarations(graph, overrides)

    if not ignore_unknown:
        schema.validate_names(arguments, schema.get_field_names(*declarations))
    overrides = _convert_known(declarations, _remove_empty(arguments))
    if file:
        values = file.select_values(declarations, overrides, validate=True)
        with prefix_errors(file.path):
            overrides = _convert_known(declarations, values) | overrides
    return overrides


def accept_plugin_arguments(run: StoredRun, arguments: Mapping[str, str]) -> dict[str, str]:
    """Trust the run's outside classes and their settings if `arguments` repeat their values.

    Returns the other arguments. This is for commands that use a run but do not train.
    """
    names = set(run.plugin_settings).union(*run.plugin_settings.values())
    if repeated := {name: value for name, value in arguments.items() if name in names}:
        builtin_classes = {  # In place of a class that no argument concerns, and may be untrusted.
            role: getattr(Settings, role)
            for role, settings in run.plugin_settings.items()
            if repeated.keys().isdisjoint([role, *settings])
        }
        settings_class = run.load_settings_class(builtin_classes | repeated)
        values = schema.convert_values(settings_class, repeated)
        if differences := run.list_differences(values):
            raise InvalidInputError(
                f"only the run's own values can be given here, but {'; '.join(differences)}."
            )
        trust.record_given_values(values, settings_class)
    return {name: value for name, value in arguments.items() if name not in names}


def check_in_subprocess(
    ier_program: str, graph: Graph, arguments: Mapping[str, str], ignore_unknown: bool
) -> dict[str, Any]:
    """Run `ier GRAPH --check`, and return its overrides, with lists in place of tuples.

    This is for launch files, whose Python may be unable to import an outside class or OpenCV.
    """
    with TemporaryDirectory(".ier") as directory:
        path = Path(directory, "overrides.json")
        command = [ier_program, graph.name, "--check", f"--write-overrides={path}"]
        command += ["--ignore-unknown"] * ignore_unknown
        command += ["--", *(f"{name}:={value}" for name, value in arguments.items())]
        if subprocess.run(command).returncode:
            raise Failure("nothing was started, for the reason above.")
        return json.loads(path.read_bytes())


def _load_declarations(graph: Graph, overrides: Mapping[str, Any]) -> list[type]:
    """Return the graph's declarations, with the settings of outside classes added to Settings."""
    settings_class, _ = load_settings_class(overrides)
    for field in plugins.get_plugin_fields(settings_class):
        if field.name in schema.get_field_names(*graph.declarations):
            raise InvalidInputError(
                f"the {field.metadata['plugin']} class cannot have a setting named '{field.name}': "
                f"`ier {graph.name}` has one already. Rename the field."
            )
    return [
        settings_class if declaration is Settings else declaration
        for declaration in graph.declarations
    ]


def _convert_known(declarations: Sequence[type], values: Mapping[str, Any]) -> dict[str, Any]:
    converted: dict[str, Any] = {}
    for declaration in declarations:
        converted |= schema.convert_values(declaration, schema.filter_fields(declaration, values))
    return converted


def _remove_empty(arguments: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in arguments.items() if value != ""}
