"""The commands of the form `ier COMMAND PATH [name:=value ...]`."""

from dataclasses import dataclass

from ier_bringup.graphs.gripper import GripperSettings
from ier_bringup.settings import DiscoverySettings
from ier_core.inference.settings import EvalEnvSettings, EvalSettings, ExportSettings
from ier_study.settings import ReportSettings, SweepSettings

EVAL_DECLARATIONS = (EvalSettings, EvalEnvSettings, GripperSettings, DiscoverySettings)


@dataclass(frozen=True)
class PathCommand:
    """`entry_point` is a `module:function` that is imported only when the command runs.

    The function takes the path and the unconverted arguments, and returns the exit code or None.
    """

    name: str
    path_metavar: str
    summary: str
    entry_point: str
    declarations: tuple[type, ...] = ()


PATH_COMMANDS = (
    PathCommand(
        "status", "RUN", "Print a run's state and progress.", "ier_bringup.cli.status:print_status"
    ),
    PathCommand(
        "eval",
        "RUN",
        "Evaluate a run's policy, on its simulated task or on the gripper.",
        "ier_bringup.cli.evaluate:evaluate_run",
        EVAL_DECLARATIONS,
    ),
    PathCommand(
        "export",
        "RUN",
        "Write a run's policy as ONNX.",
        "ier_bringup.cli.export:export_run",
        (ExportSettings,),
    ),
    PathCommand(
        "sweep",
        "FILE",
        "Train a grid of runs. A setting of sim or gripper, given here, overrides the file's.",
        "ier_bringup.cli.sweep:run_sweep",
        (SweepSettings,),
    ),
    PathCommand(
        "report",
        "DIR",
        "Compare the runs under a directory, in a page with CSV tables and PDF figures.",
        "ier_bringup.cli.report:create_report",
        (ReportSettings,),
    ),
)
