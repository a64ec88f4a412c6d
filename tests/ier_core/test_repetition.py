import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ier_core.config.settings import Settings
from ier_core.repetition import adaptive
from ier_core.replay.transitions import Transitions
from ier_core.training.factories import create_strategy


def make_strategy(rn, **settings):
    return create_strategy(Settings(rn=rn, **settings), np.random.default_rng(0))


def make_adaptive_with_step_budget():
    """It has seen enough returns of -40 to be far below MAX_REPEATED_FRACTION."""
    strategy = make_strategy(3, repetition="adaptive")
    for _ in range(100):
        run_episode(strategy, -40, [0] * 4)
    return strategy


def run_episode(strategy, rewards, policy_actions=(0.0,), is_warmup=False, harmful=False):
    """Return the executed actions of one episode.

    `rewards` is a list, or a return that is divided among the steps. None aborts the episode.
    """
    strategy.start_episode(is_warmup)
    actions, length = [], len(policy_actions)
    step_rewards = rewards if isinstance(rewards, list) else [(rewards or 0) / length] * length
    for policy_action, reward in zip(policy_actions, step_rewards, strict=True):
        stored_action = strategy.get_stored_action()
        actions.append(policy_action if stored_action is None else stored_action.item())
        strategy.observe(Transitions(None, np.float32(actions[-1:]), reward, None, False))
    if rewards is not None:
        strategy.end_episode(sum(step_rewards), harmful)
    return actions


def run_one_step_episodes(strategy, returns):
    """Return each episode's executed action. The policy's action is the episode's index."""
    return [run_episode(strategy, value, [index])[0] for index, value in enumerate(returns)]


@pytest.fixture
def without_noise(monkeypatch):
    monkeypatch.setattr(adaptive, "NOISE_STD", 0.0)


def test_record_is_repeated_immediately_rn_times():
    assert run_one_step_episodes(make_strategy(2), [5, 1, 1, 1]) == [0, 0, 0, 3]


def test_only_a_return_above_the_record_is_repeated():
    assert run_one_step_episodes(make_strategy(1), [0, -1, 2, 2, 2, 2]) == [0, 1, 2, 2, 4, 5]


def test_policy_finishes_a_long_repeat_and_a_better_repeat_starts_a_new_cycle():
    strategy = make_strategy(1)
    run_episode(strategy, 1, [1, 2])
    assert run_episode(strategy, 2, [7, 8, 9]) == [1, 2, 9]
    assert run_episode(strategy, 0, [4, 4, 4, 4]) == [1, 2, 9, 4]
    assert run_episode(strategy, 0, [4]) == [4]


def test_warmup_episode_does_not_repeat_but_consumes_a_repeat():
    strategy = make_strategy(2)
    run_episode(strategy, 1, [1], is_warmup=True)
    assert run_episode(strategy, 0, [2], is_warmup=True) == [2]
    assert [run_episode(strategy, 0, [3]), run_episode(strategy, 0, [4])] == [[1], [4]]


def test_aborted_episode_changes_nothing():
    strategy = make_strategy(1)
    run_episode(strategy, 1, [1, 2])
    run_episode(strategy, None, [5])
    assert run_episode(strategy, 0, [3, 4]) == [1, 2]


def test_harmful_actions_are_not_repeated():
    strategy = make_strategy(3)
    run_episode(strategy, 1, [1])
    run_episode(strategy, 0, [2], harmful=True)
    assert run_episode(strategy, 2, [3], harmful=True) == [3]
    assert run_episode(strategy, 0, [4]) == [4]


@given(st.integers(0, 4), st.lists(st.integers(-3, 9), max_size=25))
def test_ier_matches_algorithm_1_when_restored_after_every_episode(rn, returns):
    strategy = make_strategy(rn)
    best_return, repeats_left, best_action = 0, 0, None
    for index, episode_return in enumerate(returns):
        expected_action = best_action if repeats_left else index
        assert run_episode(strategy, episode_return, [index]) == [expected_action]
        if episode_return > best_return:
            best_return, repeats_left, best_action = episode_return, rn, expected_action
        elif repeats_left:
            repeats_left -= 1
        state, strategy = strategy.state_dict(), make_strategy(rn)
        strategy.load_state_dict(state)
        assert (strategy.best.score, strategy.repeats_left) == (best_return, repeats_left)


def test_step_selection_repeats_the_prefix_up_to_the_best_reward():
    strategy = make_strategy(1, selection="step")
    run_episode(strategy, [9, 0, 2, 1, -20], [1, 2, 3, 4, 5])
    assert run_episode(strategy, [0, 0, 2, 0, 0], [7] * 5) == [1, 2, 3, 7, 7]
    assert run_episode(strategy, [9, 9, 2, 2, 2], [6] * 5) == [6] * 5
    assert strategy.repeats_left == 0


