"""The graph of `ier sim` and sim.launch.py."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ier_bringup.graphs.base import Graph, Overrides
from ier_bringup.processes.spec import ProcessSpec
from ier_bringup.settings import BringupSettings, DiscoverySettings
from ier_core.config import schema
from ier_core.config.settings import Settings
from ier_core.config.stored_run import EnvType, read_resumed_values
from ier_gripper.task.task_settings import GripperTaskSettings
from ier_sim.settings import EnvSettings


@dataclass(frozen=True)
class TransportSettings:
    """How the agent reaches a simulated Env."""

    transport: Literal["topics", "direct"] = schema.setting(
        "topics",
        "direct steps the Env in the agent's process, needs no ROS, and gives the same results.",
    )


class SimGraph(Graph):
    """The simulator's node and the agent."""

    name = "sim"
    summary = "Train on a simulated task."
    declarations = (
        EnvSettings,
        GripperTaskSettings,
        Settings,
        TransportSettings,
        DiscoverySettings,
        BringupSettings,
    )
    node_names = ("sim_bridge", "ier_agent")
    env_type = EnvType.SIMULATED

    def list_processes(self, overrides: Overrides, scratch_directory: Path) -> list[ProcessSpec]:
        return [ProcessSpec("ier_sim.sim_bridge", get_env_overrides(overrides))]


def get_env_overrides(overrides: Overrides) -> dict[str, Any]:
    """Return the values for EnvSettings, with a resumed run's, and `task` as an env option."""
    values = read_resumed_values(EnvSettings, overrides)
    values |= schema.filter_fields(EnvSettings, overrides)
    if "task" in overrides:
        options = values.get("env_options", ())
        other_options = [option for option in options if not option.startswith("task=")]
        values["env_options"] = (*other_options, f"task={overrides['task']}")
    return values


def build_env_settings(overrides: Overrides) -> EnvSettings:
    """Build the EnvSettings from the Env's part of `overrides`."""
    return schema.build_settings(EnvSettings, get_env_overrides(overrides))
