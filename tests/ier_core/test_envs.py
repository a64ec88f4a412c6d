import json

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import OrderEnforcing, TimeLimit

from ier_core.config.run_config import RunConfig
from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.envs.metadata import EnvMetadata
from ier_core.errors import InvalidInputError

UNIT_BOX = spaces.Box(-1, 1, (1,))


class RecordingEnv(gymnasium.Env):
    """Returns a constant observation, and records the last action."""

    def __init__(self, action_space=UNIT_BOX, observation_space=UNIT_BOX, observation=(0,)):
        self.action_space, self.observation_space = action_space, observation_space
        self.observation = observation

    def reset(self, *, seed=None, options=None):
        return self.observation, {}

    def step(self, action):
        self.action = action
        return self.observation, np.float32([2]), np.False_, 0, {"undocumented_key": object()}


def test_each_action_is_scaled_and_clipped_to_its_own_bounds():
    env = FlatBoxEnv(
        RecordingEnv(spaces.Box(np.float32([[0, -4], [1, -9]]), np.float32([[2, 4], [1, -7]])))
    )
    env.reset()
    env.step(np.float32([-1, 0.5, 0.3, 1.5]))
    assert env.env.action.tolist() == [[0, 2], [1, -7]]


def test_a_dict_observation_is_flat_and_every_value_has_a_builtin_type():
    space = spaces.Dict(a=spaces.Box(0, 9, (2, 1), np.float64), b=spaces.Discrete(2))
    env = FlatBoxEnv(
        RecordingEnv(observation_space=space, observation={"b": 1, "a": np.array([[3], [4]])})
    )
    env.reset()
    observation, *other_values = env.step(np.float32([0]))
    assert (observation.tolist(), observation.dtype) == ([3, 4, 0, 1], np.float32)
    assert [(value, type(value)) for value in other_values] == [
        (2.0, float),
        (False, bool),
        (False, bool),
        ({}, dict),
    ]


@pytest.mark.parametrize(("requested", "limit"), [(None, 1000), (7, 7)])
def test_an_env_without_a_time_limit_gets_one(requested, limit):
    env = FlatBoxEnv(RecordingEnv(), requested)
    env.reset()
    assert [env.step(np.float32([0]))[3] for _ in range(limit)].index(True) == limit - 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"action_space": spaces.Discrete(2)}, "discrete"),
        ({"action_space": spaces.Box(0, 5, (1,), int)}, "continuous"),
        ({"action_space": spaces.Box(0, np.inf, (1,))}, "unbounded"),
        ({"observation_space": spaces.Sequence(UNIT_BOX)}, "vary in size"),
        ({"action_space": spaces.Box(-3e38, 3e38, (1,))}, "magnitude 1e.10 or more"),
        ({"action_space": spaces.Dict(a=UNIT_BOX, b=spaces.MultiBinary(2))}, r"\['b'\].* discrete"),
        ({"action_space": spaces.Text(3)}, "not a Box"),
        ({"action_space": spaces.Box(-1, 1, (0,))}, "at least one element"),
        ({"action_space": None}, "action_space must be a gymnasium.spaces.Space"),
        ({"observation_space": spaces.Dict()}, "non-empty"),
        ({"observation_space": spaces.Space()}, "can flatten"),
    ],
)
def test_unsupported_spaces_are_rejected(arguments, cause):
    with pytest.raises(InvalidInputError, match=cause):
        FlatBoxEnv(RecordingEnv(**arguments))


def make_env(**attributes):
    env = RecordingEnv()
    vars(env).update(attributes)
    return env


def resolve_settings(metadata):
    """Return the settings that an agent derives from a server's `metadata`."""
    return RunConfig.resolve({}, EnvMetadata.parse(metadata)).settings


def get_error_line(function):
    with pytest.raises(InvalidInputError) as raised:
        function()
    (line,) = str(raised.value).splitlines()
    return line


