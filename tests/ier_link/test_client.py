import threading
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

pytest.importorskip("rclpy")

from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.errors import Failure, StepFault
from ier_link.client import RosEnv
from support.envs import CountingEnv, DriftEnv

ZERO_ACTION = np.float32([0])


@pytest.mark.filterwarnings("ignore:.*not having a spec")
def test_the_client_passes_gymnasiums_checker(serve, node):
    serve(DriftEnv())
    with RosEnv(node.get_namespace()) as env:
        check_env(env)
        assert env.observation_space == DriftEnv.observation_space


def test_the_client_returns_the_same_values_as_the_env(serve, node):
    serve(gymnasium.make("Pendulum-v1", max_episode_steps=5))
    local = FlatBoxEnv(gymnasium.make("Pendulum-v1", max_episode_steps=5))
    with RosEnv(node=node) as remote:
        np.testing.assert_equal(remote.reset(seed=0), local.reset(seed=0))
        for action in ([1], np.float64([0.25]), np.float32([-0.5]), (0,), [True]):
            np.testing.assert_equal(remote.step(action), local.step(np.float32(action)))


def test_stable_baselines3_trains_through_the_client(serve, node):
    sb3 = pytest.importorskip("stable_baselines3")
    serve(gymnasium.make("Drift-v0", disable_env_checker=True))
    with RosEnv(node.get_namespace()) as env:
        model = sb3.SAC("MlpPolicy", env, learning_starts=50, policy_kwargs={"net_arch": [8]})
        before = model.actor.mu.weight.detach().clone()
        model.learn(100)
    assert model.replay_buffer.size() == 100
    assert len(model.ep_info_buffer) >= 8
    assert not before.equal(model.actor.mu.weight)


def test_a_second_client_is_rejected_until_the_first_closes(serve, node):
    serve(CountingEnv())
    with RosEnv(node=node) as first:
        first.reset()
        with pytest.raises(Failure, match="another client holds it"):
            RosEnv(node=node)
        assert first.step(ZERO_ACTION)[0] == 1
    with RosEnv(node=node) as second:
        assert second.reset()[0] == 1


def test_a_slow_step_runs_once_although_its_action_is_resent(serve, node):
    serve(counting := CountingEnv(seconds=1.2))
    with RosEnv(node=node) as env:
        env.reset()
        env.step(ZERO_ACTION)
        assert env.reset()[0] == counting.count == 1


def test_a_timeout_names_the_topic_and_the_step(serve, node):
    with pytest.raises(Failure, match=f"no Env published {node.get_namespace()}/spec"):
        RosEnv(node=node, connect_timeout=0.1)
    serve(CountingEnv(seconds=1.5))
    with RosEnv(node=node) as env:
        env.reset()
        env.timeout = 0.3
        with pytest.raises(Failure, match=r"/step was silent for 0\.3 s at step 1 of episode 1"):
            env.step(ZERO_ACTION)


def test_waiting_responses_restart_the_timeout(serve, node):
    class CoolingEnv(CountingEnv):
        def reset(self, **arguments):
            for _ in range(50):
                server.waiting("a servo is cooling")
                time.sleep(0.05)
            return super().reset(**arguments)

    server, reasons = serve(CoolingEnv()), []
    with RosEnv(node=node) as env:
        env.timeout, env.on_waiting = 1.5, reasons.append
        assert env.reset()[0] == 0
    assert reasons == ["a servo is cooling"]


def test_a_fault_aborts_the_episode_until_the_next_reset(serve, node):
    serve(CountingEnv(fault_at=1))
    with RosEnv(node=node) as env:
        env.reset()
        with pytest.raises(StepFault, match="a cable came loose"):
            env.step(ZERO_ACTION)
        with pytest.raises(Failure, match="reset first"):
            env.step(ZERO_ACTION)
        env.reset()
        assert env.step(ZERO_ACTION)[0] == 2


@pytest.mark.parametrize("action", [[np.nan], [0, 0], []])
def test_a_malformed_action_never_reaches_the_env(serve, node, action):
    serve(CountingEnv())
    with RosEnv(node=node) as env:
        env.reset()
        with pytest.raises(Failure, match="1 finite numbers"):
            env.step(action)
        assert env.step(ZERO_ACTION)[0] == 1


def test_a_closed_client_leaves_no_thread(serve, node):
    serve(CountingEnv())
    before = threading.active_count()
    RosEnv(node.get_namespace()).close()
    assert threading.active_count() == before