def test_mixed_selection_repeats_after_either_record_and_prefers_the_complete_episode():
    strategy = make_strategy(1, selection="mixed")
    run_episode(strategy, [0, 0, 2, 1], [1] * 4)
    assert run_episode(strategy, 0, [2] * 4) == [1] * 4
    run_episode(strategy, [0, 0, 3, -9], [3] * 4)
    assert run_episode(strategy, 0, [4] * 4) == [3, 3, 3, 4]


def test_spaced_blocks_are_periodic_and_sample_the_best_policy_episodes():
    strategy = make_strategy(2, repetition="spaced", spaced_every=5, spaced_memory=2)
    returns, repeated_actions = [3, -1, 4, 1, 2], set()
    assert [run_episode(strategy, value, [value])[0] for value in returns] == returns
    for _ in range(10):
        repeated_actions |= {run_episode(strategy, 99)[0] for _ in range(2)}
        assert [run_episode(strategy, 1) for _ in range(3)] == [[0]] * 3
    assert repeated_actions == {3, 4}


def test_spaced_mixed_alternates_between_its_two_memories():
    strategy = make_strategy(2, repetition="spaced", selection="mixed", spaced_every=4)
    run_episode(strategy, [0, 0, 2, -1], [1] * 4)
    assert run_episode(strategy, 0, [2] * 2) == [1, 1]
    assert run_episode(strategy, 0, [2] * 4) == [1, 1, 1, 2]


@pytest.mark.parametrize("repetition", ["adaptive", "spaced"])
def test_trajectory_is_dropped_after_a_harmful_repeat(repetition, without_noise):
    strategy = make_strategy(3, repetition=repetition, spaced_every=10, selection="mixed")
    for _ in range(9):
        run_episode(strategy, 0, [0] * 3)
    run_episode(strategy, 9, [1] * 3)
    assert run_episode(strategy, 8, [0] * 3, harmful=True) == [1] * 3
    assert not any(any(run_episode(strategy, 0, [0] * 3)) for _ in range(20))


def test_adaptive_adds_bounded_correlated_noise_and_keeps_the_stored_actions():
    strategy, best_actions = make_strategy(3, repetition="adaptive"), [0.0] * 1000 + [1.0] * 20
    for episode_return in [0] * 7 + [2]:
        run_episode(strategy, episode_return, best_actions)
    first, second = (np.array(run_episode(strategy, 1.9, best_actions)) for _ in range(2))
    for actions in (first[:1000], second[:1000]):
        assert (actions.mean(), actions.std()) == pytest.approx((0, 0.2), abs=0.04)
        assert np.corrcoef(actions[1:], actions[:-1])[0, 1] == pytest.approx(0.7, abs=0.08)
    assert first.max() == 1 and (first != second).any()
    assert list(strategy.best.actions[:, 0]) == best_actions


def test_adaptive_abandons_a_repeat_whose_reward_deficit_is_too_large(without_noise):
    strategy = make_adaptive_with_step_budget()
    run_episode(strategy, [-5] * 4, [1] * 4)
    assert run_episode(strategy, [-6, -5, -5, -5], [2] * 4) == [1] * 4
    assert run_episode(strategy, [-6, -8, 0, -9], [2] * 4) == [1, 1, 2, 2]
    assert strategy.repeated_step_count == 2


def test_adaptive_backs_off_exponentially_while_repeats_underperform_the_policy(without_noise):
    strategy, repeated_returns = make_adaptive_with_step_budget(), []
    for best_return in range(12):
        run_episode(strategy, best_return, [1])
        if run_episode(strategy, -40, [2]) == [1]:
            repeated_returns.append(best_return)
            assert run_episode(strategy, -40, [2]) == [2]
    assert repeated_returns == [0, 2, 6]


@given(st.lists(st.integers(-20, 20), max_size=60), st.sampled_from([2**-8, 64]))
def test_adaptive_limits_repeated_steps_for_any_reward_offset_and_scale(rewards, scale):
    histories = []
    for scaled_rewards in (rewards, [scale * (reward - 100) for reward in rewards]):
        strategy, repeated_step_counts = make_strategy(5, repetition="adaptive"), []
        for number, reward in enumerate(scaled_rewards, 1):
            run_episode(strategy, [reward] * 4, [number] * 4)
            repeated_step_counts.append(strategy.repeated_step_count)
            assert sum(repeated_step_counts) <= number
        histories.append(repeated_step_counts)
    assert histories[0] == histories[1]
