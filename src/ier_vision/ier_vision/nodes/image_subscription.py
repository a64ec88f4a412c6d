"""Receive every frame from any camera driver.

A stock Fast DDS publisher has a 512 KiB shared-memory segment, and discards the fragments of a
frame that overflow it. A reliable publisher resends them, but only to a reliable subscription.
A best-effort one loses nothing only over UDP, into a socket buffer that holds complete frames.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import Subscription
from sensor_msgs.msg import Image

from ier_link import discovery

_QUEUE_DEPTH = 4
_SOCKET_BUFFER_BYTES = 4 * 2**20
_SOCKET_BUFFER_LIMIT = Path("/proc/sys/net/core/rmem_max")


def select_transport() -> None:
    """Use UDP if the kernel allows a large socket buffer. Call it before ROS starts."""
    if _allows_large_socket_buffer():
        discovery.disable_shared_memory()


def _allows_large_socket_buffer() -> bool:
    # Older kernels hide the limit from a network namespace, such as a container's.
    path = _SOCKET_BUFFER_LIMIT
    return path.exists() and int(path.read_text()) >= _SOCKET_BUFFER_BYTES


class ImageSubscription:
    """A reliable subscription to `topic` that falls back to best effort for such a publisher.

    `callback` receives each image and its rclpy message info.
    """

    def __init__(
        self, node: Node, topic: str, callback: Callable[[Image, dict[str, Any]], None]
    ) -> None:
        self._node, self._topic, self._callback = node, topic, callback
        self._subscription = self._create_subscription(
            ReliabilityPolicy.RELIABLE, self._use_best_effort
        )
        self.topic_name = self._subscription.topic_name

    def _create_subscription(
        self, reliability: ReliabilityPolicy, on_incompatible: Callable[[Any], None] | None = None
    ) -> Subscription:
        return self._node.create_subscription(
            Image,
            self._topic,
            self._callback,  # type: ignore[arg-type]  # rclpy's annotation omits the info.
            QoSProfile(depth=_QUEUE_DEPTH, reliability=reliability),
            event_callbacks=SubscriptionEventCallbacks(incompatible_qos=on_incompatible),
        )

    def _use_best_effort(self, _event: Any) -> None:
        self._node.destroy_subscription(self._subscription)
        self._subscription = self._create_subscription(ReliabilityPolicy.BEST_EFFORT)
        if not _allows_large_socket_buffer():
            self._node.get_logger().warning(
                f"{self.topic_name} is best effort, so frames over 512 KiB can be lost. Publish "
                f"it reliably, or run `sudo sysctl net.core.rmem_max={_SOCKET_BUFFER_BYTES}` "
                "and restart."
            )
