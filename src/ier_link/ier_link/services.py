"""Create and call services, while the node spins in another thread."""

import concurrent.futures
import threading
from collections.abc import Callable
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.client import Client
from rclpy.node import Node
from rclpy.task import Future
from std_srvs.srv import Trigger

from ier_core.errors import TriggerResult
from ier_core.system import emergency_stop

TriggerFuture = concurrent.futures.Future[TriggerResult]


def create_trigger_service(
    node: Node, name: str, handler: Callable[[], TriggerResult | TriggerFuture]
) -> None:
    """Serve `handler` as a Trigger. While a future that it returns is pending, `node` spins on."""

    async def handle_request(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        result = handler()
        if not isinstance(result, tuple):
            result = await wrap_future(node, result)
        response.success, response.message = result
        return response

    node.create_service(Trigger, name, handle_request, callback_group=ReentrantCallbackGroup())


def wrap_future(node: Node, future: concurrent.futures.Future[Any]) -> Future:
    """Return a future that a callback of `node` can await, and that completes with `future`."""
    executor, ros_future = node.executor, Future()
    assert executor
    future.add_done_callback(lambda _: ros_future.set_result(future.result()))
    future.add_done_callback(lambda _: executor.wake())
    return ros_future


def create_emergency_stop_services(node: Node, *own_stops: Callable[[], TriggerResult]) -> None:
    """Serve emergency_stop in the node's namespace and in the root; either stops every robot.

    `own_stops` are called directly, so that they depend on no control socket.
    """
    pool = concurrent.futures.ThreadPoolExecutor()

    def stop_robots() -> TriggerResult:
        all_results = pool.submit(emergency_stop.stop_all_robots)
        results = dict.fromkeys([*(stop() for stop in own_stops), *all_results.result()])
        message = " ".join(text for _, text in results) or "stopped, while no driver is running."
        return all(success for success, _ in results), message

    for namespace in {"", node.get_namespace().rstrip("/")}:
        create_trigger_service(node, f"{namespace}/emergency_stop", stop_robots)


def call_service(client: Client, request: Any, timeout: float) -> Any:
    """Return the response, or None after `timeout` seconds: a dead server never responds."""
    future, answered = client.call_async(request), threading.Event()
    future.add_done_callback(lambda _: answered.set())
    if not answered.wait(timeout):
        client.remove_pending_request(future)
        return None
    return future.result()
