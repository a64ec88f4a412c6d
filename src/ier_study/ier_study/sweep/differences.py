"""How the runs in a sweep's directory differ from what its file would run now."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ier_core.config import plugins
from ier_core.config.config_file import CONFIG_FILE
from ier_core.config.settings import get_operational_names
from ier_core.config.stored_run import StoredRun
from ier_core.errors import InvalidInputError
from ier_study.conditions import (
    UNSET,
    flatten_values,
    get_agent_conditions,
    get_env_conditions,
    read_env_conditions,
)
from ier_study.grouping import group_by
from ier_study.sweep.jobs import Job

# Only a running Env declares these, and a rig is not started to compare them.
_OPTIONAL_KEYS = (
    *("env", "task", "meaning.task"),
    *("meaning.observation_size", "meaning.action_low", "meaning.action_high"),
)
_ADVICE = (
    "Finished runs are not run again. Unfinished runs resume with their own learning settings and "
    "evaluation schedule, and fail if the env signature (meaning) differs. To run one again as the "
    "file says, move its directory away, or give another folder:=."
)


def describe_differences(jobs: Sequence[Job], root: Path) -> Iterator[str]:
    """Yield lines that name the stored runs that differ from their job, or that have none."""
    groups = group_by((job for job in jobs if job.is_started), _list_differences)
    groups.pop((), None)
    for differences, group in groups.items():
        yield "These runs differ from the file:"
        for job in group:
            state = "finished" if job.is_finished else "unfinished"
            yield f"  {job.directory.relative_to(root)} ({state})"
        yield from (f"    {difference}" for difference in differences)
    if groups:
        yield _ADVICE
    stored_directories = {path.parent for path in root.glob(f"*/*/seed*/{CONFIG_FILE}")}
    if orphans := sorted(stored_directories - {job.directory for job in jobs}):
        yield "These runs are not in the file, and a report on this directory includes them:"
        for parent, paths in group_by(orphans, lambda path: path.parent).items():
            yield f"  {parent.relative_to(root)}: {', '.join(path.name for path in paths)}"


def _list_differences(job: Job) -> tuple[str, ...]:
    try:
        run = StoredRun.read(job.directory)
        actual = get_agent_conditions(run.settings) | read_env_conditions(run)
    except (InvalidInputError, OSError) as error:
        return (f"its settings are unreadable: {error}",)
    expected = get_agent_conditions(job.settings) | get_env_conditions(job.run.env_metadata)
    settings_class = type(job.settings)
    plugin_names = [
        field.name
        for field in plugins.get_plugin_fields(settings_class)
        if field.name not in get_operational_names(settings_class)
    ]
    actual |= flatten_values({name: run.values.get(name, UNSET) for name in plugin_names})
    expected |= flatten_values({name: getattr(job.settings, name) for name in plugin_names})
    if job.is_finished:
        actual["steps"], expected["steps"] = str(run.settings.steps), str(job.settings.steps)
    return tuple(
        f"{name} is {actual.get(name, UNSET)} in the run, and {expected.get(name, UNSET)} now"
        for name in expected | actual
        if actual.get(name) != expected.get(name)
        and (name in expected or name not in _OPTIONAL_KEYS)
    )
