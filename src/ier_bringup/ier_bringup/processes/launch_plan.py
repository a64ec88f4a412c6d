"""The set-up that `ier` and the launch files share, before a graph's first node starts."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ier_bringup import viewers
from ier_bringup.graphs.base import Graph
from ier_bringup.processes import namespaces
from ier_bringup.processes.spec import ProcessSpec
from ier_bringup.settings import BringupSettings, DiscoverySettings
from ier_core.config import schema
from ier_core.errors import InvalidInputError
from ier_core.system import control, shutdown
from ier_link import discovery, shared_memory


@dataclass(frozen=True)
class LaunchPlan:
    """The nodes to start in `namespace`. `environment` is added to that of each."""

    processes: list[ProcessSpec]
    namespace: str
    environment: dict[str, str]


@contextmanager
def open_launch_plan(
    graph: Graph, overrides: Mapping[str, Any], client: ProcessSpec | None = None
) -> Iterator[LaunchPlan]:
    """Yield the plan for `graph`, and hold its namespace and control socket until the block ends.

    `overrides` are the user's settings. `client` replaces the agent.
    """
    if not find_spec("rclpy"):
        raise InvalidInputError(
            "ROS 2 is not installed here. Source it, or use `ier sim transport:=direct`, "
            "where env:=gripper-twin is the gripper's task."
        )
    bringup = schema.build_from_subset(BringupSettings, overrides)
    discovery_settings = schema.build_from_subset(DiscoverySettings, overrides)
    environment = discovery.environment(discovery_settings.discovery)
    environment[shutdown.SUPERVISOR_VARIABLE] = str(os.getpid())
    client = client or ProcessSpec("ier_agent.ier_agent", graph.get_agent_overrides(overrides))
    clients = [client] * bringup.agent
    if bringup.rqt:
        viewers.require_programs("rqt", "rqt_gui")
        clients.append(ProcessSpec("ier_bringup.viewers.rqt", {}, optional=True))
    shared_memory.remove_stale_segments()
    with ExitStack() as stack:
        namespace = stack.enter_context(namespaces.lock_namespace(discovery_settings.namespace))
        scratch_directory = Path(stack.enter_context(TemporaryDirectory(".ier")))
        processes = graph.list_processes(overrides, scratch_directory) + clients
        handlers = {control.GET_NAMESPACE: lambda: (True, namespace)}
        if run_directory := overrides.get("run_dir"):
            handlers[control.GET_RUN_DIRECTORY] = lambda: (True, run_directory)
        stack.enter_context(control.serve_commands(namespace, handlers))
        stack.enter_context(graph.guard_equipment(overrides, scratch_directory, namespace))
        yield LaunchPlan(processes, namespace, environment)
