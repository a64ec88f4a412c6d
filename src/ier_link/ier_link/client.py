"""The client of the step protocol: an Env's topics as a Gymnasium Env."""

import json
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import gymnasium
import numpy as np
import rclpy
from gymnasium import spaces
from ier_interfaces.msg import Action, EnvSpec, Step
from rclpy.context import Context
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from ier_core.envs.flat_box_env import Info, StepResult
from ier_core.envs.metadata import EnvMetadata, parse_info, parse_metadata, reject_value
from ier_core.errors import Failure, InvalidInputError, StepFault
from ier_core.replay.transitions import Array
from ier_core.system import shutdown
from ier_core.system.console import get_logger
from ier_link import qos
from ier_link.inbox import Inbox
from ier_link.protocol import (
    LEASE_SECONDS,
    POLL_SECONDS,
    RESEND_SECONDS,
    get_request_key,
    pack_floats,
    unpack_floats,
)

logger = get_logger(__name__)


class RosEnv(gymnasium.Env[Array, Array]):
    """The Env that is served in `namespace`. This client has exclusive use of it until `close`.

    Observations are flat float32 arrays, and actions run from -1 to 1. `timeout` is the longest
    silence of the server, and `connect_timeout` the longest wait for it to start, both in seconds.
    With a `node`, the client uses that node and its namespace; otherwise it starts its own context.

    `on_waiting(reason)` is called while the server recovers, and `on_paused(reason)` while it needs
    an operator. Assign to either to replace it.
    """

    def __init__(
        self,
        namespace: str = "/",
        timeout: float = 30.0,
        connect_timeout: float = 60.0,
        node: Node | None = None,
    ) -> None:
        self.timeout = timeout
        # A warning, so that a program that has not configured logging shows it too.
        self.on_waiting: Callable[[str], None] = lambda reason: logger.warning(
            "Waiting: %s", reason
        )
        self.on_paused: Callable[[str], None] = lambda reason: self.on_waiting(reason)
        self._client_id = secrets.randbits(64)
        self._episode = self._step = 0
        self._hold_request = self._pending_request = Action(
            kind=Action.HOLD, client=self._client_id
        )
        with ExitStack() as cleanup:
            self._node = node = node or self._create_node(namespace, cleanup)
            self._action_publisher = node.create_publisher(Action, "action", qos.RELIABLE)
            cleanup.callback(node.destroy_publisher, self._action_publisher)
            self._step_inbox = Inbox(node, Step, "step", qos.RELIABLE)
            cleanup.callback(node.destroy_subscription, self._step_inbox.subscription)
            self._read_spec(connect_timeout)
            self._start_resending(cleanup)
            self._acquire_lease()
            self._cleanup = cleanup.pop_all()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        super().reset(seed=seed)
        self._episode, self._step = self._episode + 1, 0
        self._send_request(Action.RESET, seed=-1 if seed is None else int(seed) % 2**63)
        observation, *_, info = self.receive()
        return observation, info

    def step(self, action: Array) -> StepResult:
        self.send(action)
        return self.receive()

    def send(self, action: Array) -> None:
        """Start a step with `action`, of shape (action_size,), and return at once."""
        if not self._episode:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        self._step += 1
        self._send_request(Action.ACT, action=pack_floats(action))

    def receive(self) -> StepResult:
        """Wait for the step that `send` started. Raises StepFault if it was aborted."""
        response = self._wait_for_response(self._pending_request)
        self._pending_request = self._hold_request
        if response.status == Step.FAULT:
            raise StepFault(response.text)
        if response.status != Step.OK:
            message = f"the Env in {self._node.get_namespace()} failed {self._describe_position()}"
            self._step = max(0, self._step - 1)
            error_type = InvalidInputError if response.status == Step.INVALID else Failure
            raise error_type(f"{message}: {response.text}")
        # The server may be another program, which validates nothing.
        info = parse_info(json.loads(response.text)) if response.text else {}
        observation = unpack_floats(response.observation)
        if observation.shape != (expected_shape := self.observation_space.shape):
            reject_value("observation", f"of shape {expected_shape}", observation.shape)
        return observation, response.reward, response.terminated, response.truncated, info

    def close(self) -> None:
        self._cleanup.close()

    def _create_node(self, namespace: str, cleanup: ExitStack) -> Node:
        context = Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        cleanup.callback(context.try_shutdown)
        name = f"env_client_{self._client_id:x}"
        node = Node(name, namespace=namespace, context=context, start_parameter_services=False)
        cleanup.callback(node.destroy_node)
        return node

    def _read_spec(self, timeout: float) -> None:
        inbox = Inbox(self._node, EnvSpec, "spec", qos.LATCHED)
        topic, deadline = inbox.subscription.topic_name, time.monotonic() + timeout
        try:
            while not (spec := inbox.take(POLL_SECONDS)):
                shutdown.raise_if_shutdown()
                if time.monotonic() > deadline:
                    raise Failure(f"no Env published {topic} within {timeout:g} s. Is one running?")
        finally:
            self._node.destroy_subscription(inbox.subscription)
        self.observation_space = spaces.Box(
            unpack_floats(spec.observation_low), unpack_floats(spec.observation_high)
        )
        self.action_space = spaces.Box(-1, 1, (spec.action_size,), np.float32)
        self.metadata = {"render_modes": [], **parse_metadata(json.loads(spec.metadata))}
        self.env_metadata = EnvMetadata.parse(self.metadata)

    def _start_resending(self, cleanup: ExitStack) -> None:
        """Resends cover a lost message or a restarted server, and renew this client's lease."""
        closed = threading.Event()

        def resend_requests() -> None:
            while not closed.wait(RESEND_SECONDS) and self._node.context.ok():
                self._action_publisher.publish(self._pending_request)

        def release_lease() -> None:
            closed.set()
            thread.join()
            if self._node.context.ok():
                self._action_publisher.publish(Action(kind=Action.RELEASE, client=self._client_id))

        thread = threading.Thread(target=resend_requests, daemon=True)
        thread.start()
        cleanup.callback(release_lease)

    def _acquire_lease(self) -> None:
        namespace = self._node.get_namespace()
        deadline = time.monotonic() + LEASE_SECONDS + 2 * RESEND_SECONDS  # Its holder may be dead.
        self._action_publisher.publish(self._hold_request)
        while (response := self._wait_for_response(self._hold_request)).status != Step.OK:
            if time.monotonic() > deadline:
                raise Failure(f"the Env in {namespace} is taken: {response.text}.")
        if self._step_inbox.subscription.get_publisher_count() > 1:
            raise Failure(f"several Envs are served in {namespace}. Give each its own namespace.")

    def _send_request(self, kind: int, **fields: Any) -> None:
        self._pending_request = Action(
            kind=kind, client=self._client_id, episode=self._episode, step=self._step, **fields
        )
        self._action_publisher.publish(self._pending_request)

    def _wait_for_response(self, request: Action) -> Step:
        # Summed over polls, so that time for which this process is suspended does not count.
        silent_seconds, last_wait = 0.0, None
        while silent_seconds < self.timeout:
            start_time = time.monotonic()
            response = self._step_inbox.take(POLL_SECONDS)
            is_ours = response and response.client == self._client_id
            if is_ours and get_request_key(response) == get_request_key(request):
                if response.status not in (Step.WAITING, Step.PAUSED):
                    return response
                if response.text and (response.status, response.text) != last_wait:
                    last_wait = response.status, response.text
                    callback = self.on_paused if response.status == Step.PAUSED else self.on_waiting
                    callback(response.text)
                silent_seconds = 0.0
            else:
                silent_seconds += min(time.monotonic() - start_time, 2 * POLL_SECONDS)
            shutdown.raise_if_shutdown()
        topic = self._step_inbox.subscription.topic_name
        raise Failure(f"{topic} was silent for {self.timeout:g} s {self._describe_position()}.")

    def _describe_position(self) -> str:
        if not self._episode:
            return "at the first contact"
        request_name = f"step {self._step}" if self._step else "the reset"
        return f"at {request_name} of episode {self._episode}"
