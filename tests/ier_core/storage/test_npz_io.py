import json
import math
from collections import OrderedDict, defaultdict
from http import HTTPMethod

import numpy as np
import pytest

from ier_core.errors import InvalidInputError
from ier_core.replay.transitions import SpaceDimensions
from ier_core.storage.npz_io import CorruptFileError, load_tree, save_tree


def describe_exactly(value):
    """Return a form of `value` in which equality covers types, dtypes, key order and NaN."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return type(value), [describe_exactly(pair) for pair in value.items()]
    if isinstance(value, list | tuple):
        return type(value), list(map(describe_exactly, value))
    return type(value), value.hex() if isinstance(value, float) else value


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 0, -0.0, 0.1, math.nan, math.inf, -math.inf, "", "é\ud800"],
        pytest.param([2**128, -(10**5000)], id="large_integers"),
        [
            np.float64(0.1),
            np.float32("nan"),
            np.uint64(2**63),
            np.True_,
            np.str_(""),
            np.csingle(2),
        ],
        [np.array(1.5), np.zeros((0, 3), np.int8), np.eye(2, 3).T, np.array(["a", "bc"])],
        ((), (1, [2, (3,)])),
        {2: "int", "2": "str", None: 0, (1, "a"): 0.5, 0.5: {}, np.int8(3): ()},
        {"array": "array_0", "type": "tuple", "tree": {"array": np.arange(2)}},
        {"type": "int"},
        OrderedDict(weight=np.ones(2), bias=np.zeros(1)),
        np.random.default_rng(0).bit_generator.state,
    ],
)
def test_loaded_values_equal_the_saved_ones_in_value_and_type(tmp_path, value):
    save_tree(path := tmp_path / "state.npz", tree := {"array": value})
    assert describe_exactly(load_tree(path)) == describe_exactly(tree)


@pytest.mark.parametrize(
    ("value", "type_name"),
    [
        ({1}, "set"),
        (np.array([None]), "ndarray of objects"),
        (np.ma.array([1]), "MaskedArray"),
        (SpaceDimensions(1, 1), "SpaceDimensions"),
        (defaultdict(list), "defaultdict"),
        (HTTPMethod.GET, "HTTPMethod"),
    ],
)
def test_an_unsupported_value_is_rejected_with_its_key(tmp_path, value, type_name):
    with pytest.raises(InvalidInputError, match=rf"\['learner'\]\[1\] has .* type {type_name}\."):
        save_tree(tmp_path / "state.npz", {"learner": [0, value]})
    assert not any(tmp_path.iterdir())


def test_a_circular_reference_is_rejected(tmp_path):
    tree = {"history": []}
    tree["history"].append(tree)
    with pytest.raises(InvalidInputError, match=r"\['history'\].* contains itself"):
        save_tree(tmp_path / "state.npz", tree)


@pytest.mark.parametrize(
    "node",
    [{"array": "objects"}, {"array": [], "type": "os.system"}, {"array": 1, "type": "tuple"}],
)
def test_a_pickle_or_a_malformed_node_is_reported_as_damage(tmp_path, node):
    tree = np.frombuffer(json.dumps({"value": node}).encode(), np.uint8)
    np.savez(path := tmp_path / "state.npz", tree=tree, objects=np.array([None]))
    with pytest.raises(CorruptFileError, match="is damaged"):
        load_tree(path)
