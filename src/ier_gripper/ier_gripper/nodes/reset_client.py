"""The task's client of the reset manager. docs/nodes/reset_manager.md describes the protocol."""

import threading
from collections.abc import Callable

from ier_interfaces.msg import RigStatus
from ier_interfaces.srv import ResetRig
from rclpy.node import Node
from std_msgs.msg import Empty

from ier_core.errors import OPERATOR_RESET
from ier_core.system import shutdown
from ier_gripper.task.faults import InterruptionFault
from ier_gripper.task.interfaces import Event
from ier_gripper.task.reset_coordinator import format_task_owner
from ier_link import qos
from ier_link.inbox import Inbox

_HEARTBEAT_PERIOD = 0.25  # Seconds; well under TASK_REQUEST_TIMEOUT.
_MAX_UNCONFIRMED_HEARTBEATS = 4


class ResetClient:
    """One thread uses it, while `node` spins in another.

    During a reset, `on_waiting(message, needs_operator)` is called for each status that arrives.
    It is not called while the manager is dead, so that the agent's timeout then applies.
    """

    def __init__(self, node: Node, on_waiting: Callable[[str, bool], None]) -> None:
        self._on_waiting = on_waiting
        self._client = node.create_client(ResetRig, "reset_rig")
        self._heartbeat_publisher = node.create_publisher(Empty, "reset_heartbeat", qos.NEWEST)
        self._status_inbox = Inbox(node, RigStatus, "rig_status", qos.LATCHED)
        self._status = RigStatus()
        self._reset_id = 0

    @property
    def command_owner(self) -> str:
        """The owner, with its lease, that the latest `request_reset` was granted."""
        return format_task_owner(self._reset_id)

    def request_reset(self, fault: str) -> list[Event]:
        """Block until the cube is held, and return the events since the previous reset.

        `fault` is the message of the equipment fault that aborted the last episode, or "".
        """
        request, response = ResetRig.Request(fault=fault), None
        while response is None:
            response = self._call_service(request)
        self._reset_id = response.reset
        return list(zip(response.event_kinds, response.event_details, strict=True))

    def raise_if_revoked(self) -> None:
        """Raise InterruptionFault if a later reset has begun, which revokes `command_owner`."""
        self._receive_status()
        if self._status.reset > self._reset_id:
            raise InterruptionFault(self._status.message or OPERATOR_RESET)

    def _call_service(self, request: ResetRig.Request) -> ResetRig.Response | None:
        """Return None if the manager does not hold the request: it was lost, or has expired."""
        future, is_done = self._client.call_async(request), threading.Event()
        future.add_done_callback(lambda _: is_done.set() if future.result().done else None)
        unconfirmed_count = 0
        while unconfirmed_count < _MAX_UNCONFIRMED_HEARTBEATS:
            self._heartbeat_publisher.publish(Empty())
            if is_done.wait(_HEARTBEAT_PERIOD):
                return future.result()
            shutdown.raise_if_shutdown()
            if self._receive_status():
                unconfirmed_count = 0
                self._on_waiting(self._status.message, self._status.needs_operator)
            else:
                unconfirmed_count += 1
        self._client.remove_pending_request(future)
        return None

    def _receive_status(self) -> bool:
        """Return whether a status has arrived since the last call."""
        status = self._status_inbox.take(0)
        self._status = status or self._status
        return status is not None
