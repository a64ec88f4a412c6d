"""`params_file`, with rclpy as the reference."""

import uuid

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ier_bringup import arguments
from ier_bringup.graphs import sim
from ier_bringup.params_file import read_blocks, select_parameters
from ier_bringup.processes import namespaces
from ier_core.errors import InvalidInputError

PARTS = st.lists(st.sampled_from(["*", "**", "**", "a", "b"]), max_size=2)
NODES = st.sampled_from(["*", "**", "ier_agent", "ier_agent", "camera"])
SEPARATORS = st.sampled_from(["/", "': {'"])
VALUES = st.sampled_from(
    ["1", "2", "010", "0x1F", "08", "1_0", "0.5", "1e3", "-.inf", "y", "Off", "yEs", "~", "'3'",
     "!!str 4", "&x 5", "\ttext", "[1, 2]", "[a]", "[0.5]"]
)  # fmt: skip
ENTRIES = st.tuples(
    st.sampled_from(["seed: %s", "seed: %s", "rn: %s", "pid: {gains: {p: %s}}"]), VALUES
)


@st.composite
def generate_block(draw):
    name = draw(st.sampled_from(["", "/"]))
    name += "".join(part + draw(SEPARATORS) for part in draw(PARTS)) + draw(NODES)
    entries = ", ".join(entry % value for entry, value in draw(st.lists(ENTRIES, max_size=3)))
    return f"'{name}': {{ros__parameters: {{{entries}}}}}" + "}" * name.count("{")


@given(
    block_texts=st.lists(generate_block(), min_size=1, max_size=4),
    order=st.lists(st.integers(0, 3), min_size=1, max_size=6),
    separator=st.sampled_from(["\n", "\n---\n"]),
    namespace=st.sampled_from(["/", "/a", "/a/b"]),
)
@example(
    block_texts=["/**: {ros__parameters: {a: 1, a: 0.5, b: {c: 1}, b: {c: 0.5}}}"],
    order=[],
    separator="\n",
    namespace="/",
)
def test_selection_equals_rclpy(ros, tmp_path_factory, block_texts, order, separator, namespace):
    path = tmp_path_factory.getbasetemp() / "parameters.yaml"
    repeated = [block_texts[index % len(block_texts)].replace("2", "7") for index in order]
    path.write_text(separator.join(block_texts + repeated))
    # The handle that rclpy.node.Node reads its overrides from, without the Node's slow services.
    handle = ros.impl.implementation_singleton.rclpy_implementation.Node(
        "ier_agent",
        namespace,
        ros.get_default_context().handle,
        ["--ros-args", "--params-file", str(path)],
        False,
        False,
    )
    overrides = handle.get_parameters(ros.Parameter)
    handle.destroy_when_not_in_use()
    expected = {name: repr(item.value) for name, item in overrides.items()}
    actual = select_parameters(read_blocks(path), namespace, "ier_agent")
    assert {name: repr(item.value) for name, item in actual.items()} == expected


@pytest.fixture
def collect_from_blocks(tmp_path, monkeypatch):
    """Collect overrides from a file with these blocks, where no other test holds a namespace."""
    monkeypatch.setenv("ROS_DOMAIN_ID", str(uuid.uuid4().int))
    path = tmp_path / "parameters.yaml"

    def collect_overrides(file_blocks, **cli_arguments):
        lines = [f"{name}: {{ros__parameters: {{{text}}}}}" for name, text in file_blocks.items()]
        path.write_text("\n".join(lines))
        values = arguments.collect_overrides(
            sim.SimGraph(), {"params_file": str(path), **cli_arguments}
        )
        del values["params_file"]
        return values

    return collect_overrides


def test_the_namespace_comes_from_an_argument_or_the_file(collect_from_blocks):
    robots = {"/a/ier_agent": "seed: 1", "/b/**": "seed: 2, gamma: 0.5"}
    expected = {"seed": 1, "namespace": "a"}
    assert collect_from_blocks(robots, namespace="a") == expected
    assert collect_from_blocks(robots | {"/**": "namespace: a"}) == expected
    assert collect_from_blocks(robots | {"/a/*": "namespace: a"}) == expected


def test_an_automatic_namespace_selects_its_own_block_and_drops_no_value(collect_from_blocks):
    with namespaces.lock_namespace(""):
        assert collect_from_blocks({"/**/ier_agent": "seed: 1"}) == {"seed": 1}
        values = collect_from_blocks({"ier_agent": "seed: 1", "/run2/ier_agent": "seed: 2"})
        assert values == {"seed": 2, "namespace": "/run2"}
        with pytest.raises(
            InvalidInputError, match="sets seed only for namespace /, which another run"
        ):
            collect_from_blocks({"ier_agent": "seed: 1"})
        assert collect_from_blocks({"ier_agent": "seed: 1"}, transport="direct")["seed"] == 1


def test_values_have_rclpy_types_but_text_stays_as_written(collect_from_blocks, capsys):
    values = collect_from_blocks(
        {"/**": "seed: 010, sil: y, env: 1.10, use_sim_time: true, framerate: 30"}
    )
    assert values == {"seed": 8, "sil": True, "env": "1.10"}
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("file_blocks", "warning"),
    [
        ({"/**": "gama: 0.9"}, "'gama'. Nearest: gamma"),
        ({"/**/ier_agent": "color: red"}, "unknown setting 'color'"),
        ({"ier_agnet": "rn: 1"}, "Nearest: ier_agent"),
        ({"sim_bridge": "rn: 1"}, "a parameter of another node"),
        ({"/lab/ier_agent": "rn: 1"}, "sets nothing for sim_bridge or ier_agent in namespace /"),
    ],
)
def test_a_probable_mistake_is_accepted_with_a_warning(
    collect_from_blocks, capsys, file_blocks, warning
):
    assert collect_from_blocks(file_blocks) == {}
    assert warning in capsys.readouterr().err
