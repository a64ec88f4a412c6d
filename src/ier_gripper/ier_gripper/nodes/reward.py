"""The reward node: serves the gripper task over the step protocol."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rclpy.node import Node

from ier_core.config.schema import setting
from ier_core.errors import StepFault
from ier_gripper.nodes.parameters import RigParameters
from ier_gripper.nodes.reset_client import ResetClient
from ier_gripper.nodes.topic_rig import TopicRig
from ier_gripper.rig import PAPER_RIG, read_rig
from ier_gripper.task.env import GripperEnv, Vector
from ier_gripper.task.faults import InterruptionFault
from ier_gripper.task.interfaces import Event
from ier_gripper.task.task_settings import GripperTaskSettings
from ier_link import parameters
from ier_link.node import run_node, spinning
from ier_link.server import EnvServer


@dataclass(frozen=True)
class RewardParameters(GripperTaskSettings, RigParameters):
    """The parameters of the reward node."""

    twin: bool = setting(False, "Whether the devices are the twin's; stored in config.yaml.")


class RigEnv(GripperEnv):
    """The task on the device topics. The reset manager does its resets."""

    rig: TopicRig

    def __init__(self, node: Node, server: EnvServer, node_settings: RewardParameters) -> None:
        rig_path, is_twin = node_settings.rig, node_settings.twin
        settings = read_rig(rig_path)
        self._reset_client = ResetClient(node, server.waiting)
        self._unreported_fault = ""
        rig = TopicRig(node, settings, self._reset_client.raise_if_revoked)
        super().__init__(rig, settings, node_settings.task, self._request_reset)
        self.metadata["render_fps"] = settings.camera.fps  # The rate of the tracker's overlay.
        self.metadata["defaults"] |= {"checkpoint_every": 1}
        self.metadata["settings"] = {"env": "twin-rig" if is_twin else "gripper", "task": self.task}
        twin_equipment = {"rig": "twin", "twin_rig": "" if settings.path == PAPER_RIG else rig_path}
        self.metadata["equipment"] = twin_equipment if is_twin else {"rig": rig_path}

    def reset(self, **arguments: Any) -> tuple[Vector, dict[str, Any]]:
        with self._record_faults():
            return super().reset(**arguments)

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        with self._record_faults():
            return super().step(action)

    @contextmanager
    def _record_faults(self) -> Iterator[None]:
        """The next request reports the fault, which counts towards recovery.max_faults_per_hour."""
        try:
            yield
        except StepFault as fault:
            self._unreported_fault = "" if isinstance(fault, InterruptionFault) else str(fault)
            raise

    def _request_reset(self) -> list[Event]:
        self.rig.wait_idle(0)
        fault, self._unreported_fault = self._unreported_fault, ""
        return self._reset_client.request_reset(fault)

    def _on_grasped(self) -> None:
        self.rig.wait_for_devices()
        pose = self.settings.get_pose("grasp", "lowered")
        self.rig.take_over_pose(self._reset_client.command_owner, pose)


def serve_task(node: Node) -> None:
    """Serve the rig's task as an Env until shutdown."""
    server = EnvServer(node)
    env = RigEnv(node, server, parameters.read_parameters(node, RewardParameters))
    with spinning(node):
        server.serve(env)


def main() -> int:
    return run_node("reward", serve_task)


if __name__ == "__main__":
    sys.exit(main())
