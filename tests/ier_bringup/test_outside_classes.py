"""An outside class in the working directory, through the `ier` command."""

import subprocess
import sys
import uuid

import pytest

from ier_bringup import arguments, cli
from ier_bringup.graphs import GRAPHS
from ier_core.config import config_file
from ier_core.system import shutdown
from support.runs import DRIFT, build_argv, read_csv_rows, read_run_results, run_ier

SOURCE = """
from dataclasses import dataclass

from ier_core.config.schema import setting
from ier_core.repetition.instant import InstantRepetition


@dataclass(frozen=True)
class ScaledSettings:
    scale: int = setting(1, "Multiplier of rn.", low=0)
    note: str = setting("", "Free text.")


class Scaled(InstantRepetition):
    label, settings_class = "SCALED", ScaledSettings

    def __init__(self, settings, rng):
        super().__init__(settings, rng)
        self.repeat_count *= settings.scale


class Clashing:
    @dataclass(frozen=True)
    class settings_class:
        rqt: bool = False
"""


@pytest.fixture
def module_name(tmp_path, monkeypatch):
    name = f"strategy_{uuid.uuid4().hex}"
    (tmp_path / f"{name}.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return name


@pytest.fixture
def call_ier(monkeypatch, capsys):
    monkeypatch.setattr(shutdown, "install_signal_handlers", lambda: None)

    def call_main(*argv):
        capsys.readouterr()
        return cli.main(list(map(str, argv))), "".join(capsys.readouterr())

    return call_main


def test_its_settings_give_the_same_run_over_topics_from_a_file_and_after_a_resume(
    tmp_path, module_name, call_ier
):
    reference = f"{module_name}:Scaled"
    settings = {"rn": 1, "eval_every": 0, "backend": "eager"}
    (tmp_path / "parameters.yaml").write_text(
        f"/**/ier_agent: {{ros__parameters: {{repetition: '{reference}', scale: 2}}}}"
    )
    argv = build_argv("topics", params_file="parameters.yaml", steps=100, **settings)
    code, output = run_ier("sim", *argv, program=(sys.executable, "-P", "-m", "ier_bringup"))
    assert (code, "warning" in output) == (0, False), output
    assert max(row["repeats_left"] for row in read_csv_rows(tmp_path / "topics")) == "2"

    argv = build_argv("direct", repetition=reference, scale=2, steps=50, **settings)
    assert call_ier("sim", "transport:=direct", *argv)[0] == 0
    resume = "sim", "transport:=direct", "run_dir:=direct", "resume:=true", "steps:=100"
    code, output = call_ier(*resume, "scale:=3")
    assert (code, "scale was 2 and is now 3" in output) == (2, True)
    assert call_ier(*resume)[0] == 0
    assert read_run_results(tmp_path / "direct") == read_run_results(tmp_path / "topics")


def test_a_stored_class_is_imported_only_after_the_user_names_it(
    tmp_path, monkeypatch, module_name, call_ier
):
    argv = build_argv("run", repetition=f"{module_name}:Scaled", steps=5, backend="eager")
    assert call_ier("sim", "transport:=direct", *argv)[0] == 0
    del sys.modules[module_name]
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another user"))
    config_file.update_config(tmp_path / "run", {"note": "/a/file"})
    assert "SCALED-SAC" in call_ier("status", "run")[1]

    resume = "sim", "--check", "run_dir:=run", "resume:=true", f"env:={DRIFT}"
    code, output = call_ier(*resume)
    assert (code, module_name in sys.modules) == (2, False)
    code, output = call_ier(*resume, reference_argument := output.split()[-1])
    assert (code, output.split()[-1]) == (2, "note:=/a/file")
    code, output = call_ier("eval", "run", reference_argument, "note:=other")
    assert (code, "note was /a/file" in output) == (2, True)
    trusted_arguments = f"env:={DRIFT}", reference_argument, "note:=/a/file"
    assert call_ier("eval", "run", "episodes:=1", *trusted_arguments)[0] == 0
    assert call_ier(*resume)[0] == 0


@pytest.mark.parametrize(
    ("class_name", "argument", "cause"),
    [
        ("Scaled", "scal:=2", "unknown setting 'scal'. Nearest: scale"),
        ("Scaled", "scale:=-1", "scale cannot be '-1': give a whole number from 0"),
        ("Clashing", "rn:=1", "cannot have a setting named 'rqt'"),
    ],
)
def test_an_invalid_setting_gets_one_line(module_name, call_ier, class_name, argument, cause):
    code, output = call_ier("sim", f"repetition:={module_name}:{class_name}", argument)
    assert (code, cause in output, output.count("\n")) == (2, True, 1)


def test_a_launch_file_gets_the_settings_without_importing_the_class(module_name, monkeypatch):
    run_process = subprocess.run
    monkeypatch.setattr(  # The `ier` program need not be installed.
        subprocess, "run", lambda argv: run_process([sys.executable, "-Pm", *argv])
    )
    reference, graph = f"{module_name}:Scaled", GRAPHS["sim"]
    values = {"repetition": reference, "scale": "2", "env": "Hopper-v4", "of_the_includer": "1"}
    overrides = arguments.check_in_subprocess("ier_bringup", graph, values, ignore_unknown=True)
    assert graph.get_agent_overrides(overrides) == {"repetition": reference, "scale": 2}
    assert module_name not in sys.modules