def test_composite_actions_keep_their_structure_dtype_and_bounds():
    float64_box = spaces.Box(1e9, 1e9 + 1, (1,), np.float64)
    space = spaces.Dict(arm=spaces.Tuple([UNIT_BOX, float64_box]), grip=spaces.Box(0, 4, (2, 1)))
    env = FlatBoxEnv(RecordingEnv(space))
    env.step(np.float32([0.5, -0.5, -1, 1]))
    action = env.env.action
    assert action in space
    assert [part.item() for part in action["arm"]] == [0.5, 1e9 + 0.25]
    assert action["grip"].tolist() == [[0], [4]]


def test_observations_flatten_as_gymnasium_does():
    discrete_spaces = spaces.MultiDiscrete([[2, 3]], start=[[1, -1]]), spaces.Discrete(3, start=-1)
    space = spaces.Dict(
        b=spaces.Tuple([*discrete_spaces, spaces.MultiBinary([2, 2])]),
        a=spaces.Box(0, 255, (2, 3), np.uint8),
        c=spaces.Text(2),
        seed=0,
    )
    for observation in [space.sample() for _ in range(20)]:
        actual, _ = FlatBoxEnv(RecordingEnv(UNIT_BOX, space, observation)).reset()
        assert actual.tolist() == spaces.flatten(space, observation).tolist()


@pytest.mark.parametrize(("dtype", "values"), [(np.uint8, [1.0, 200.0]), (np.float16, [2049, 1e6])])
def test_observations_of_another_dtype_keep_their_values(dtype, values):
    env = FlatBoxEnv(RecordingEnv(UNIT_BOX, spaces.Box(0, 9, (2,), dtype), [values]))
    assert env.reset()[0].tolist() == values


@pytest.mark.parametrize(
    ("space", "observation", "cause"),
    [
        (spaces.Box(0, 1, (3,)), np.ones(1), "must have shape (3,); got shape (1,)"),
        (spaces.Box(0, 1, (2, 3)), np.ones((3, 2)), "must have shape (2, 3); got shape (3, 2)"),
        (
            spaces.Dict(a=UNIT_BOX, b=UNIT_BOX),
            {"a": [0, 0], "b": []},
            "observation['a'] must have shape",
        ),
        (spaces.Dict(a=UNIT_BOX), {"b": [0]}, "keys ['a']; got ['b']"),
        (spaces.Tuple([UNIT_BOX, UNIT_BOX]), ([0],), "a tuple of 2"),
        (spaces.Discrete(3), -1, "element of Discrete(3); got -1"),
        (spaces.MultiDiscrete([2, 2]), [2, 0], "element of MultiDiscrete"),
        (spaces.Box(0, 255, (2,), np.uint8), [1, 300], "dtype, uint8; got 300"),
        (spaces.MultiBinary(1), [0.7], "dtype, int8; got 0.7"),
        (UNIT_BOX, None, "real numbers"),
        (UNIT_BOX, [1j], "real numbers"),
        (UNIT_BOX, [[1], [1, 2]], "real numbers"),
        (UNIT_BOX, [1e300], "range of float32"),
    ],
)
def test_observation_mismatch_is_one_line(space, observation, cause):
    assert cause in get_error_line(FlatBoxEnv(RecordingEnv(UNIT_BOX, space, observation)).reset)


@pytest.mark.parametrize(
    ("result", "cause"),
    [
        (([0], 1, False, {}), "old Gym API"),
        (None, "must return (observation, reward, terminated, truncated, info)"),
        (([0], np.ones(2), False, False, {}), "reward must be a scalar; got shape (2,)"),
        (([0], None, False, False, {}), "reward must be real"),
        (([0], 1, np.zeros(2, bool), False, {}), "terminated must be a scalar"),
        (([0], 1, False, False, None), "info must be a dict"),
        (([0], 1, False, False, {"details": [1]}), "info['details'] must be a dict"),
        (([0], 1, False, False, {"events": ["ab"]}), "(kind, detail) pairs"),
        (([0], 1, False, False, {"harmful": "no"}), "must be a bool"),
    ],
)
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: TimeLimit(env, 5)])
def test_invalid_step_result_is_one_line(result, cause, wrap):
    env = FlatBoxEnv(wrap(make_env(step=lambda action: result)))
    env.reset()
    assert cause in get_error_line(lambda: env.step(np.float32([0])))


