"""A policy from gripper-twin on the full twin graph, and how soon the agent answers there."""

import os

import numpy as np
import pytest
from ier_interfaces.msg import Action, Step

from ier_link import qos
from ier_link.client import RosEnv
from ier_link.inbox import Inbox
from ier_twin.env import GripperTwin
from support.runs import run_ier
from support.task_helpers import load_final_policy
from support.twin_graph import start_twin_graph

EPISODES, STEPS = 20, 400


@pytest.fixture
def trained():
    return os.environ.get("RUN") or pytest.skip("set RUN to a run directory of env:=gripper-twin")


def iterate_returns(env, policy, episodes):
    for seed in range(episodes):
        state, total, ended = env.reset(seed=seed)[0], 0.0, False
        while not ended:
            state, reward, *ends, _ = env.step(policy(state))
            total, ended = total + reward, any(ends)
        yield total


@pytest.mark.timeout(900)
def test_transfer(ros, trained):
    policy = load_final_policy(trained)
    direct = np.mean(list(iterate_returns(GripperTwin(), policy, 100)))
    with (
        start_twin_graph("agent:=false", stdout=None) as graph,
        RosEnv(graph.node.get_namespace()) as env,
    ):
        full = list(iterate_returns(env, policy, EPISODES))
    print(f"\ngripper-twin {direct:.1f}, rig:=twin {np.mean(full):.1f}: {np.round(full)}")
    assert np.mean(full) > 0.8 * direct


@pytest.mark.timeout(900)
def test_from_step_message_to_action_message(node, trained, tmp_path):
    """By the times at which DDS took each message, read after the fact so as not to disturb."""
    deep = qos.QoSProfile(depth=100_000)
    inboxes = {
        message_type: Inbox(node, message_type, name, deep)
        for message_type, name in [(Step, "step"), (Action, "action")]
    }
    argv = f"init_from:={trained}", "warmup_steps:=0", f"steps:={STEPS}", f"run_dir:={tmp_path}"
    namespace = f"namespace:={node.get_namespace()}"
    code, output = run_ier("gripper", "rig:=twin", namespace, *argv)
    assert code == 0, output
    sent = {Step: {}, Action: {}}
    for message_type, inbox in inboxes.items():
        while taken := inbox.subscription.handle.take_message(message_type, False):
            message, info = taken
            if message_type is Action or message.status == Step.OK:
                sent[message_type].setdefault(
                    (message.episode, message.step), info["source_timestamp"]
                )
    milliseconds = [
        (time - sent[Step][episode, step - 1]) / 1e6
        for (episode, step), time in sent[Action].items()
        if step
    ]
    median, p99 = np.percentile(milliseconds, [50, 99])
    print(f"\n{len(milliseconds)} steps: median {median:.2f} ms, p99 {p99:.2f} ms")
    assert p99 < 2
