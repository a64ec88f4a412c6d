"""`ier eval`."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ier_bringup.arguments import accept_plugin_arguments, convert_arguments
from ier_bringup.cli.path_commands import EVAL_DECLARATIONS
from ier_bringup.graphs.base import Overrides
from ier_bringup.graphs.gripper import GripperGraph, GripperSettings
from ier_bringup.processes import launch_plan
from ier_bringup.processes.spec import ProcessSpec
from ier_bringup.processes.supervisor import supervise_processes
from ier_core.config import schema, trust
from ier_core.config.stored_run import RIG_ENV_NAMES, EnvType, StoredRun
from ier_core.errors import Failure, InvalidInputError
from ier_core.inference import policy_loader
from ier_core.inference.settings import EvalSettings
from ier_core.system import shutdown
from ier_core.system.console import get_logger
from ier_core.system.files import validate_output_path
from ier_sim.settings import EnvSettings

logger = get_logger(__name__)

_STOCK_TWIN_NAMES = ("gripper-twin", "ier_twin.env:GripperTwin-v0")
# The types of Env that this command cannot create, with the way to evaluate on them.
_ALTERNATIVES = {
    EnvType.SERVED: "an Env of your own. Use the evaluator node on that",
    EnvType.PYTHON: "an Env object from Python. Use ier.evaluate(run, env)",
}


def evaluate_run(run_directory: Path, arguments: Mapping[str, str]) -> int:
    """Run `ier eval` on `run_directory`, and return the exit code."""
    run = StoredRun.read(run_directory)
    overrides = convert_arguments(EVAL_DECLARATIONS, accept_plugin_arguments(run, arguments))
    settings = schema.build_from_subset(EvalSettings, overrides)
    policy_loader.load_policy_file(run_directory, settings.policy)  # Fails before anything moves.
    if settings.video:
        validate_output_path(Path(settings.video), ".mp4", "video", new=True)
    if run.env_type in _ALTERNATIVES and "env" not in overrides:
        raise InvalidInputError(
            f"{run_directory} was trained on {_ALTERNATIVES[run.env_type]}, or give env:= a "
            "simulated task."
        )
    shutdown.install_signal_handlers()
    env_name = overrides.get("env", run.env_name)
    if run.env_name not in (env_name, None):
        logger.info(
            "Notice: the returns are those of %s; training used %s.", env_name, run.env_name
        )
    exit_code = 0
    if env_name in RIG_ENV_NAMES or "rig" in overrides:
        exit_code = _evaluate_on_rig(run, str(env_name), settings, overrides)
    else:
        _evaluate_in_simulation(run, settings, overrides)
    if shutdown.requested.is_set():
        raise Failure("stopped before the last episode.")
    return exit_code


def _evaluate_in_simulation(run: StoredRun, settings: EvalSettings, overrides: Overrides) -> None:
    values = {**run.get_trusted_values(EnvSettings, overrides), **overrides}
    from ier_sim import direct  # Loads the simulators.

    with suppress(KeyboardInterrupt):
        direct.evaluate(schema.build_from_subset(EnvSettings, values), run.directory, settings)


def _evaluate_on_rig(
    run: StoredRun, env_name: str, settings: EvalSettings, overrides: Overrides
) -> int:
    prefix = f"rig cannot be given: {run.directory} was trained on {env_name}"
    if "task" not in run.env_signature:
        raise InvalidInputError(f"{prefix}.")
    if env_name not in (*RIG_ENV_NAMES, *_STOCK_TWIN_NAMES):
        raise InvalidInputError(
            f"{prefix}, and a rig serves only the stock task and reward. To score the policy by "
            "those, add env:=gripper-twin."
        )
    if "env_options" in overrides:
        raise InvalidInputError(
            "env_options cannot be given for a rig: only a simulated task takes them."
        )
    equipment = {} if "rig" in overrides else run.get_trusted_values(GripperSettings, overrides)
    graph, values = GripperGraph(), {**equipment, "task": run.env_signature["task"], **overrides}
    graph.run_preflight(values)
    trust.record_given_values(schema.filter_fields(GripperSettings, overrides))
    parameters = vars(settings) | {"run": str(run.directory.absolute())}
    evaluator = ProcessSpec("ier_agent.evaluator", parameters)
    with launch_plan.open_launch_plan(graph, values, evaluator) as plan:
        return supervise_processes(plan)
