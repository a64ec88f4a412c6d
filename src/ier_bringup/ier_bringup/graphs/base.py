"""The interface of a graph. Launch files import every graph, so each needs only PyYAML to load."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, ClassVar

from ier_bringup.processes.spec import ProcessSpec
from ier_core.config import schema
from ier_core.config.settings import Settings
from ier_core.config.stored_run import EnvType

Overrides = Mapping[str, Any]  # The settings that the user gave, converted to their types.


class Graph(ABC):
    """The nodes that serve an Env, and the settings that they and the agent take."""

    name: ClassVar[str]  # Of the `ier` command and of the launch file.
    summary: ClassVar[str]  # One line, for --help.
    declarations: ClassVar[tuple[type, ...]]  # The dataclasses of its settings.
    # The nodes that a parameter file may name: the Env's server first, and the agent last.
    node_names: ClassVar[tuple[str, ...]]
    env_type: ClassVar[EnvType | None] = None  # Of the Env that it serves, if it serves one.

    @abstractmethod
    def list_processes(self, overrides: Overrides, scratch_directory: Path) -> list[ProcessSpec]:
        """Return the nodes that serve the Env. `scratch_directory` lasts as long as they do."""

    def run_preflight(self, overrides: Overrides) -> None:  # noqa: B027
        """Raise InvalidInputError unless the equipment is ready. Needs the project's own Python."""

    def guard_equipment(
        self, overrides: Overrides, scratch_directory: Path, namespace: str
    ) -> AbstractContextManager[None]:
        """Return a context manager that the launcher holds for as long as the nodes run."""
        return nullcontext()

    def get_agent_overrides(self, overrides: Overrides) -> dict[str, Any]:
        """Return the overrides of `Settings` and of outside classes, without importing those."""
        other_names = schema.get_field_names(*set(self.declarations) - {Settings})
        return {name: value for name, value in overrides.items() if name not in other_names}
