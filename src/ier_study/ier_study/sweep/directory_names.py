"""Name each run's directory TASK/METHOD/seedN.

The names are a stored format: a sweep finds its finished runs by them. So they consist of the keys
of config.yaml and the values of settings, and never of Python names or of a class's label.
"""

import hashlib
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from ier_core.config import plugins, schema
from ier_core.config.presets import get_preset_values
from ier_core.config.settings import Settings, get_operational_names
from ier_core.config.stored_keys import ENV_KEY, SETTING_KEYS
from ier_study.grouping import group_by
from ier_study.sweep.run_spec import RunSpec

_MAX_NAME_LENGTH = 100
_RIG_TASK_NAME = "gripper"
_POSITIONAL_KEYS = ("algorithm", "sil", "repetition", "rn", "seed")  # Never written as key=value.


def build_run_paths(runs: Sequence[RunSpec]) -> list[Path]:
    """Return the relative path of each run. Equivalent runs get the same path.

    A path depends on the run's own settings, so extending a grid moves no run. An operational
    setting is included only if it distinguishes runs, so that `steps` can be raised.
    """
    varying_keys = {
        key
        for first, *others in group_by(runs, _build_path).values()
        for run in others
        for key in _get_setting_keys(run.settings) & get_operational_names(type(run.settings))
        if run.values.get(key) != first.values.get(key)
    }
    paths = [_build_path(run, varying_keys) for run in runs]
    # A value that a name omits as a default may differ from the default that another run takes.
    forced_keys = {
        path: _find_differing_keys([run.settings for _, run in members])
        for path, members in group_by(zip(paths, runs, strict=True), lambda pair: pair[0]).items()
    }
    return [
        _build_path(run, varying_keys, forced_keys[path]) if forced_keys[path] else path
        for path, run in zip(paths, runs, strict=True)
    ]


def _get_setting_keys(settings: Settings) -> set[str]:
    """Return the keys that METHOD may have as key=value."""
    plugin_keys = (field.name for field in plugins.get_plugin_fields(type(settings)))
    return {*SETTING_KEYS, *plugin_keys}.difference(_POSITIONAL_KEYS)


def _find_differing_keys(variants: Sequence[Settings]) -> set[str]:
    first, *others = variants
    return {
        key
        for other in others
        for key in _get_setting_keys(first)
        if getattr(other, key) != getattr(first, key)
    }


def _build_path(
    run: RunSpec, operational_keys: Collection[str] = (), forced_keys: Collection[str] = ()
) -> Path:
    """Name the non-default learning settings and `operational_keys`, and all `forced_keys`."""
    settings, settings_class = run.settings, type(run.settings)
    agent_names = set(schema.get_field_names(settings_class))
    task_values = {
        key: value for key, value in run.values.items() if key not in agent_names and value
    }
    omitted_keys = get_operational_names(settings_class).difference(operational_keys)
    preset_values = get_preset_values(settings.preset, run.env_metadata)
    method_values = {
        key: getattr(settings, key)
        for key in _get_setting_keys(settings) & run.values.keys()
        if key in forced_keys
        or (
            key not in omitted_keys
            and getattr(settings, key)
            != preset_values.get(key, getattr(settings_class, key, schema.REQUIRED))
        )
    }
    return Path(
        _format_name(task_values.pop(ENV_KEY, _RIG_TASK_NAME), task_values),
        _format_name(_format_method(settings), method_values),
        f"seed{settings.seed}",
    )


def _format_method(settings: Settings) -> str:
    """Return a name such as sac, ier-sil-td3-rn3 or ier-my_package.MyLearner-rn3."""
    parts = ["sil"] * settings.sil + [settings.algorithm]
    if settings.repetition != "none":
        parts = [settings.repetition, *parts, f"rn{settings.rn}"]
    return "-".join(parts).replace(":", ".")


def _format_name(prefix: str, values: Mapping[str, Any]) -> str:
    """Return "prefix,key=value,...". If that is too long or unsafe, a hash keeps it unique."""
    terms = (f"{key}={schema.format_value(values[key])}" for key in sorted(values))
    name = ",".join([prefix, *terms])
    safe_name = re.sub(r"[^\w=,.-]+", "_", name, flags=re.ASCII)[:_MAX_NAME_LENGTH]
    if safe_name == name:
        return name
    return f"{safe_name}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
