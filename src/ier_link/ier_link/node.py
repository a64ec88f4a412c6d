"""Start, spin and stop a node, the same way in every package."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import rclpy
from rclpy.executors import Executor, SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import Header

from ier_core.errors import run_main
from ier_core.system import shutdown

_POLL_PERIOD = 0.2


def run_node(name: str, function: Callable[[Node], int | None]) -> int:
    """Create the node `name`, call `function` with it, and return the process's exit code.

    A signal only sets `shutdown.requested`, so it never interrupts a bus transaction, and ROS stays
    usable while `function` cleans up.
    """
    shutdown.install_signal_handlers()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = Node(name, automatically_declare_parameters_from_overrides=True)
    try:
        with suppress(KeyboardInterrupt):
            return run_main(lambda: function(node))
        return 0
    finally:
        node.destroy_node()
        rclpy.shutdown()


def get_message_age(node: Node, header: Header) -> float:
    """Return the seconds since the stamp of `header`, which may hold any values."""
    nanoseconds = header.stamp.sec * 10**9 + header.stamp.nanosec
    return (node.get_clock().now().nanoseconds - nanoseconds) / 1e9


def spin_node(node: Node) -> None:
    """Run the node's callbacks until a shutdown is requested."""
    with _open_executor(node) as executor:
        while not shutdown.requested.is_set():
            executor.spin_once(_POLL_PERIOD)


@contextmanager
def spinning(node: Node) -> Iterator[None]:
    """Run the node's callbacks in another thread until the block ends."""
    done = threading.Event()
    errors: list[Exception] = []

    def spin_until_done() -> None:
        try:
            while not done.is_set():
                executor.spin_once(_POLL_PERIOD)
        except Exception as error:  # A node without callbacks must not keep running.
            errors.append(error)
            shutdown.requested.set()

    with _open_executor(node) as executor:
        thread = threading.Thread(target=spin_until_done, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            executor.wake()
            thread.join()
            if errors:
                raise errors[0]


@contextmanager
def _open_executor(node: Node) -> Iterator[Executor]:
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    try:
        yield executor
    finally:
        executor.remove_node(node)
        executor.shutdown(0)  # Left to the garbage collector, it may print a traceback.
