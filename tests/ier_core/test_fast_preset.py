"""The components of preset:=fast, each compared with a direct implementation."""

from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ier_core.algorithms.networks import Mlp
from ier_core.algorithms.normalizer import RunningNormalizer
from ier_core.algorithms.policy import MlpPolicy
from ier_core.config.run_config import RunConfig
from ier_core.config.settings import Settings
from ier_core.envs.metadata import EnvMetadata
from ier_core.errors import InvalidInputError
from ier_core.inference.policy_loader import load_policy
from ier_core.replay.replay_buffer import ReplayBuffer
from ier_core.replay.sampler import ReplaySampler
from ier_core.replay.transitions import Batch, SpaceDimensions, Transitions
from ier_core.training.agent import Agent
from ier_sim import env_factory
from ier_sim.settings import EnvSettings
from support.reference_learners import build_network
from support.runs import read_csv_rows, read_replay_rows, read_run_results, train

SCALAR_DIMENSIONS = SpaceDimensions(1, 1)
# The length of each episode, and whether it terminates.
episode_lists = st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=6)


def resolve_fast_settings(env_metadata=None, **overrides):
    return RunConfig.resolve({"preset": "fast"} | overrides, env_metadata).settings


def make_normalizer(observations, **settings):
    normalizer = RunningNormalizer(Settings(**settings), SpaceDimensions(observations.shape[1], 1))
    for observation in observations:
        normalizer.observe(Transitions(observation, 0, 0.0, observation, False))
    return normalizer


@given(episode_lists, st.integers(1, 3), st.integers(1, 3), st.integers(4, 40))
def test_n_step_transition_spans_complete_actions_of_one_episode(
    episodes, action_repeat, return_steps, capacity
):
    replay, steps = ReplayBuffer(capacity, SCALAR_DIMENSIONS), []
    for episode, (length, terminates) in enumerate(episodes):
        for episode_step in range(length):
            index, terminated = len(steps), terminates and episode_step == length - 1
            replay.add(Transitions(index, 0, index**2, index + 1, terminated), episode_step)
            steps.append((episode, episode_step, terminated))
    settings = Settings(
        action_repeat=action_repeat, return_steps=return_steps, gamma=0.5, recency=1
    )
    batch = ReplaySampler(replay, settings).sample(np.random.default_rng(0))
    oldest = len(steps) - len(replay)
    for first, _, reward, next_observation, discount in np.hstack(batch):
        span = range(len(steps))[int(first) :][: action_repeat * return_steps]
        span = [index for index in span if steps[index][0] == steps[span[0]][0]]
        assert first == oldest or (first > oldest and steps[span[0]][1] % action_repeat == 0)
        assert reward == pytest.approx(sum(0.5**k * index**2 for k, index in enumerate(span)))
        assert next_observation == span[-1] + 1
        assert 0.5 * discount == (0 if steps[span[-1]][2] else 0.5 ** len(span))


def test_normalizer_statistics_match_the_sampling_distribution():
    settings = Settings(centre_values=True, recency=1, batch_size=60_000)
    replay = ReplayBuffer(300, SCALAR_DIMENSIONS)
    normalizer = RunningNormalizer(settings, SCALAR_DIMENSIONS)
    for index in range(300):
        transition = Transitions(np.float32([index]), 0, 7.0, index, False)
        replay.add(transition, index)
        normalizer.observe(transition)
    batch = ReplaySampler(replay, settings).sample(np.random.default_rng(0))
    assert batch.observation.mean() == pytest.approx(200, abs=2)
    batch = normalizer.normalize_batch(batch)
    assert (batch.observation.mean(), batch.observation.std()) == pytest.approx((0, 1), abs=0.02)
    assert batch.reward == pytest.approx(0, abs=1e-4)  # Centering removes a constant reward.


def test_centering_preserves_the_value_lost_by_terminating():
    normalizer = RunningNormalizer(Settings(centre_values=True, gamma=0.9), SCALAR_DIMENSIONS)
    for _ in range(20):
        normalizer.observe(Transitions(np.zeros(1), 0, 2.0, 0, False))
    ones = np.ones((2, 1), np.float32)
    batch = Batch(ones, ones, 2 * ones, ones, discount=np.float32([[1], [0]]))
    continuing_reward, terminal_reward = normalizer.normalize_batch(batch).reward
    value_loss = continuing_reward / (1 - 0.9) - terminal_reward
    assert value_loss == pytest.approx((2 / (1 - 0.9) - 2) / 2, rel=1e-4)


@pytest.mark.parametrize("algorithm", ["sac", "td3"])
def test_policy_is_independent_of_units_and_takes_raw_observations(algorithm):
    settings = resolve_fast_settings(
        algorithm=algorithm, hidden_sizes=(8, 8), batch_size=8, warmup_steps=20, buffer_size=50,
        threads=1,
    )  # fmt: skip

    def train_and_act(scale, offset, reward_scale):
        agent, rng = Agent(settings, SpaceDimensions(2, 1)), np.random.default_rng(1)
        agent.learner.prepare()
        agent.start_episode()
        for _ in range(40):
            observation, next_observation = rng.normal(offset, scale, (2, 2)).astype(np.float32)
            action = agent.select_action(observation)
            reward = reward_scale * action.item()
            agent.observe(Transitions(observation, action, reward, next_observation, False))
            agent.update()
        return agent.get_policy()(np.float32([offset + scale, offset - scale]))

    expected = pytest.approx(train_and_act(1, 0, 1), abs=1e-3)
    assert train_and_act(300, -2000, 1e-3) == expected
    assert train_and_act(1e-7, 0, 1) == expected


