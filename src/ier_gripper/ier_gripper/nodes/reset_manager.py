"""The reset_manager node: a ResetCoordinator behind services and the topic rig_status."""

import sys

from ier_interfaces.msg import RigStatus
from ier_interfaces.srv import ResetRig
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from std_msgs.msg import Empty

from ier_core.system import control
from ier_gripper.nodes.parameters import PauseParameters
from ier_gripper.nodes.topic_rig import TopicRig
from ier_gripper.rig import read_rig
from ier_gripper.task.reset_coordinator import ResetCoordinator, ResetState, ResetStatus
from ier_link import diagnostics, discovery, parameters, qos, services
from ier_link.node import run_node, spinning

_STATE_NAMES = {
    ResetState.READY: RigStatus.READY,
    ResetState.RESETTING: RigStatus.RESETTING,
    ResetState.RECOVERING: RigStatus.RECOVERING,
    ResetState.WAITING: RigStatus.WAITING,
    ResetState.PAUSED: RigStatus.PAUSED,
}
_DIAGNOSTIC_LEVELS = {
    ResetState.RECOVERING: diagnostics.WARN,
    ResetState.WAITING: diagnostics.WARN,
    ResetState.PAUSED: diagnostics.ERROR,
}


class ResetManager:
    """Creates on `node` the interfaces that docs/nodes/reset_manager.md lists."""

    def __init__(self, node: Node) -> None:
        node_settings = parameters.read_parameters(node, PauseParameters)
        settings = read_rig(node_settings.rig)
        self._node = node
        self._status_publisher = node.create_publisher(RigStatus, "rig_status", qos.LATCHED)
        self.rig = TopicRig(node, settings)
        self.coordinator = coordinator = ResetCoordinator(
            self.rig, settings, self._publish_status, node_settings.pause_latch
        )
        node.create_service(
            ResetRig, "reset_rig", self._handle_task_reset, callback_group=ReentrantCallbackGroup()
        )
        node.create_subscription(
            Empty, "reset_heartbeat", lambda _: coordinator.renew_task_request(), qos.NEWEST
        )
        services.create_trigger_service(node, "reset_episode", coordinator.request_operator_reset)
        # The driver serves these too, but a call to it is lost while it hangs or respawns.
        services.create_emergency_stop_services(node)
        diagnostics.publish_diagnostics(node, self._get_health)

    def _publish_status(self, status: ResetStatus) -> None:
        self._status_publisher.publish(
            RigStatus(
                state=_STATE_NAMES[status.state],
                message=status.message,
                reset=status.reset_id,
                needs_operator=status.needs_operator,
                command_owner=status.command_owner,
            )
        )

    async def _handle_task_reset(
        self, request: ResetRig.Request, response: ResetRig.Response
    ) -> ResetRig.Response:
        future = self.coordinator.request_task_reset(request.fault)
        if reset := await services.wrap_future(self._node, future):
            response.done, response.reset = True, reset.reset_id
            response.event_kinds = [str(kind) for kind, _ in reset.events]
            response.event_details = [detail for _, detail in reset.events]
        return response

    def _get_health(self) -> diagnostics.Health:
        status = self.coordinator.status
        name = _STATE_NAMES[status.state]
        values = {"state": name, "faults in the last hour": self.coordinator.count_recent_faults()}
        return _DIAGNOSTIC_LEVELS.get(status.state, diagnostics.OK), status.message or name, values


def serve_resets(node: Node) -> None:
    """Serve reset requests and the `reset` control command until shutdown."""
    manager = ResetManager(node)
    handlers = {"reset": manager.coordinator.request_operator_reset}
    with spinning(node), control.serve_commands(node.get_namespace(), handlers):
        manager.rig.wait_for_devices()
        while True:
            manager.coordinator.process_requests()


def main() -> int:
    discovery.disable_shared_memory()
    return run_node("reset_manager", serve_resets)


if __name__ == "__main__":
    sys.exit(main())
