"""A graph as a launch description."""

import os
import shutil
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from ament_index_python import get_resources
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    ExecuteProcess,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnShutdown
from launch_ros.actions import Node

from ier_bringup import arguments
from ier_bringup.graphs import GRAPHS
from ier_bringup.processes import launch_plan, supervisor
from ier_bringup.processes.spec import ProcessSpec
from ier_bringup.settings_help import describe_settings
from ier_core.errors import Failure
from ier_core.system import shutdown
from ier_core.system.console import log_to_console

_LAUNCH_OPTIONS = ("launch-prefix", "launch-prefix-filter", "sigterm_timeout", "sigkill_timeout")


def build_launch_description(name: str) -> LaunchDescription:
    """Return the description of the graph `name`, with a launch argument for each setting."""
    declarations = [
        DeclareLaunchArgument(
            entry.name,
            default_value="",  # So that it overrides nothing.
            description=f"{entry.description} Takes {entry.allowed}; if empty, '{entry.default}'.",
        )
        for entry in describe_settings(GRAPHS[name].declarations)
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_build_actions, args=[name])])


def _build_actions(context: LaunchContext, name: str) -> list[Action]:
    graph = GRAPHS[name]
    # Undeclared arguments go too, since they may be settings of an outside class.
    candidates = {
        key: value
        for key, value in context.launch_configurations.items()
        if isinstance(value, str) and key not in _LAUNCH_OPTIONS
    }
    # Included by another launch file, this one cannot validate that file's arguments.
    is_included = not any(Path(item).name == f"{name}.launch.py" for item in sys.argv)
    if not is_included:
        candidates = {
            key: candidates[key]
            for key in arguments.parse_arguments(context.argv)
            if key in candidates
        }
    overrides = arguments.check_in_subprocess(
        _find_ier_executable(), graph, candidates, ignore_unknown=is_included
    )
    if overrides.get("transport") == "direct":
        command = [
            _find_ier_executable(),
            name,
            *(f"{key}:={candidates[key]}" for key in candidates if key in overrides),
        ]
        environment = {shutdown.SUPERVISOR_VARIABLE: str(os.getpid())}
        options = _build_process_options(
            ProcessSpec("ier", overrides), environment, lambda process: None
        )
        return _forward_shutdown([ExecuteProcess(cmd=command, **options)])

    stack = ExitStack()
    stack.enter_context(log_to_console())
    plan = stack.enter_context(launch_plan.open_launch_plan(graph, overrides))
    running_names = {process.name for process in plan.processes}

    def on_final_exit(process: ProcessSpec) -> None:
        running_names.discard(process.name)
        if not running_names:
            stack.close()

    nodes = [
        Node(
            **_select_executable(process),
            exec_name=process.name,
            ros_arguments=process.ros_arguments(plan.namespace),
            **_build_process_options(process, plan.environment, on_final_exit),
        )
        for process in plan.processes
    ]
    return _forward_shutdown(nodes)


def _forward_shutdown(processes: list[ExecuteProcess]) -> list[Action]:
    """On a terminal, launch assumes that SIGINT reached its children too; `kill -INT` does not."""

    def signal_processes(event: Any, context: LaunchContext) -> None:
        for process in processes:
            if process.process_details and process.return_code is None:
                with suppress(ProcessLookupError):
                    os.kill(process.process_details["pid"], signal.SIGTERM)
                    os.kill(process.process_details["pid"], signal.SIGCONT)

    return [RegisterEventHandler(OnShutdown(on_shutdown=signal_processes)), *processes]


def _find_ier_executable() -> str:
    """launch may run in the system's Python; `ier` has the one that the project was built with."""
    return shutil.which("ier") or str(Path(sys.executable).with_name("ier"))


def _select_executable(process: ProcessSpec) -> dict[str, Any]:
    if process.package == "ier_bringup":
        return {"executable": _find_ier_executable(), "arguments": ["viewer", process.name]}
    if os.environ.get("AMENT_PREFIX_PATH") and process.package in get_resources("packages"):
        return {"package": process.package, "executable": process.name}
    return {"executable": sys.executable, "arguments": ["-P", "-m", process.module]}  # From pip.


def _build_process_options(
    process: ProcessSpec, environment: dict[str, str], on_final_exit: Callable[[ProcessSpec], None]
) -> dict[str, Any]:
    def on_exit(event: Any, context: LaunchContext) -> Action | None:
        ends_graph = process.ends_graph(event.returncode)
        if ends_graph or context.is_shutdown or process.optional:
            on_final_exit(process)
        if not ends_graph:
            return None
        process.notify_if_killed(event.returncode)
        was_interrupted = context.is_shutdown and event.returncode < 0
        if event.returncode and not was_interrupted:
            # Only an exception makes launch exit non-zero.
            raise Failure(f"{process.name} failed, for the reason above.")
        return None if context.is_shutdown else Shutdown(reason=f"{process.name} has ended")

    return {
        "additional_env": environment,
        "output": "screen",
        "on_exit": on_exit,
        "respawn": process.respawns,
        "respawn_delay": supervisor.RESPAWN_DELAY,
        "sigterm_timeout": str(supervisor.SHUTDOWN_TIMEOUT),
    }
