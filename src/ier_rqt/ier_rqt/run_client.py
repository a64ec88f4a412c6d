"""The ROS client of one run. It imports no Qt, and needs no executor of its own."""

import time
from typing import Any

from ier_interfaces.msg import AgentStatus, ServoStates
from ier_interfaces.srv import History
from rclpy.node import Node
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from ier_core.storage.csv_log import Row, parse_rows
from ier_link import qos
from ier_link.inbox import Inbox

SERVICES = (
    *("pause", "resume", "reset_episode", "save", "evaluate"),
    *("emergency_stop", "clear_emergency_stop"),
)
_TOPICS = {
    "agent_status": (AgentStatus, qos.LATCHED),
    "servo_states": (ServoStates, qos.NEWEST),
    "overlay": (Image, qos.NEWEST),
    "image": (Image, qos.NEWEST),
}
_TABLE_NAMES = "episodes", "evaluations", "losses"  # In the order of the History response.
_HISTORY_PERIOD, _HISTORY_TIMEOUT = 1.0, 10.0  # Seconds.


class CsvBuffer:
    """The rows of a CSV table that arrives in chunks of complete lines, header first."""

    def __init__(self) -> None:
        self._header = ""
        self.rows: list[Row] = []

    def extend(self, chunk: str) -> None:
        text = self._header + chunk
        self._header = text[: text.find("\n") + 1]
        self.rows += parse_rows(text)


class RunClient:
    """Follows the run in `namespace`. One thread calls the methods while `node` spins in another.

    Attributes:
        latest_messages: the last message of each topic that has had one.
        tables: the run's "episodes", "evaluations" and "losses" so far.
        service_status: a line that describes the last service call.
    """

    def __init__(self, node: Node, namespace: str) -> None:
        self._node, prefix = node, namespace.rstrip("/")
        self._inboxes = {
            topic: Inbox(node, message_type, f"{prefix}/{topic}", profile)
            for topic, (message_type, profile) in _TOPICS.items()
        }
        self._receive_times: dict[str, float] = {}
        self._clients = {name: node.create_client(Trigger, f"{prefix}/{name}") for name in SERVICES}
        self._pending_calls: list[tuple[str, Any]] = []  # Pairs of service name and future.
        self._history_client = node.create_client(History, f"{prefix}/history")
        self._history_request, self._history_request_time = History.Request(), 0.0
        self._history_future: Any = None
        self.latest_messages: dict[str, Any] = {}
        self.tables = _create_tables()
        self.service_status = ""

    def poll_updates(self) -> set[str]:
        """Take new messages and responses. Return the names of the changed topics and tables."""
        messages = {
            topic: message for topic, inbox in self._inboxes.items() if (message := inbox.take(0))
        }
        self.latest_messages |= messages
        self._receive_times |= dict.fromkeys(messages, time.monotonic())
        for service, future in [call for call in self._pending_calls if call[1].done()]:
            self._pending_calls.remove((service, future))
            response = future.result()
            outcome = "" if response.success else " failed"
            self.service_status = f"{service}{outcome}: {response.message}"
        return set(messages) | self._poll_history()

    def get_message_age(self, topic: str) -> float:
        """Return the seconds since the message of `topic` in `latest_messages` was received."""
        return time.monotonic() - self._receive_times[topic]

    def is_service_ready(self, service: str) -> bool:
        return self._clients[service].service_is_ready()

    def call_service(self, service: str) -> None:
        """Call one of SERVICES without blocking. `poll_updates` takes the response."""
        self._pending_calls.append((service, self._clients[service].call_async(Trigger.Request())))
        self.service_status = f"{service}: requested."

    def close(self) -> None:
        for inbox in self._inboxes.values():
            self._node.destroy_subscription(inbox.subscription)
        for client in (*self._clients.values(), self._history_client):
            self._node.destroy_client(client)

    def _poll_history(self) -> set[str]:
        elapsed = time.monotonic() - self._history_request_time
        if self._history_future is None:
            if elapsed > _HISTORY_PERIOD and self._history_client.service_is_ready():
                self._history_future = self._history_client.call_async(self._history_request)
                self._history_request_time = time.monotonic()
        elif self._history_future.done():
            response, self._history_future = self._history_future.result(), None
            return self._extend_tables(response)
        elif elapsed > _HISTORY_TIMEOUT:  # The agent has exited.
            self._history_client.remove_pending_request(self._history_future)
            self._history_future = None
        return set()

    def _extend_tables(self, response: History.Response) -> set[str]:
        if response.agent != self._history_request.agent:  # A new agent sends complete tables.
            self.tables = _create_tables()
        self._history_request = History.Request(agent=response.agent, known=response.known)
        chunks = dict(zip(_TABLE_NAMES, response.tables, strict=True))
        for name, chunk in chunks.items():
            self.tables[name].extend(chunk)
        return {name for name, chunk in chunks.items() if chunk}


def _create_tables() -> dict[str, CsvBuffer]:
    return {name: CsvBuffer() for name in _TABLE_NAMES}
