"""A sweep whose directory already holds runs."""

import shutil
from pathlib import Path

import pytest

from ier_bringup.cli import main
from ier_core.config import config_file
from ier_core.storage.run_status import RunState, write_status
from ier_core.system import shutdown

DATA = Path(__file__).parents[1] / "data/format_1"


@pytest.fixture
def run_sweep(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(shutdown, "install_signal_handlers", lambda: None)

    def run_command(sweep_path, *arguments):
        exit_code = main(["sweep", str(sweep_path), "folder:=runs", *arguments])
        output = capsys.readouterr()
        assert exit_code == 0, output
        return output.out

    return run_command


def test_edited_schedule_and_removed_runs_are_named(run_sweep):
    shutil.copytree(DATA / "sweep", "runs")
    output = run_sweep(DATA / "sweep.yaml", "eval_every:=30", "steps:=90", "repetition:=none")
    assert "0 of 1 runs to do" in output and "8918f439/seed1 (finished)" in output
    assert "eval_every is 60 in the run, and 30 now" in output
    assert "steps is 120 in the run, and 90 now" in output
    assert "3a1b5b3b: seed1" in output.partition("not in the file")[2]


def test_unfinished_run_resumes_with_its_own_settings(run_sweep):
    shutil.copytree(DATA / "sweep", "runs")
    output = run_sweep(DATA / "sweep.yaml", "eval_every:=5", "steps:=130", "repetition:=ier")
    assert "(unfinished)" in output and "1 of 1 runs finished" in output
    stored = config_file.read_config(next(Path("runs").glob("*/ier*/seed1")))
    expected = {"steps": "130", "eval_every": "60", "initial_record": "0.0"}
    assert {name: stored[name] for name in expected} == expected


@pytest.mark.parametrize(
    "task", ["rig: rig.yaml", "env: gripper-twin\nenv_options: [rig=rig.yaml]"]
)
def test_edited_rig_file_and_calibration_are_named(run_sweep, task):
    shutil.copytree(DATA / "gripper_twin_run/env", ".", dirs_exist_ok=True)
    sweep_path = Path("sweep.yaml")
    sweep_path.write_text(f"{task}\nsteps: 80")
    directory = Path("runs", run_sweep(sweep_path, "plan:=true").splitlines()[-1])
    shutil.copytree(DATA / "gripper_twin_run", directory)
    write_status(directory, RunState.FINISHED, 80)
    output = run_sweep(sweep_path)
    assert not any(name in output for name in ("rig.poses", "meaning.", "initial_record"))
    for path, old, new in [("rig.yaml", "44, 44", "43, 43"), ("camera.yaml", "321.5", "322.5")]:
        Path(path).write_text(Path(path).read_text().replace(old, new))
    output = run_sweep(sweep_path)
    assert "rig.poses.grasp is [0, 0, 44, 44] in the run, and [0, 0, 43, 43] now" in output
    assert "meaning.calibration.matrix is [620, 0, 321.5," in output


def test_class_default_gets_its_own_directory_if_the_env_has_another_default(run_sweep):
    Path("sweep.yaml").write_text("rig: twin\ncases: [{}, {eval_every: 10000}]")
    assert "2 of 2 runs to do" in run_sweep("sweep.yaml", "plan:=true")
