"""A node's status on the diagnostics topic."""

from collections.abc import Callable, Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

Health = tuple[bytes, str, Mapping[str, object]]  # Level, message and named values.


def publish_diagnostics(node: Node, get_health: Callable[[], Health]) -> None:
    """Publish the result of `get_health` once a second, while `node` spins."""
    publisher = node.create_publisher(DiagnosticArray, "diagnostics", 10)

    def publish_status() -> None:
        level, message, values = get_health()
        status = DiagnosticStatus(
            level=level,
            name=node.get_name(),
            message=message,
            hardware_id=node.get_namespace(),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = node.get_clock().now().to_msg()
        publisher.publish(array)

    node.create_timer(1.0, publish_status)
