"""`ier sim`, `ier gripper` and `ier agent`."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ier_bringup.arguments import collect_overrides
from ier_bringup.graphs import sim
from ier_bringup.graphs.base import Graph, Overrides
from ier_bringup.processes import launch_plan
from ier_bringup.processes.supervisor import supervise_processes
from ier_core.config import trust
from ier_core.config.run_config import RunConfig
from ier_core.config.stored_run import EnvType, StoredRun
from ier_core.errors import InvalidInputError
from ier_core.storage import run_directory
from ier_core.system import shutdown

_RESUME_COMMANDS = {
    EnvType.SIMULATED: "`ier sim`",
    EnvType.RIG: "`ier gripper`",
    EnvType.SERVED: "`ier agent`",
    EnvType.PYTHON: "ier.train(env, run_dir=..., resume=True)",
}


def run_graph(graph: Graph, arguments: Mapping[str, str]) -> int:
    """Train until the run ends, and return the exit code."""
    shutdown.install_signal_handlers()
    overrides = collect_overrides(graph, arguments)
    config = _validate_overrides(graph, overrides)
    if overrides.get("transport") == "direct":
        with suppress(KeyboardInterrupt):
            from ier_sim import direct  # Loads the simulators.

            direct.train(sim.build_env_settings(overrides), config)
        return 0
    with launch_plan.open_launch_plan(graph, overrides) as plan:
        return supervise_processes(plan)


def check_graph(
    graph: Graph, arguments: Mapping[str, str], ignore_unknown: bool, output_path: Path | None
) -> None:
    """Validate as `run_graph` does, and write the overrides to `output_path` as JSON."""
    shutdown.install_signal_handlers()
    overrides = collect_overrides(graph, arguments, ignore_unknown)
    _validate_overrides(graph, overrides)
    if output_path:
        output_path.write_text(json.dumps(overrides), "utf-8")


def _validate_overrides(graph: Graph, overrides: Overrides) -> RunConfig:
    """Reject what can be rejected before a node starts or the Env is known."""
    needs_topics = overrides.get("agent") is False or overrides.get("rqt")
    if needs_topics and overrides.get("transport") == "direct":
        raise InvalidInputError(
            "agent:=false and rqt:=true need topics, so leave out transport:=direct."
        )
    config = RunConfig.resolve(graph.get_agent_overrides(overrides))
    if (run := config.resumed_run) and graph.env_type not in (None, run.env_type):
        raise InvalidInputError(
            f"`ier {graph.name}` does not serve the Env of {run.directory}. Resume it with "
            f"{_RESUME_COMMANDS[run.env_type]}."
        )
    config.validate()
    settings = config.settings
    # The agent checks these too, but only after it has loaded torch and the replay buffer.
    if settings.resume:
        current_step = run_directory.get_current_step(Path(settings.run_dir))
        run_directory.validate_step_count(settings.steps, current_step)
    elif settings.init_from:
        StoredRun.read(Path(settings.init_from))
    trust.record_given_values(overrides, config.settings_class)
    graph.run_preflight(overrides)
    return config
