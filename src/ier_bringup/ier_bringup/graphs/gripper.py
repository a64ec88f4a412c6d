"""The graph of `ier gripper` and gripper.launch.py."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ier_bringup import viewers
from ier_bringup.graphs.base import Graph, Overrides
from ier_bringup.processes.rig_safety import guard_rig
from ier_bringup.processes.spec import ProcessSpec
from ier_bringup.settings import BringupSettings, DiscoverySettings
from ier_core.config import schema
from ier_core.config.settings import Settings
from ier_core.config.stored_run import EnvType, read_resumed_values
from ier_core.errors import InvalidInputError
from ier_gripper.state_files import get_pause_file
from ier_gripper.task.task_settings import GripperTaskSettings

if TYPE_CHECKING:
    from ier_gripper.rig import RigFile

TWIN = "twin"
_NODE_PACKAGE = "ier_gripper.nodes"
_TORQUE_FILE = "torque"


@dataclass(frozen=True)
class GripperSettings:
    """Which rig `ier gripper` trains on."""

    rig: str = schema.setting("", "Your rig file, or twin for the simulated rig.")
    twin_rig: str = schema.setting(
        "", "With rig:=twin, the rig file to simulate; by default the paper's.", path=True
    )
    external_camera: bool = schema.setting(
        False, "Start no camera node: another driver publishes camera/image_raw."
    )


@dataclass(frozen=True)
class RvizSettings:
    """Whether to start rviz."""

    rviz: bool = schema.setting(False, "Open rviz, with the gripper, the cube and the overlay.")


class GripperGraph(Graph):
    """The device nodes, the task nodes and the agent; with rig:=twin, the twin too."""

    name = "gripper"
    summary = "Train on the gripper, or on its twin."
    declarations = (
        GripperSettings,
        GripperTaskSettings,
        Settings,
        DiscoverySettings,
        BringupSettings,
        RvizSettings,
    )
    node_names = ("reward", "ier_agent")
    env_type = EnvType.RIG

    def list_processes(self, overrides: Overrides, scratch_directory: Path) -> list[ProcessSpec]:
        settings = _resolve_settings(GripperSettings, overrides)
        task_settings = _resolve_settings(GripperTaskSettings, overrides)
        is_twin, rig_path = settings.rig == TWIN, _get_rig_path(settings)
        rig = {"rig": str(rig_path)} if rig_path else {}  # The nodes' default is the paper's file.
        port = {"port": str(scratch_directory / "port")} if is_twin else {}
        source = {"source": str(scratch_directory / "camera")} if is_twin else {}
        pause_file = {"pause_file": str(_get_pause_file(settings, scratch_directory))}
        torque_file = {"torque_file": str(scratch_directory / _TORQUE_FILE)}
        node_parameters: dict[str, Overrides] = {
            "dynamixel_driver": rig | port | pause_file | torque_file,
            "camera": rig | source,
            "aruco_tracker": rig,
            "reset_manager": rig | pause_file,
            "reward": rig | vars(task_settings) | {"twin": is_twin},
        }
        if settings.external_camera:
            del node_parameters["camera"]
        processes = [ProcessSpec("ier_twin.twin", rig | port | source)] if is_twin else []
        processes += [
            ProcessSpec(f"{_NODE_PACKAGE}.{name}", parameters, respawns=True)
            for name, parameters in node_parameters.items()
        ]
        if overrides.get("rviz"):
            viewers.require_programs("rviz", "rviz2", "robot_state_publisher")
            processes += [
                ProcessSpec(f"{_NODE_PACKAGE}.scene", rig, optional=True),
                ProcessSpec("ier_bringup.viewers.robot_description", rig, optional=True),
                ProcessSpec("ier_bringup.viewers.rviz", {}, optional=True),
            ]
        return processes

    def run_preflight(self, overrides: Overrides) -> None:
        from ier_gripper.tools.preflight import require_ready  # Loads OpenCV and the servo SDK.

        settings = _resolve_settings(GripperSettings, overrides)
        if settings.rig != TWIN and "twin_rig" in overrides:
            raise InvalidInputError(
                "twin_rig needs rig:=twin. For real hardware, give the file as rig."
            )
        rig = read_rig_file(settings)
        rig.get_signature()  # Reads and validates the calibration file.
        if settings.rig != TWIN:
            require_ready(rig, camera=not settings.external_camera)

    def guard_equipment(
        self, overrides: Overrides, scratch_directory: Path, namespace: str
    ) -> AbstractContextManager[None]:
        settings = _resolve_settings(GripperSettings, overrides)
        pause_file = _get_pause_file(settings, scratch_directory)
        resumed_run = Path(overrides["run_dir"]) if overrides.get("resume") else None
        return guard_rig(namespace, pause_file, scratch_directory / _TORQUE_FILE, resumed_run)


def read_rig_file(settings: GripperSettings) -> "RigFile":
    """Read the rig file that `settings` name; by default the paper's."""
    from ier_gripper.rig import PAPER_RIG, read_rig  # Loads OpenCV.

    if settings.rig not in ("", TWIN) and not Path(settings.rig).expanduser().exists():
        raise InvalidInputError(
            f"rig cannot be '{settings.rig}': no such file. Give your rig file, or rig:={TWIN}."
        )
    return read_rig(_get_rig_path(settings) or PAPER_RIG)


def _get_rig_path(settings: GripperSettings) -> Path | None:
    path = settings.twin_rig if settings.rig == TWIN else settings.rig
    return Path(path).expanduser().absolute() if path else None


def _get_pause_file(settings: GripperSettings, scratch_directory: Path) -> Path:
    """A real rig's pause persists after the graph ends. Each twin is a new rig."""
    return scratch_directory / "pause" if settings.rig == TWIN else get_pause_file(settings.rig)


def _resolve_settings[T](declaration: type[T], overrides: Overrides) -> T:
    values = {**read_resumed_values(declaration, overrides), **overrides}
    return schema.build_from_subset(declaration, values)
