"""A subscription that is polled in the caller's thread, at a third of an executor's cost."""

from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.qos import QoSProfile


class _DisabledCallbackGroup(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class Inbox:
    """Subscribes `node` to `topic`. The messages wait in the queue of `qos` until `take`."""

    def __init__(self, node: Node, message_type: type, topic: str, qos: QoSProfile) -> None:
        self.subscription = node.create_subscription(
            message_type, topic, lambda message: None, qos, callback_group=_DisabledCallbackGroup()
        )
        self._message_type, self._handle = message_type, self.subscription.handle
        self._wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    def take(self, timeout: float) -> Any:
        """Return the next message, or None after `timeout` seconds."""
        result = self._handle.take_message(self._message_type, False)
        if result is None and timeout > 0:
            self._wait_set.clear_entities()
            self._wait_set.add_subscription(self._handle)
            self._wait_set.wait(int(timeout * 1e9))
            result = self._handle.take_message(self._message_type, False)
        return result and result[0]