def test_old_gym_reset_api_is_named_in_the_error():
    assert "RecordingEnv.reset()" in get_error_line(lambda: FlatBoxEnv(make_env(reset=lambda: [0])))
    without_options = OrderEnforcing(make_env(reset=lambda seed=None: ([0], {})))
    assert "options=None" in get_error_line(lambda: FlatBoxEnv(without_options))
    assert "got ndarray" in get_error_line(
        FlatBoxEnv(make_env(reset=lambda seed: np.zeros(2))).reset
    )


def test_an_error_inside_the_env_keeps_its_traceback():
    def step(action):
        _, _ = action

    env = FlatBoxEnv(TimeLimit(make_env(step=step), 5))
    with pytest.raises(ValueError, match="unpack"):
        env.step(np.float32([0]))


def test_numpy_values_in_metadata_and_info_become_builtins():
    metadata = {
        "max_episode_steps": np.int64(4),
        "step_period": np.float32(0.5),
        "defaults": {"hidden_sizes": np.array([8, 8]), "sil": np.True_},
        "meaning": {np.int64(1): (np.float64(2), np.str_("a"))},
    }
    info = {"details": {"x": np.float32(2)}, "events": [("a", np.int8(1))], "harmful": np.True_}
    env = FlatBoxEnv(make_env(metadata=metadata, dt=np.float32(0.25), reset=lambda seed: (0, info)))
    assert repr(env.metadata) == repr(json.loads(json.dumps(env.metadata)))
    assert (env.metadata["max_episode_steps"], env.metadata["timestep"]) == (4, 0.25)
    assert resolve_settings(env.metadata).hidden_sizes == (8, 8)
    expected = {"details": {"x": 2.0}, "events": [["a", "1"]], "harmful": True}
    assert repr(env.reset()[1]) == repr(expected)


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        *[
            ({"defaults": {name: "true"}}, f"cannot set '{name}'")
            for name in ("notify", "run_dir", "resume", "init_from", "device")
        ],
        ({"defaults": {"gama": 1}}, "Nearest: gamma"),
        ({"defaults": {"gamma": 2}}, "metadata['defaults']: gamma cannot be '2'"),
        ({"defaults": []}, "must be a dict"),
        *[({"max_episode_steps": value}, "an integer from 1") for value in (0, 2.5, True, np.inf)],
        *[({"step_period": value}, "above 0") for value in (0, -1, np.nan, "0.1")],
        ({"settings": {"format_version": 9}}, "reserves that key"),
        ({"meaning": {"a": object()}}, "numbers, strings, lists and dicts"),
        ({"files": {"..": ""}}, "file names"),
        ({"files": {"a": 1}}, "must be a string"),
    ],
)
def test_invalid_metadata_is_rejected_by_the_server_and_by_the_agent(metadata, cause):
    assert cause in get_error_line(lambda: FlatBoxEnv(make_env(metadata=metadata)))
    assert cause in get_error_line(lambda: resolve_settings(metadata))


def test_an_env_can_choose_the_preset():
    assert resolve_settings({"defaults": {"preset": "fast"}}).normalise


@pytest.mark.parametrize(
    ("metadata_limit", "wrapper_limits", "requested", "expected"),
    [(None, [1200], None, 1200), (9, [4], None, 4), (4, [9], None, 4), (None, [4, 9], 0, 4),
     (4, [], 9, 9)],
)  # fmt: skip
def test_the_recorded_step_limit_is_the_effective_one(
    metadata_limit, wrapper_limits, requested, expected
):
    env = make_env(metadata={"max_episode_steps": metadata_limit})
    for limit in wrapper_limits:
        env = TimeLimit(env, limit)
    env = FlatBoxEnv(env, requested)
    env.reset()
    assert [env.step(np.float32([0]))[3] for _ in range(expected)].index(True) == expected - 1
    assert env.metadata["max_episode_steps"] == expected
