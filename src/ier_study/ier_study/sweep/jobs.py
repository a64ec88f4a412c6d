"""A job is a run of a sweep, with its directory and the command that trains it."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Protocol

from ier_core.config import plugins, schema
from ier_core.config.config_file import CONFIG_FILE
from ier_core.config.settings import PLUGIN_ROLES, Settings, get_operational_names
from ier_core.storage import run_directory
from ier_study.conditions import EVALUATION_SETTINGS
from ier_study.sweep.run_spec import RunSpec

_PROCESS_BYTES = 600_000_000  # A run's memory, excluding its replay buffer.
_DEFAULT_SIM_THREADS = 1  # Concurrent runs use the cores more efficiently than threads do.


class JobState(Enum):
    """The state of one run of a sweep."""

    PENDING = auto()  # Waiting for a worker, or for a node of the cluster.
    RUNNING = auto()
    PAUSED = auto()  # Waiting for an operator.
    EXITED = auto()  # Its process exited with code 0, or was canceled before it started.
    KILLED = auto()  # Its process ended by a signal, or was lost with its node.
    FAILED = auto()  # It is not retried.
    FINISHED = auto()  # Its run has reached `steps`.

    @property
    def is_active(self) -> bool:
        return self in (JobState.PENDING, JobState.RUNNING, JobState.PAUSED)


class JobStatus(NamedTuple):
    """A job's state, its last step, and a message for the user."""

    state: JobState
    step: int
    message: str = ""  # The cause of FAILED, or the reason for PAUSED and how to resume.


class JobHandle(Protocol):
    """One attempt at a job: a local process or a Ray actor."""

    def poll(self) -> JobStatus: ...

    def stop(self) -> None:
        """Make the run save a checkpoint and exit."""

    def close(self) -> None: ...


@dataclass(frozen=True, eq=False)
class Job:
    """`directory` is absolute. Instances compare by identity."""

    directory: Path
    run: RunSpec

    @property
    def settings(self) -> Settings:
        return self.run.settings

    @property
    def is_started(self) -> bool:
        return (self.directory / CONFIG_FILE).exists()

    @property
    def is_finished(self) -> bool:
        return run_directory.get_finished_step(self.directory) >= self.settings.steps

    @property
    def current_step(self) -> int:
        return min(run_directory.get_current_step(self.directory), self.settings.steps)

    @property
    def thread_count(self) -> int:
        """The learner's threads in simulation."""
        return self.run.values.get("threads", _DEFAULT_SIM_THREADS)

    @property
    def memory_bytes(self) -> int:
        """The estimated peak memory in simulation."""
        row_count = min(self.settings.steps, self.settings.buffer_size)
        return _PROCESS_BYTES + row_count * self.run.transition_bytes

    def build_argv(self) -> list[str]:
        """Return the arguments of the `ier` command, except for `run_dir` and `resume`."""
        values = self.run.values | {"steps": self.settings.steps}
        if self.run.uses_rig:
            command = ["gripper"]
        else:
            command = ["sim", "transport:=direct"]
            values["threads"] = self.thread_count
        inherited_names = self._get_inherited_names() if self.is_started else set()
        return command + [
            f"{name}:={schema.format_value(value)}"
            for name, value in values.items()
            if name not in inherited_names
        ]

    def _get_inherited_names(self) -> set[str]:
        """A resumed run keeps its stored learning settings and evaluation schedule.

        Outside classes and their text settings are passed again: a stored one needs trust, which
        another node of a cluster lacks.
        """
        settings_class = type(self.settings)
        names = set(schema.get_field_names(settings_class)) - get_operational_names(settings_class)
        text_names = (
            field.name
            for field in plugins.get_plugin_fields(settings_class)
            if isinstance(getattr(self.settings, field.name), str | tuple)
        )
        return (names | EVALUATION_SETTINGS).difference(PLUGIN_ROLES, text_names)


def create_jobs(root: Path, runs: Mapping[Path, RunSpec]) -> list[Job]:
    """Return a job for each relative path in `runs`, in the order of execution.

    They are sorted by seed, and shuffled reproducibly within a seed, so that a rig's wear favors
    no method.
    """
    paths = sorted(
        runs, key=lambda path: (runs[path].settings.seed, random.Random(path.as_posix()).random())
    )
    return [Job(root / path, runs[path]) for path in paths]
