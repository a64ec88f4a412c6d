"""Run directories that come from another user."""

import shutil
import sys

import pytest

from ier_bringup import cli
from ier_core.config import config_file
from ier_core.system import shutdown
from ier_core.system.files import open_atomic
from support.runs import DRIFT, train

EVAL = "eval", "{run}", "episodes:=1"
RESUME = "sim", "transport:=direct", "run_dir:={run}", "resume:=true"


@pytest.fixture(scope="module")
def trained_run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), steps=5, eval_every=0)


@pytest.fixture
def run(trained_run, tmp_path):
    return shutil.copytree(trained_run, tmp_path / "copy")


@pytest.fixture
def call_ier(monkeypatch, capsys):
    monkeypatch.setattr(shutdown, "install_signal_handlers", lambda: None)

    def call_main(run, *argv):
        capsys.readouterr()
        return cli.main([item.format(run=run) for item in argv]), "".join(capsys.readouterr())

    return call_main


@pytest.mark.parametrize("argv", [EVAL, RESUME])
@pytest.mark.parametrize("version", [1, 2])
def test_a_module_is_imported_only_after_the_user_names_it(
    run, call_ier, monkeypatch, argv, version
):
    module = f"foreign_{argv[0]}_{version}"
    (run.parent / f"{module}.py").write_text("import support.envs")
    monkeypatch.syspath_prepend(run.parent)
    config_file.update_config(run, {"env": f"{module}:Drift-v0", "format_version": version})
    code, output = call_ier(run, *argv)
    assert (code, module in sys.modules) == (2, False)
    assert call_ier(run, *argv, output.split()[-1])[0] == 0
    assert call_ier(run, *argv)[0] == 0


@pytest.mark.parametrize(
    ("changes", "argument"),
    [
        ({"env": "Hopper-v4", "env_options": ["xml_file=/a.xml"]}, "env_options:="),
        ({"env": "gripper", "rig": "/a.yaml", "meaning": {"task": "sweep"}}, "rig:=/a.yaml"),
    ],
)
def test_a_stored_file_name_is_not_opened(run, call_ier, changes, argument):
    config_file.update_config(run, changes)
    code, output = call_ier(run, *EVAL)
    assert (code, "have not given before" in output, argument in output) == (2, True, True)


def test_own_runs_need_no_argument(run, call_ier):
    assert call_ier(run, *EVAL)[0] == call_ier(run, *RESUME)[0] == 0


def test_a_format_1_run_is_trusted_where_it_was_trained(tmp_path, call_ier, monkeypatch):
    monkeypatch.setattr("ier_core.config.config_file.FORMAT_VERSION", 1)
    run = train(tmp_path / "run", steps=5, eval_every=0)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    copy = shutil.copytree(run, tmp_path / "copy")
    shutil.copy2(run / config_file.CONFIG_FILE, copy)
    assert f"env:={DRIFT}" in call_ier(copy, *EVAL)[1]
    assert call_ier(run, *EVAL)[0] == 0


@pytest.mark.parametrize(("argv", "advice"), [(EVAL, "ier.evaluate"), (RESUME, "ier.train")])
def test_a_run_on_an_env_object_refers_to_the_python_api(run, call_ier, argv, advice):
    values = config_file.read_config(run) | {"env": "custom"}
    del values["env_options"]
    config_file.write_config(run, values)
    code, output = call_ier(run, *argv)
    assert (code, advice in output) == (2, True)


def test_a_rig_does_not_replace_the_reward_of_a_wrapper(run, call_ier):
    config_file.update_config(run, {"meaning": {"task": "sweep"}})
    code, output = call_ier(run, *EVAL, "rig:=twin")
    assert (code, "only the stock task and reward" in output) == (2, True)


def test_a_planted_draft_symlink_is_not_written_through(tmp_path):
    (target := tmp_path / "target").write_text("kept")
    (tmp_path / ".policy.onnx.draft").symlink_to(target)
    with open_atomic(tmp_path / "policy.onnx") as file:
        file.write(b"new")
    assert target.read_text() == "kept"
