from dataclasses import replace

import numpy as np
import pytest
import torch

from ier_core.config.settings import Settings
from ier_core.replay.transitions import SpaceDimensions, Transitions
from ier_core.training.agent import Agent
from ier_core.training.factories import LEARNERS

for_each_algorithm = pytest.mark.parametrize("algorithm", LEARNERS)
OBSERVATION = np.float32([1, 0])
SETTINGS = Settings(sil=True, hidden_sizes=(16, 16), batch_size=32, buffer_size=100, threads=1)


def make_agent(algorithm, **settings):
    agent = Agent(replace(SETTINGS, algorithm=algorithm, **settings), SpaceDimensions(2, 1))
    agent.learner.prepare()
    return agent


def add_episode(agent, rewards, action=0.0, terminated=True):
    for step, reward in enumerate(rewards):
        is_terminal = terminated and step == len(rewards) - 1
        agent.replay.add(Transitions([1, step], action, reward, [1, step + 1], is_terminal), step)
    agent.sil_buffer.end_episode()


def set_constant_q_value(agent, q_value):
    for critic in agent.learner.critics:
        for network in (critic.detached, critic.target):
            network.vector.zero_()
            network.vector[-1] = q_value


@for_each_algorithm
@pytest.mark.parametrize("best_action", [-0.6, 0.6])
def test_policy_moves_toward_the_action_with_a_positive_advantage(algorithm, best_action):
    agent = make_agent(algorithm, learning_rate=3e-3)
    add_episode(agent, [5], best_action)
    add_episode(agent, [-5], -best_action)
    inputs = torch.tensor([[*OBSERVATION, best_action]], dtype=torch.float32)
    initial_q_value = agent.learner.critics[0].detached(inputs)
    initial_distance = abs(agent.get_policy()(OBSERVATION) - best_action)
    for _ in range(200):
        agent.update_sil()
    assert abs(agent.get_policy()(OBSERVATION) - best_action) < initial_distance / 2
    assert agent.learner.critics[0].detached(inputs) > initial_q_value + 1


@for_each_algorithm
def test_update_without_a_positive_advantage_changes_nothing_despite_momentum(algorithm):
    agent = make_agent(algorithm)
    add_episode(agent, [-5], 0.6)
    for _ in range(4):
        agent.learner.update(agent.sampler.sample(agent.rng))
    state = agent.learner.state_dict()
    for _ in range(5):
        agent.update_sil()
    np.testing.assert_equal(agent.learner.state_dict(), state)
    assert agent.get_metrics()["sil_positive"] == 0


@pytest.mark.parametrize(("terminated", "positive_fraction"), [(False, 1), (True, 0)])
def test_sil_return_bootstraps_on_truncation_but_not_on_termination(terminated, positive_fraction):
    agent = make_agent("td3")
    set_constant_q_value(agent, 99)  # Just under the value of an endless reward of 1.
    add_episode(agent, [1] * 20, terminated=terminated)
    agent.update_sil()
    assert agent.get_metrics()["sil_positive"] == positive_fraction


def test_sac_return_includes_the_entropy_of_later_steps():
    agent = make_agent("sac", batch_size=2000)
    agent.learner.actor.detached.vector.zero_()
    agent.learner.actor.detached.vector[-1] = np.arctanh(8 / 11)  # A log deviation of -1.
    samples = np.random.default_rng(0).normal(0, np.exp(-1), 100_000)
    entropy = -1 + np.log(2 * np.pi * np.e) / 2 + np.log(1 - np.tanh(samples) ** 2).mean()
    set_constant_q_value(agent, 0)
    add_episode(agent, [0, 0, 0])
    batch = agent.sil_buffer.sample(agent.rng)
    advantages, _ = agent.learner.update_sil(batch)
    for step, later_step_count in enumerate([0.99 + 0.99**2, 0.99, 0]):
        step_advantages = advantages[batch.observation[:, 1] == step]
        assert step_advantages == pytest.approx(entropy * later_step_count, abs=0.06)


def test_returns_stay_within_their_episode_when_replay_wraps():
    agent = make_agent("sac", buffer_size=6, gamma=0.5, batch_size=200, backend="eager")
    add_episode(agent, [9, 9, 9])
    add_episode(agent, [1, 2, 4], terminated=False)
    add_episode(agent, [])
    add_episode(agent, [8, 16])
    agent.replay.add(Transitions([1, 0], 0, 7, [1, 1], False), 0)  # An unfinished episode.
    batch = agent.sil_buffer.sample(agent.rng)
    steps = batch.observation[:, 1:], batch.last_observation[:, 1:]
    rows = np.hstack([*steps, batch.discounted_return, batch.bootstrap_discount])
    assert set(map(tuple, rows)) == {
        *[(0, 3, 3, 0.125), (1, 3, 4, 0.25), (2, 3, 4, 0.5)],
        *[(0, 2, 16, 0), (1, 2, 16, 0)],
    }


def test_steps_are_sampled_by_advantage_with_importance_weights():
    agent = make_agent("sac", batch_size=20_000, backend="eager")
    add_episode(agent, [0, 0])
    batch = agent.sil_buffer.sample(agent.rng)
    agent.sil_buffer.update_priorities(np.where(batch.observation[:, 1], 1, 0.1))
    batch = agent.sil_buffer.sample(agent.rng)
    is_prioritized = batch.observation[:, 1] == 1
    assert is_prioritized.mean() == pytest.approx(1 / (1 + 0.1**0.7), abs=0.01)
    assert batch.importance_weight[is_prioritized] == pytest.approx(0.1 ** (0.7 * 0.4))
    assert batch.importance_weight[~is_prioritized] == pytest.approx(1)
