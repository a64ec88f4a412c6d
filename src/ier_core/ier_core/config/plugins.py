"""Outside learners and repetition strategies, which a setting names as `module:Class`.

Such a class may have the attributes `label` and `settings_class`. docs/extending.md describes them.
"""

import dataclasses
import importlib
import os
import sys
import traceback
from collections.abc import Mapping
from functools import cache, reduce
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from ier_core.config import schema, stored_keys
from ier_core.config.settings import PLUGIN_ROLES, Settings
from ier_core.errors import InvalidInputError
from ier_core.system.files import prefix_errors

_RESERVED_NAMES = stored_keys.RESERVED_KEYS | {
    *(stored_keys.ENV_KEY, stored_keys.ENV_OPTIONS_KEY),
    *stored_keys.CONTEXT_KEYS,
}
# Classes that were passed as objects. One from a notebook or a function cannot be imported.
_registered_classes: dict[str, type] = {}


def is_reference(value: str) -> bool:
    """Whether the value of `algorithm` or `repetition` names an outside class."""
    return ":" in value


def replace_classes(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` with each class object replaced by a reference that `load_class` accepts."""
    replaced = dict(values)
    for role in PLUGIN_ROLES:
        if isinstance(plugin := values.get(role), type):
            replaced[role] = f"{plugin.__module__}:{plugin.__qualname__}"
            _registered_classes[replaced[role]] = plugin
    return replaced


def import_module(name: str) -> ModuleType:
    """Import an installed module or, if there is none of that name, one in the working directory.

    The working directory is searched last, and only during this import, so it shadows no package.
    """
    package = name.partition(".")[0]
    if package in sys.modules or find_spec(package):
        return importlib.import_module(name)
    working_directory = os.getcwd()  # noqa: PTH109
    sys.path.append(working_directory)
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(working_directory)


def load_class(reference: str) -> type:
    """Import the class `module:Class`. Raises InvalidInputError, in one line, if that fails.

    This runs the module's code, so a reference from a run directory must first pass `trust`.
    """
    if reference in _registered_classes:
        return _registered_classes[reference]
    module_name, _, class_name = reference.partition(":")
    try:
        module = import_module(module_name)
    except Exception as error:
        raise InvalidInputError(_describe_import_error(module_name, error)) from error
    try:
        plugin: object = reduce(getattr, class_name.split("."), module)
    except AttributeError:
        plugin = None
    if not isinstance(plugin, type):
        is_unimportable = module_name == "__main__" or "<locals>" in class_name
        hint = " A class from a script, a notebook or a function can only be passed from Python."
        raise InvalidInputError(
            f"module {module_name} has no class {class_name}.{hint * is_unimportable}"
        )
    return plugin


def get_settings_class(values: Mapping[str, Any]) -> type[Settings]:
    """Return `Settings`, or a subclass with the settings and labels of the outside classes.

    Imports the classes that values["algorithm"] and values["repetition"] name. Ignores other keys.
    """
    values = replace_classes(values)
    references = schema.convert_values(
        Settings, {role: values[role] for role in PLUGIN_ROLES if role in values}
    )
    plugins = []
    for role, reference in references.items():
        if is_reference(reference):
            with prefix_errors(f"{role} cannot be '{reference}'"):
                plugins.append((role, load_class(reference)))
                settings_class = _build_settings_class(tuple(plugins))
    return settings_class if plugins else Settings


def get_plugin_fields(settings_class: type) -> list[dataclasses.Field[Any]]:
    """Return the settings that outside classes have added. metadata["plugin"] has the role."""
    return [field for field in dataclasses.fields(settings_class) if "plugin" in field.metadata]


@cache
def _build_settings_class(plugins: tuple[tuple[str, type], ...]) -> type[Settings]:
    labels, bases, new_fields = {}, [], []
    declared_fields = {field.name: field for field in dataclasses.fields(Settings)}
    for role, plugin in plugins:
        labels[role] = _get_label(plugin)
        if (declaration := getattr(plugin, "settings_class", None)) in (None, Settings):
            continue
        field_types = _get_field_types(declaration)
        bases.append(declaration)
        for field in dataclasses.fields(declaration):
            if declared_fields.setdefault(field.name, field) is not field:
                raise InvalidInputError(_describe_name_clash(field.name))
            # A subclass of Settings inherits fields, and two classes may share a base class.
            if field.name not in schema.get_field_names(Settings, *bases[:-1]):
                _validate_field(declaration, field, field_types[field.name])
                metadata = {"description": "", **field.metadata, "plugin": role}
                keyword_field = dataclasses.field(
                    default=field.default, metadata=metadata, kw_only=True
                )
                new_fields.append((field.name, field_types[field.name], keyword_field))
    bases.sort(key=lambda base: len(base.__mro__), reverse=True)  # A subclass precedes its base.
    return dataclasses.make_dataclass(
        "Settings",
        new_fields,
        bases=(*dict.fromkeys(bases), Settings),
        namespace={"plugin_labels": labels},
        frozen=True,
    )


def _get_label(plugin: type) -> str:
    """A label is not inherited: a subclass of SAC must not be pooled with SAC in reports."""
    label = vars(plugin).get("label", plugin.__name__)
    if not isinstance(label, str) or not label.strip() or not label.isprintable():
        raise InvalidInputError(f"its label must be one line of text; got {label!r}.")
    return label


def _get_field_types(declaration: Any) -> dict[str, Any]:
    parameters = getattr(declaration, "__dataclass_params__", None)
    if not isinstance(declaration, type) or not (parameters and parameters.frozen):
        raise InvalidInputError(
            f"its settings_class must be a frozen dataclass; got {declaration!r}."
        )
    try:
        return schema.get_field_types(declaration)
    except NameError as error:
        raise InvalidInputError(f"a type in its settings_class is undefined: {error}.") from None


def _validate_field(declaration: type, field: dataclasses.Field[Any], field_type: Any) -> None:
    if field.name in _RESERVED_NAMES or hasattr(Settings, field.name):
        raise InvalidInputError(_describe_name_clash(field.name))
    if not schema.is_flat_type(field_type) or field.default_factory is not dataclasses.MISSING:
        raise InvalidInputError(
            f"its setting '{field.name}' must be a bool, int, float, str, Literal of strings or "
            "tuple of those, without a default_factory."
        )
    if field.default is not schema.REQUIRED:
        schema.convert_values(declaration, {field.name: field.default}, "the default of ")


def _describe_name_clash(name: str) -> str:
    return f"the name of its setting '{name}' is already in use. Rename the field."


def _describe_import_error(module_name: str, error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and f"{module_name}.".startswith(f"{error.name}."):
        return f"no module named {error.name} is installed or in the working directory."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    # A SyntaxError's message has the location already.
    location = "" if isinstance(error, SyntaxError) else f" ({frame.filename}, line {frame.lineno})"
    reason = " ".join(str(error).split())
    return f"importing {module_name} raised {type(error).__name__}: {reason}{location}"
