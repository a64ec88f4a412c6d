"""The server of the step protocol: a Gymnasium Env as topics."""

import json
import time
import traceback
from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from ier_interfaces.msg import Action, EnvSpec, Step
from rclpy.node import Node

from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.errors import OPERATOR_RESET, Failure, InvalidInputError, StepFault, TriggerResult
from ier_core.system import shutdown
from ier_link import diagnostics, qos
from ier_link.inbox import Inbox
from ier_link.protocol import (
    LEASE_SECONDS,
    POLL_SECONDS,
    get_request_key,
    pack_floats,
    unpack_floats,
)


class EnvServer:
    """Serves an Env on `node` to one client at a time, and runs each request at most once."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._action_inbox = Inbox(node, Action, "action", qos.RELIABLE)
        self._step_publisher = node.create_publisher(Step, "step", qos.RELIABLE)
        self._spec_publisher = node.create_publisher(EnvSpec, "spec", qos.LATCHED)
        self._lease_holder: int | None = None
        self._lease_renewed_at = 0.0
        self._last_response: Step | None = None  # To the lease holder.
        self._wait_reason = self._abort_reason = ""
        self._pending_events: deque[tuple[str, str]] = deque()  # Sent with the next observation.
        diagnostics.publish_diagnostics(node, self._get_health)

    def serve(
        self, env: gymnasium.Env[Any, Any], between: Callable[[], None] = lambda: None
    ) -> None:
        """Run requests on `env` in this thread until a shutdown is requested.

        `between` is called after each request, and every POLL_SECONDS while there is none.
        """
        self._env = env if isinstance(env, FlatBoxEnv) else FlatBoxEnv(env)
        (self._action_size,) = self._env.action_space.shape
        self._spec_publisher.publish(
            EnvSpec(
                observation_low=pack_floats(self._env.observation_space.low),
                observation_high=pack_floats(self._env.observation_space.high),
                action_size=self._action_size,
                metadata=json.dumps(self._env.metadata),
            )
        )
        while not shutdown.requested.is_set():
            request = self._action_inbox.take(POLL_SECONDS)
            if request and self._update_lease(request):
                self._handle_request(request)
            between()

    def reset_episode(self) -> TriggerResult:
        """From any thread: log an operator's reset, and make the episode's next step a fault."""
        self._pending_events.append(("reset", OPERATOR_RESET))
        self._abort_reason = OPERATOR_RESET
        return True, "the episode in progress ends at its next step."

    def waiting(self, reason: str, needs_operator: bool = False) -> None:
        """Restart the client's timeout. An Env calls this repeatedly in a long reset or step.

        The client reports `reason` unless it is empty. With `needs_operator`, the run counts as
        paused, and calls its notify command.
        """
        self._wait_reason = reason
        status = Step.PAUSED if needs_operator else Step.WAITING
        while request := self._action_inbox.take(0):
            if self._update_lease(request):
                self._step_publisher.publish(_build_response(request, status, reason))

    def _get_health(self) -> diagnostics.Health:
        last = self._last_response or Step()
        values = {"episode": last.episode, "step": last.step, "reward": last.reward}
        if warning := self._wait_reason or (last.status != Step.OK and last.text):
            return diagnostics.WARN, warning, values
        return diagnostics.OK, "no client" if self._lease_holder is None else "serving", values

    def _update_lease(self, request: Action) -> bool:
        """Grant, renew or release the lease. Returns True for the holder's reset or step."""
        if request.client != self._lease_holder:
            if request.kind == Action.RELEASE:
                return False
            lease_age = time.monotonic() - self._lease_renewed_at
            if self._lease_holder is not None and lease_age < LEASE_SECONDS:
                rejection = _build_response(request, Step.REFUSED, "another client holds it")
                self._step_publisher.publish(rejection)
                return False
            self._lease_holder, self._last_response = request.client, None
        self._lease_renewed_at = time.monotonic()
        if request.kind == Action.RELEASE:
            self._lease_holder = None
        elif request.kind == Action.HOLD:
            self._step_publisher.publish(_build_response(request, Step.OK))
        return request.kind in (Action.RESET, Action.ACT)

    def _handle_request(self, request: Action) -> None:
        last = self._last_response
        if last and get_request_key(request) <= get_request_key(last):
            if get_request_key(request) == get_request_key(last):
                self._step_publisher.publish(last)
            return
        if rejection := self._find_rejection(request, last):
            self._step_publisher.publish(rejection)
            return
        response, self._wait_reason = self._run_request(request), ""
        self._step_publisher.publish(response)
        if request.client == self._lease_holder:
            self._last_response, self._lease_renewed_at = response, time.monotonic()

    def _find_rejection(self, request: Action, last: Step | None) -> Step | None:
        if request.kind == Action.RESET:
            return None
        if last is None or get_request_key(request) != (last.episode, last.step + 1):
            reason = "the Env's server has restarted, or lost a step"
            return _build_response(request, Step.FAULT, reason)
        if last.status != Step.OK or last.terminated or last.truncated:
            return _build_response(request, Step.ERROR, "the episode has ended, so reset first")
        if len(request.action) != self._action_size or not np.isfinite(request.action).all():
            reason = f"an action is {self._action_size} finite numbers"
            return _build_response(request, Step.ERROR, reason)
        return None

    def _run_request(self, request: Action) -> Step:
        response = _build_response(request, Step.OK)
        try:
            if request.kind == Action.RESET:
                self._abort_reason, seed = "", request.seed if request.seed >= 0 else None
                observation, info = self._env.reset(seed=seed)
            elif self._abort_reason:
                raise StepFault(self._abort_reason)
            else:
                result = self._env.step(unpack_floats(request.action))
                observation, response.reward, response.terminated, response.truncated, info = result
            while self._pending_events:
                info["events"] = [*info.get("events", ()), self._pending_events.popleft()]
            response.observation = pack_floats(observation)
            response.text = json.dumps(info) if info else ""
        except StepFault as fault:
            return _build_response(request, Step.FAULT, str(fault))
        except Failure as failure:
            status = Step.INVALID if isinstance(failure, InvalidInputError) else Step.ERROR
            return _build_response(request, status, str(failure))
        except Exception as error:  # The client ends the run, so only this log has the traceback.
            self._node.get_logger().error(traceback.format_exc())
            return _build_response(request, Step.ERROR, repr(error))
        return response


def _build_response(request: Action, status: int, text: str = "") -> Step:
    return Step(
        status=status, client=request.client, episode=request.episode, step=request.step, text=text
    )
