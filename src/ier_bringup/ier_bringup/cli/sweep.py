"""The `ier sweep` command."""

from collections.abc import Mapping
from pathlib import Path

from ier_bringup.graphs import gripper, sim
from ier_core.system import shutdown
from ier_core.system.console import print_line
from ier_study.sweep.plan import SweepPlan
from ier_study.sweep.run_spec import TaskLoader

_TASK_LOADER = TaskLoader(
    sim.build_env_settings,
    gripper.GripperSettings,
    gripper.read_rig_file,
    gripper.GripperGraph().run_preflight,
)


def run_sweep(path: Path, overrides: Mapping[str, str]) -> None:
    """Train or, with plan:=true, list the unfinished runs of the sweep file at `path`."""
    shutdown.install_signal_handlers()
    overrides = {name: value for name, value in overrides.items() if value}
    plan = SweepPlan(path, overrides, _TASK_LOADER)
    print_line("\n".join(plan.describe_jobs()))
    if plan.options.plan:
        paths = (job.directory.relative_to(plan.root) for job in plan.unfinished_jobs)
        print_line("\n".join(map(str, paths)))
    else:
        plan.run_jobs()
