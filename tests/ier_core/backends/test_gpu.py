"""device:=cuda on both backends, compared with the CPU, which other tests check independently."""

import numpy as np
import pytest
import torch

from ier_core.config.run_config import RunConfig
from ier_core.replay.transitions import SpaceDimensions, Transitions
from ier_core.training.agent import Agent
from support.runs import read_csv_rows, read_run_results, train

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
    pytest.mark.parametrize("backend", ["compiled", "eager"]),
    pytest.mark.parametrize("algorithm", ["sac", "td3"]),
]
for_each_preset = pytest.mark.parametrize("preset", ["paper", "fast"])


def create_agent(device, mean_reward=0, **overrides):
    """Return an agent that has stored one episode of 300 random steps."""
    overrides |= {"device": device, "sil": True, "warmup_steps": 0, "buffer_size": 300}
    agent = Agent(RunConfig.resolve(overrides).settings, SpaceDimensions(17, 6))
    agent.learner.prepare()
    agent.start_episode()
    rng = np.random.default_rng(7)
    for step in range(300):
        observation, next_observation = rng.normal(size=(2, 17))
        action, reward = rng.uniform(-1, 1, 6), rng.normal(mean_reward)
        agent.observe(Transitions(observation, action, reward, next_observation, step == 299))
    agent.end_episode(0)
    return agent


def run_updates(agent):
    """Make a few updates of each type, and return every value that they change or produce."""
    initial_weights = agent.learner.get_weights()
    for _ in range(2):
        agent.update()
        agent.update()
        advantages = agent.update_sil()
    action = agent.learner.sample_action(np.ones(17, np.float32))
    results = {"advantages": advantages, "action": action}
    for part, arrays in agent.learner.state_dict()["parts"].items():
        for name, array in arrays.items():
            is_weights = name in ("value", "target")
            results[part, name] = array - initial_weights[part] if is_weights else array
    return results | agent.get_metrics()


@for_each_preset
def test_updates_and_actions_match_the_cpu(algorithm, backend, preset):
    # At a higher temperature, SAC's first entropy cost makes every self-imitation advantage zero.
    overrides = {"algorithm": algorithm, "preset": preset, "initial_temperature": 0.002}
    cpu_results = run_updates(create_agent("cpu", backend="eager", **overrides))
    gpu_results = run_updates(create_agent("cuda", backend=backend, **overrides))
    assert cpu_results["advantages"].any()
    for name, expected in cpu_results.items():
        assert np.linalg.norm(gpu_results[name] - expected) <= 0.01 * np.linalg.norm(expected), name


def test_sil_update_without_a_positive_advantage_changes_nothing(algorithm, backend):
    agent = create_agent("cuda", mean_reward=-50, algorithm=algorithm, backend=backend)
    agent.update()
    agent.update()
    expected = agent.learner.state_dict()
    agent.update_sil()
    np.testing.assert_equal(agent.learner.state_dict(), expected)


@for_each_preset
def test_resumed_run_equals_an_uninterrupted_one(tmp_path, algorithm, backend, preset):
    settings = {"device": "cuda", "algorithm": algorithm, "backend": backend, "preset": preset}
    settings |= {"hidden_sizes": "[256,256]", "batch_size": 256, "sil": True, "sil_updates": 3}
    for steps in (50, 101, 200):
        train(tmp_path / "resumed", steps=steps, resume=steps > 50, **settings)
    expected = read_run_results(train(tmp_path / "uninterrupted", **settings))
    assert read_run_results(tmp_path / "resumed") == expected


def test_run_resumes_on_another_device(tmp_path, algorithm, backend):
    def read_returns(run_directory):
        return [float(episode["return"]) for episode in read_csv_rows(run_directory)]

    for steps, device in ((60, "cuda"), (120, "cpu"), (200, "auto")):
        settings = {"steps": steps, "device": device, "backend": backend, "resume": steps > 60}
        train(tmp_path / "moved", algorithm=algorithm, **settings)
    expected = read_returns(train(tmp_path / "cpu", algorithm=algorithm))
    assert read_returns(tmp_path / "moved") == pytest.approx(expected, abs=0.01)
