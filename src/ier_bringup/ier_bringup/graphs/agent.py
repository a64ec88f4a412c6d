"""The graph of `ier agent`: the agent alone."""

from pathlib import Path

from ier_bringup.graphs.base import Graph, Overrides
from ier_bringup.processes.spec import ProcessSpec
from ier_bringup.settings import BringupSettings, DiscoverySettings
from ier_core.config.settings import Settings


class AgentGraph(Graph):
    """The agent alone, for an Env that another program serves."""

    name = "agent"
    summary = "Train on an Env that a program of your own serves."
    declarations = (Settings, DiscoverySettings, BringupSettings)
    node_names = ("ier_agent",)

    def list_processes(self, overrides: Overrides, scratch_directory: Path) -> list[ProcessSpec]:
        return []
