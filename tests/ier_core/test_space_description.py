import json

import numpy as np
import pytest
from gymnasium import spaces

from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.envs.metadata import EnvMetadata
from ier_core.envs.space_description import build_space, describe_space
from ier_core.errors import InvalidInputError
from support.envs import DriftEnv

UNIT_BOX = spaces.Box(-1, 1, (1,))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(np.array([[-np.inf, 0.1]]), np.array([[0.3, np.inf]]), dtype=np.float64),
        spaces.Box(-0.1, np.inf, (), np.float16),
        spaces.Box(-np.inf, np.inf, (2,), np.int64),
        spaces.Box(0, 1, (2,), bool),
        spaces.Discrete(3, start=-1, dtype=np.int8),
        spaces.MultiDiscrete([[2, 3]], np.int16, start=[[1, -1]]),
        spaces.Tuple([spaces.MultiBinary(2), spaces.MultiBinary([2, 3]), spaces.Text(4)]),
        spaces.Dict([("z", UNIT_BOX), (1, spaces.OneOf([UNIT_BOX, spaces.Discrete(2)]))]),
    ],
)
def test_a_space_is_rebuilt_from_strict_json(space):
    rebuilt = build_space(json.loads(json.dumps(describe_space(space), allow_nan=False)))
    assert rebuilt == space and repr(rebuilt) == repr(space)
    space.seed(0)
    sample = space.sample()
    assert spaces.flatten(rebuilt, sample).tobytes() == spaces.flatten(space, sample).tobytes()


def test_uniform_bounds_are_stored_once():
    assert len(json.dumps(describe_space(spaces.Box(0, 255, (480, 640, 3), np.uint8)))) < 100


def test_a_custom_space_has_no_description():
    assert describe_space(spaces.Dict(a=UNIT_BOX, b=spaces.Space())) is None


@pytest.mark.parametrize(
    "description",
    [None, {"type": "os.system"}, {"type": "Box"}, describe_space(UNIT_BOX) | {"low": [2]}],
)
def test_a_malformed_description_is_rejected(description):
    with pytest.raises(InvalidInputError, match="description of a space is invalid"):
        build_space(description)


def test_metadata_describes_the_envs_own_spaces_outside_the_signature():
    metadata = EnvMetadata.parse(json.loads(json.dumps(FlatBoxEnv(DriftEnv()).metadata)))
    assert build_space(metadata.spaces["observation"]) == DriftEnv.observation_space
    assert build_space(metadata.spaces["action"]) == DriftEnv.action_space
    assert list(metadata.signature) == ["observation_size", "action_low", "action_high"]
