import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ier_core.config import config_file, schema
from ier_core.config.env_options import parse_options
from ier_core.errors import InvalidInputError
from ier_core.storage.migration import upgrade_env_options
from ier_sim.settings import EnvSettings

SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1 ,:='\"\\[(}é\n")
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text("a:,"), inner),
    max_leaves=5,
)


def parse_argument(text):
    return parse_options(schema.build_settings(EnvSettings, {"env_options": text}).env_options)


@given(VALUES)
def test_a_python_literal_keeps_its_value_in_cli_and_ros_arguments(value):
    settings = schema.build_settings(EnvSettings, {"env_options": f"[a={value!r}, b=1]"})
    assert repr(parse_options(settings.env_options)) == repr({"a": value, "b": 1})
    assert (
        schema.build_settings(
            EnvSettings, {"env_options": schema.format_value(settings.env_options)}
        )
        == settings
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{kp: 1e3, on: [null, No], url: http://a/b}", {"kp": 1e3, "on": [None, False], "url": "http://a/b"}),
        ("[1e-3, -.inf, 010, 0x10]", [0.001, -math.inf, 10, 16]),
        ("~/Ann's rigs/a #1 (old).yaml", "~/Ann's rigs/a #1 (old).yaml"),
        ("none", "none"),
        ("'3'", "3"),
        ("", None),
    ],
)  # fmt: skip
def test_yaml_literals_and_unquoted_text_are_parsed(text, expected):
    assert repr(parse_argument(f"[a={text}]")) == repr({"a": expected})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["a=[1, 2"], "unbalanced"),
        (["a=[1] [2]"], "unbalanced"),
        (["a='b"], "unbalanced"),
        (["a={1, 2}"], "not key: value"),
        (["a=[&x [1], *x]"], "anchors"),
        (["a=1", "a =2"], "set twice"),
        (["a=" + "[" * 2000 + "]" * 2000], "recursion"),
    ],
)
def test_a_malformed_value_is_rejected(options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        parse_options(options)


def test_format_1_options_keep_the_values_that_they_had(tmp_path):
    options = ["a=None", "b=[1e-3, 2]", "c=(1, 2)", "d=010", "e=3e-4", "f=a.yaml", "g=x: 1"]
    config_file.write_config(tmp_path, {"format_version": 1, "env_options": options})
    upgraded = config_file.read_config(tmp_path)["env_options"]
    assert upgraded[4:6] == options[4:6]
    assert parse_options(upgraded) == {
        **{"a": "None", "b": ["1e-3", 2], "c": "(1, 2)", "d": 8},
        **{"e": 3e-4, "f": "a.yaml", "g": {"x": 1}},
    }
    with pytest.raises(InvalidInputError, match="format_1"):
        parse_options(upgrade_env_options(["date=2020-01-01"]))