def test_constant_and_almost_constant_observations_stay_bounded():
    noise = np.random.default_rng(0).normal(size=(100, 1))
    # Zero, a constant, rounding noise on a constant, numerical noise on zero, an offset signal.
    observations = np.float32([0, 7, 293.15, 0, 1e3] + noise * [0, 0, 3e-5, 1e-17, 0.05])
    normalizer = make_normalizer(observations)
    deviations = normalizer.normalize_observations(observations).std(0)
    assert deviations == pytest.approx([0, 0, 0, 1, 1], abs=0.01)
    outlier = np.full(5, 1e3, np.float32)
    assert np.abs(normalizer.normalize_observations(outlier)[:4]).tolist() == [0, 0, 10, 10]

    weights = np.float32([0.1] * 5 + [0])
    policy = MlpPolicy([5, 1], weights, 1, normalizer.get_policy_scaling())
    for observation in (*observations[:5], outlier):
        expected = MlpPolicy([5, 1], weights, 1)(normalizer.normalize_observations(observation))
        assert policy(observation) == pytest.approx(expected, abs=1e-6)


def test_format_1_runs_keep_their_scaling():
    run = str(Path(__file__).parents[1] / "data/format_1/pendulum_run")
    for overrides in ({"run_dir": run, "resume": True}, {"init_from": run}):
        scaling = RunConfig.resolve(overrides).settings.observation_scaling
        normalizer = make_normalizer(np.float32([[-1e-4], [1e-4]]), observation_scaling=scaling)
        assert normalizer.normalize_observations(np.float32([1])) == pytest.approx(100, rel=1e-3)


def test_layer_norm_matches_pytorch():
    vector = np.random.default_rng(0).normal(size=3 * 5 + 6 * 4 + 5).astype(np.float32)
    reference, inputs = build_network([2, 5, 4, 1], vector), torch.tensor([[1, -2], [0.5, 3]])
    reference.insert(3, torch.nn.LayerNorm(4, elementwise_affine=False))
    reference.insert(1, torch.nn.LayerNorm(5, elementwise_affine=False))
    outputs = Mlp([2, 5, 4, 1], torch.from_numpy(vector), True)(inputs)
    assert outputs.numpy() == pytest.approx(reference(inputs.double()).detach().numpy(), rel=1e-4)


def test_training_and_evaluation_hold_each_action(tmp_path):
    train(tmp_path, preset="fast", action_repeat=3)
    rows = read_replay_rows(tmp_path, 9)
    is_new_action = (rows[1:, 2:4] != rows[:-1, 2:4]).any(1)
    assert not is_new_action[rows[1:, -1] % 3 > 0].any()
    assert is_new_action[rows[1:, -1] % 3 == 0].mean() > 0.9
    select_action = load_policy(tmp_path).create_actor()
    actions = [select_action(observation).tobytes() for observation in rows[:7, :2]]
    assert [len(list(group)) for _, group in groupby(actions)] == [3, 3, 1]


def test_preset_adapts_to_env_metadata():
    def resolve_for_env(name):
        return resolve_fast_settings(env_factory.make_env(EnvSettings(name)).env_metadata)

    suite, gym, robot = map(resolve_for_env, ["pendulum-swingup", "Pendulum-v1", "gripper-twin"])
    assert (suite.action_repeat, gym.action_repeat, robot.action_repeat) == (2, 1, 1)
    assert [resolve_for_env(name).action_repeat for name in ("Reacher-v4", "Hopper-v4")] == [2, 4]
    assert suite.updates_per_step == gym.updates_per_step == 1 < robot.updates_per_step
    assert resolve_fast_settings(EnvMetadata(step_period=0.001)).updates_per_step == 1
    assert (suite.gamma, gym.gamma, robot.gamma) == (0.99, 0.99, 0.95)
    assert (gym.method, resolve_fast_settings(rn=2).method) == ("SAC", "IER-SAC")


def test_init_from_loads_normalizer_statistics_and_rejects_another_layout(tmp_path):
    first = train(tmp_path / "first", preset="fast")
    second = train(tmp_path / "second", preset="fast", init_from=str(first), steps=5)
    assert np.frombuffer(read_run_results(second)[2]["normaliser"])[0] == 205
    with pytest.raises(InvalidInputError, match="normalise was true"):
        train(tmp_path / "third", init_from=str(first))


def test_overruns_are_reported_at_powers_of_two(tmp_path):
    train(tmp_path, env_options=("step_period=1e-9",), steps=20, warmup_steps=0, eval_every=0)
    events = read_csv_rows(tmp_path, "events.csv")
    counts = [event["detail"].partition(":")[0] for event in events if event["kind"] == "overrun"]
    assert counts == [f"number {2**exponent}" for exponent in range(5)]
