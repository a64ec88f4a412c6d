"""The parameters that the gripper's nodes share."""

from dataclasses import dataclass
from pathlib import Path

from ier_core.config.schema import setting
from ier_core.system.latch import Latch
from ier_gripper.rig import PAPER_RIG
from ier_gripper.state_files import get_pause_file


@dataclass(frozen=True)
class RigParameters:
    """The parameter of every node that reads the rig file."""

    rig: str = setting(str(PAPER_RIG), "The path of the rig file.", path=True)


@dataclass(frozen=True)
class PauseParameters(RigParameters):
    """The parameters of a node that reads or stores the rig's pause."""

    pause_file: str = setting(
        "", "The file that stores a pause; by default derived from the path in rig.", path=True
    )

    @property
    def pause_latch(self) -> Latch:
        return Latch(Path(self.pause_file or get_pause_file(self.rig)))
