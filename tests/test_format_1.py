"""data/format_1/ holds what commit 84ea955 stored. Never edit or regenerate it."""

import shutil
from pathlib import Path

import pytest
import yaml

from ier_core.inference.settings import EvalSettings
from ier_core.storage.status_summary import summarize_run
from ier_gripper.rig import read_rig
from ier_gripper.tools.self_test_result import require_passed
from ier_sim import direct
from ier_sim.settings import EnvSettings
from ier_study.report import runs
from support.runs import read_csv_rows, read_file_contents, read_replay_rows, run_ier

DATA = Path(__file__).with_name("data") / "format_1"
TASK = EnvSettings("Pendulum-v1", max_episode_steps=10)


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(DATA / "pendulum_run", tmp_path / "run")


def test_its_policy_earns_what_it_did(run):
    assert direct.evaluate(TASK, run, EvalSettings(episodes=2)) == pytest.approx(
        [-71.90, -0.37], abs=0.01
    )


def test_its_logs_are_read(run):
    assert "record -16.6" in summarize_run(run)
    read = runs.read_run(run)
    assert (read.method, read.finished) == ("ADAPTIVE-SIL-SAC", True)
    assert read.returns == pytest.approx([-42.826, -3.921], abs=0.001)


def test_it_goes_on_with_the_repeat_that_was_due(run):
    episodes, replay = read_csv_rows(run), read_replay_rows(run, 10)
    direct.train(TASK, {"run_dir": str(run), "resume": True, "steps": 130})
    *kept, repeat = read_csv_rows(run)
    assert kept == episodes and (repeat["mode"], repeat["step"]) == ("repeat", "130")
    assert (read_replay_rows(run, 10)[:120] == replay).all()
    assert repeat["stored_return"] == episodes[-1]["return"]


def test_gripper_twin_run_resumes_with_its_own_settings(tmp_path):
    run = shutil.copytree(DATA / "gripper_twin_run", tmp_path / "run")
    last_step = int(read_csv_rows(run)[-1]["step"])  # The partial episode after it is run again.
    before = {
        name: [row for row in read_csv_rows(run, name) if int(row["step"]) <= last_step]
        for name in ("episodes.csv", "eval.csv", "steps.csv")
    }
    stored_config, replay = (
        yaml.safe_load((run / "config.yaml").read_text()),
        read_replay_rows(run, 39),
    )
    code, output = run_ier(
        "sim", "transport:=direct", f"run_dir:={run}", "resume:=true", "steps:=120"
    )
    assert code == 0, output
    for name, rows in before.items():
        assert read_csv_rows(run, name)[: len(rows)] == rows and len(
            read_csv_rows(run, name)
        ) > len(rows)
    assert (read_replay_rows(run, 39)[:last_step] == replay[:last_step]).all()
    config = yaml.safe_load((run / "config.yaml").read_text())
    changed = {name for name, value in stored_config.items() if config[name] != value}
    assert changed <= {"format_version", "versions", "steps", "run_dir", "resume"}


def test_finished_sweep_has_no_runs_to_do(tmp_path):
    directory = shutil.copytree(DATA / "sweep", tmp_path / "sweep")
    before = read_file_contents(directory)
    code, output = run_ier("sweep", DATA / "sweep.yaml", f"folder:={directory}")
    assert (code, output.splitlines()[0]) == (0, f"0 of 2 runs to do, in {directory}")
    differences = [line.strip() for line in output.splitlines() if " in the run, " in line]
    assert differences == ["initial_record is 0 in the run, and -inf now"]
    assert read_file_contents(directory) == before


def test_rig_file_needs_no_new_test(tmp_path, monkeypatch):
    directory = shutil.copytree(DATA / "rig", tmp_path / "rig")
    (directory / "twin-port").symlink_to("/dev/pts/0")  # It passed on emulated servos.
    monkeypatch.chdir(directory)
    rig = read_rig("rig.yaml")
    require_passed(rig)
    assert (
        rig.bus.command_timeout,
        rig.bus.pause_temperature,
        rig.step.max_grasp_attempts,
        rig.grip.max_step_slip,
    ) == (3, 56, 3, 11)
