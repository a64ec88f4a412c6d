"""Resume and status after a run's files were edited, deleted or corrupted."""

import os
import re
import shutil
from pathlib import Path

import pytest

from ier_core.callbacks import plotting
from ier_core.errors import InvalidInputError
from ier_core.replay import replay_buffer
from ier_core.storage import npz_io, run_directory, status_summary
from ier_sim import direct
from ier_sim.settings import EnvSettings
from support.runs import read_csv_rows, read_file_contents, read_run_results, train

FORMAT_1 = Path(__file__).parents[1] / "data/format_1/pendulum_run"
ROW_BYTES = 36


@pytest.fixture(scope="module", autouse=True)
def disable_plotting():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plotting, "plot_learning_curve", lambda directory: None)
        yield


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("reference"), steps=140)


@pytest.fixture(scope="module")
def finished_run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("finished"), steps=115)


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


def save_as_spreadsheet(path):
    """Sort in reverse, round to 2 decimals, and use semicolons, decimal commas, a BOM and CRLF."""
    header, *rows = path.read_text().splitlines()
    text = "\r\n".join([header, *reversed(rows)]).replace(",", ";")
    text = re.sub(r"(\d)\.(\d\d?)\d*", r"\1,\2", text)
    path.write_bytes(text.encode("utf-8-sig"))


def zero_bytes(path, offset=0, count=None):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(bytes(count or path.stat().st_size))


def get_best_policy(run):
    best = npz_io.load_tree(run / "policy_best.npz")
    return best["step"], best["return"], best["policy"]["weights"].tobytes()


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.csv", save_as_spreadsheet),
        ("*.csv", Path.unlink),
        ("*.*[vzn]", zero_bytes),  # The logs, both policies and status.json.
        ("checkpoint/*.journal", lambda path: zero_bytes(path, 20, 20)),
        ("checkpoint/*.crc", Path.unlink),
        ("checkpoint/*.npz", lambda path: shutil.copy(path, path.with_stem(f"{path.stem} copy"))),
    ],
)
def test_status_and_resume_do_not_depend_on_these_files(reference_run, run, pattern, damage):
    def describe_results():
        """Return the status summary without its times."""
        return re.sub(r" at 2\S+(?=:)|ended \S+", "", status_summary.summarize_run(run))

    expected = describe_results()
    for path in list(run.glob(pattern)):
        damage(path)
    assert describe_results() == expected and run_directory.get_finished_step(run) == 115
    assert read_run_results(train(run, resume=True, steps=140)) == read_run_results(reference_run)
    assert get_best_policy(run) == get_best_policy(reference_run)
    assert [event["kind"] for event in read_csv_rows(run, "events.csv")].count("finished") == 2


def test_resuming_a_finished_run_restores_its_logs(finished_run, run):
    (run / "eval.csv").unlink()
    assert read_run_results(train(run, resume=True, steps=115)) == read_run_results(finished_run)


def test_damage_that_both_checkpoints_need_is_reported_and_the_run_continues(run, capsys):
    zero_bytes(next(run.glob("checkpoint/*.f32")), 10 * ROW_BYTES, 5 * ROW_BYTES)
    episodes = read_csv_rows(run)
    for steps in (130, 140):
        train(run, resume=True, steps=steps)
        assert "f32 is damaged: 5 rows, from step 11 to 15" in capsys.readouterr().out
    assert read_csv_rows(run)[: len(episodes)] == episodes
    assert run_directory.get_finished_step(run) == 140


def test_damage_after_the_previous_checkpoint_loses_nothing(reference_run, run, capsys):
    previous, newest = (
        npz_io.load_tree(path)["rows"] for path in sorted(run.glob("checkpoint/*.npz"))
    )
    assert previous < newest
    os.truncate(next(run.glob("checkpoint/*.f32")), previous * ROW_BYTES)
    assert read_run_results(train(run, resume=True, steps=140)) == read_run_results(reference_run)
    assert f"from the checkpoint at step {previous}." in capsys.readouterr().out


def test_a_directory_of_settings_and_policies_is_not_resumed(run, tmp_path):
    shared = shutil.copytree(
        run, tmp_path / "shared", ignore=shutil.ignore_patterns("checkpoint", "*.csv", "*best*")
    )
    before = read_file_contents(shared)
    with pytest.raises(InvalidInputError, match=f"init_from:={shared}"):
        train(shared, resume=True)
    assert read_file_contents(shared) == before


def test_an_older_checkpoint_does_not_replace_the_final_policy(run, monkeypatch):
    max(run.glob("checkpoint/*.npz")).unlink()
    policy = (run / "policy_final.npz").read_bytes()
    with pytest.raises(InvalidInputError, match="has taken 115"):
        train(run, resume=True, steps=114)
    monkeypatch.setattr("ier_core.training.agent.Agent.start_episode", lambda agent: os.close(-1))
    with pytest.raises(OSError, match="Bad file descriptor"):
        train(run, resume=True)
    assert (run / "policy_final.npz").read_bytes() == policy
    assert "State:      failed" in status_summary.summarize_run(run)


def test_status_shows_the_stored_pause_of_a_run_that_is_not_live(run):
    (run / "env_paused.txt").write_text("The cube is lost.")
    assert re.search(r"Paused: +The cube is lost\..*ier reset", status_summary.summarize_run(run))


def test_format_1_with_saved_logs_and_zeroed_replay_is_migrated(tmp_path, capsys):
    run = shutil.copytree(FORMAT_1, tmp_path / "run")
    for name in ("episodes.csv", "eval.csv"):
        save_as_spreadsheet(run / name)
    (run / "events.csv").unlink()
    zero_bytes(next(run.glob("checkpoint/*.f32")), 410, 120)  # Into 4 rows of 40 bytes.
    before = read_file_contents(run)
    assert "finished" in status_summary.summarize_run(run) and read_file_contents(run) == before
    env_settings = EnvSettings("Pendulum-v1", max_episode_steps=10)
    direct.train(env_settings, {"run_dir": str(run), "resume": True, "steps": 130})
    assert "4 rows, from step 11 to 14" in capsys.readouterr().out
    assert [int(row["step"]) for row in read_csv_rows(run)] == list(range(10, 131, 10))
    for row, expected in zip(
        read_csv_rows(run, "eval.csv"), read_csv_rows(FORMAT_1, "eval.csv"), strict=True
    ):
        assert float(row["return"]) == pytest.approx(float(expected["return"]), abs=0.01)


def test_memory_is_checked_for_the_rows_that_the_run_can_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(replay_buffer, "get_available_memory", lambda: 15 * ROW_BYTES)
    train(tmp_path, steps=15)
    with pytest.raises(InvalidInputError, match="a replay of 16 rows"):
        train(tmp_path, steps=16, resume=True)


@pytest.mark.parametrize(("steps", "episode_index"), [(6, 0), (8, 2)])
def test_the_last_progress_line_has_the_last_return_without_a_fault(
    tmp_path, capsys, steps, episode_index
):
    train(tmp_path, "support.envs:Counting-v0", ("fault_at=6",), steps=steps, eval_every=0)
    last_line = [line for line in capsys.readouterr().out.splitlines() if "%" in line][-1]
    episodes = read_csv_rows(tmp_path)
    assert episodes[1]["fault"] == "1" and episodes[1]["return"] != episodes[0]["return"]
    assert f"last return {float(episodes[episode_index]['return']):.2f}," in last_line
