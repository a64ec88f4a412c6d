from pathlib import Path

import pytest

from ier_bringup import arguments, cli, settings_docs
from ier_bringup.graphs import sim
from ier_core.config.run_config import RunConfig
from ier_core.config.settings import Settings
from ier_core.errors import InvalidInputError
from ier_core.system import shutdown


def collect_from_file(tmp_path, text, encoding="utf-8", **cli_arguments):
    path = tmp_path / "my parameters.yaml"
    path.write_bytes(text.encode(encoding))
    overrides = arguments.collect_overrides(
        sim.SimGraph(), {"params_file": str(path), **cli_arguments}
    )
    del overrides["params_file"]
    return overrides


def test_the_paper_preset_is_the_papers_table():
    paper = RunConfig.resolve({}).settings
    assert paper == Settings(
        algorithm="sac", repetition="ier", rn=3, initial_record=0, steps=1_000_000,
        warmup_steps=1000, buffer_size=1_000_000, batch_size=256, updates_per_step=1,
        learning_rate=3e-4, gamma=0.99, tau=0.005, hidden_sizes=(256, 256), exploration_noise=0.1,
        actor_delay=2, eval_every=10_000, eval_episodes=10,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("learning_rate", "3e-4", 0.0003),
        ("steps", "1e6", 1_000_000),
        ("steps", "1_000", 1000),
        ("seed", "9007199254740993", 2**53 + 1),
        ("gamma", "1", 1.0),
        ("algorithm", "TD3", "td3"),
        ("repetition", "none", "none"),
        ("initial_record", "-inf", float("-inf")),
        ("hidden_sizes", "[64, 3.2e1]", (64, 32)),
        ("hidden_sizes", "64,32", (64, 32)),
        ("env_options", "[]", ()),
        ("env_options", '["g=(1, 2)", a=b]', ("g=(1, 2)", "a=b")),
        ("env_options", "[g=9, a=b]", ("g=9", "a=b")),
    ],
)
def test_a_value_means_the_same_as_an_argument_and_in_a_file(tmp_path, name, text, value):
    overrides = arguments.collect_overrides(sim.SimGraph(), {name: text})
    assert repr(overrides) == repr({name: value})
    assert repr(
        collect_from_file(tmp_path, f"/**:\n  ros__parameters:\n    {name}: {text}")
    ) == repr(overrides)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "rn: 5\r\nenv: Hopper-v4  # été\r\n",
        "/**:\n  ros__parameters: {rn: 1, env: Hopper-v4}\n/**/*:\n  ros__parameters: {rn: 5}",
        "/**/ier_agent: {ros__parameters: {rn: 5, use_sim_time: false}}\n"
        "/**: {sim_bridge: {ros__parameters: {env: Hopper-v4}}}\n"
        "rviz: {ros__parameters: {rn: 9, color: red}}",
    ],
)
def test_a_parameter_file_is_read_in_any_encoding_and_layout(tmp_path, text, encoding):
    assert collect_from_file(tmp_path, text, encoding) == {"rn": 5, "env": "Hopper-v4"}


def test_arguments_override_the_file_unless_they_are_empty(tmp_path):
    assert collect_from_file(tmp_path, "rn: 5\nseed: 6", rn="2", seed="") == {"rn": 2, "seed": 6}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rn: 1\nrn: 2", "'rn' is set twice"),
        ("rn: [", "cannot read .* line 1"),
        ("gama: 0.9", "parameters.yaml: unknown setting 'gama'. Nearest: gamma"),
        ("gamma: 0,99", "gamma cannot be '0,99'"),
        ("/**: {ros__parameters: {rn: &a 1, seed: *a}}", "does not support aliases"),
        ("/**: {ros__parameters: {gamma: 2}}", "gamma cannot be '2'"),
        ("hidden_sizes: '[&a [x, x], [*a, *a]]'", "without YAML aliases"),
        pytest.param(f"hidden_sizes: '{'[' * 2000}'", "hidden_sizes cannot be", id="deep value"),
        pytest.param(f"/**: {{ros__parameters: {{a: {'[' * 200_000}", "cannot read", id="deep"),
        pytest.param(f"rn: [&a {'x' * 9000}{', *a' * 99}]", "over the limit", id="long aliases"),
        ("ier_agent: {rn: 1}", "ros__parameters"),
        ("- rn", "'name: value' lines"),
        pytest.param(
            "rn: [&a0 x, " + "".join(f"&a{n + 1} [{f'*a{n}, ' * 9}], " for n in range(12)) + "]",
            "over the limit",
            id="aliases",
        ),
        pytest.param("#" * 300_000, "over the limit", id="huge"),
    ],
)
def test_a_bad_parameter_file_is_rejected_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        collect_from_file(tmp_path, text)


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("stepz:=5", "unknown setting 'stepz'. Nearest: steps"),
        ("steps=5", "give name:=value"),
        ("--steps", "give name:=value"),
        ("steps:=1.5", "steps cannot be '1.5': give a whole number from 1"),
        ("steps:=1e999999999", "steps cannot be"),
        ("gamma:=1.1", "gamma cannot be '1.1': give a number from 0 up to 1"),
        ("learning_rate:=nan", "learning_rate cannot be 'nan'"),
        ("algorithm:=ppo", "give sac or td3"),
        ("hidden_sizes:=[64,0]", "hidden_sizes[1] cannot be '0'"),
        ("env:=CartPole-v1", "discrete"),
        ("buffer_size:=1e13 steps:=1e13", "GB of memory"),
        ("resume:=true", "needs run_dir"),
        ("init_from:=nowhere", "holds no run"),
        ("params_file:=missing.yaml", "missing.yaml"),
        ("run_dir:=/dev/null/run", "run_dir cannot be written"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(
    tmp_path, monkeypatch, capsys, argument, cause
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shutdown, "install_signal_handlers", lambda: None)
    assert cli.main(["sim", "transport:=direct", "env:=Pendulum-v1", *argument.split()]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert not list(tmp_path.iterdir())


def test_a_rig_tool_takes_name_value_arguments_like_every_other_command(tmp_path):
    assert cli.main(["rig", "markers", f"output:={tmp_path / 'sheet.pdf'}"]) == 0
    assert (tmp_path / "sheet.pdf").read_bytes().startswith(b"%PDF")


def test_task_reaches_the_gripper_twin():
    overrides = arguments.collect_overrides(
        sim.SimGraph(), {"task": "goal", "env_options": "[reset=lift, task=sweep]"}
    )
    assert sim.get_env_overrides(overrides)["env_options"] == ("reset=lift", "task=goal")


@pytest.mark.parametrize("name", settings_docs.PAGES)
def test_the_reference_pages_are_current(name):
    page = Path(__file__).parents[2] / "docs" / name
    assert page.read_text("utf-8") == settings_docs.PAGES[name]() + "\n"
