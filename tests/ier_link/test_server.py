"""The step protocol, message by message."""

import time

import pytest

pytest.importorskip("rclpy")

from ier_interfaces.msg import Action, Step

from ier_link import qos, server
from ier_link.inbox import Inbox
from ier_link.protocol import pack_floats
from support.envs import CountingEnv
from support.polling import wait_until


@pytest.fixture
def env(serve):
    serve(counting := CountingEnv())
    return counting


@pytest.fixture
def send_request(node, env):
    actions = node.create_publisher(Action, "action", qos.RELIABLE)
    steps = Inbox(node, Step, "step", qos.RELIABLE)
    wait_until(
        lambda: actions.get_subscription_count() and steps.subscription.get_publisher_count()
    )

    def publish_and_wait(episode, step, client=1, timeout=10):
        kind = Action.ACT if step else Action.RESET
        actions.publish(
            Action(kind=kind, client=client, episode=episode, step=step, action=pack_floats([0]))
        )
        return steps.take(timeout)

    return publish_and_wait


def test_a_duplicate_gets_the_same_response_and_a_stale_action_none(send_request, env):
    send_request(1, 0)
    assert send_request(1, 1) == send_request(1, 1)
    send_request(1, 2)
    assert send_request(1, 1, timeout=0.2) is None
    send_request(2, 0)
    assert send_request(1, 3, timeout=0.2) is None
    assert env.count == 2


def test_a_step_out_of_sequence_is_a_fault(send_request, env):
    assert send_request(4, 7).status == Step.FAULT
    send_request(5, 0)
    assert send_request(5, 2).status == Step.FAULT
    assert env.count == 0


def test_a_silent_clients_lease_expires(send_request, monkeypatch):
    send_request(1, 0)
    assert send_request(1, 0, client=2).status == Step.REFUSED
    monkeypatch.setattr(server, "LEASE_SECONDS", 0.1)
    time.sleep(0.2)
    assert send_request(1, 0, client=2).status == Step.OK
    monkeypatch.setattr(server, "LEASE_SECONDS", 60)
    assert send_request(1, 1).status == Step.REFUSED
