import os
import shutil
import threading

import pytest

from ier_core.callbacks import plotting
from ier_core.config.settings import Settings
from ier_core.errors import Failure, InvalidInputError
from ier_core.storage import run_directory
from ier_core.system import shutdown
from support.runs import read_csv_rows, read_file_contents, read_run_results, train

# The replay buffer wraps, and its oldest segment is deleted, well before the end.
LONG_RUN = {"steps": 420, "buffer_size": 64, "checkpoint_every": 100, "eval_every": 130}


@pytest.fixture(autouse=True)
def disable_plotting(monkeypatch):
    monkeypatch.setattr(plotting, "plot_learning_curve", lambda run_directory: None)


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("reference"), **LONG_RUN)


@pytest.fixture
def partial_run(tmp_path):
    return train(tmp_path / "run", **LONG_RUN | {"steps": 250})


@pytest.mark.parametrize(
    "method",
    [
        {},
        {"algorithm": "td3", "repetition": "adaptive", "sil": True, "sil_updates": 3},
        {"repetition": "spaced", "selection": "mixed", "spaced_every": 45},
        {"preset": "fast", "action_repeat": 2, "rn": 2, "sil": True, "sil_updates": 3},
        {"preset": "fast", "algorithm": "td3", "rn": 2},
        {"preset": "fast", "repetition": "adaptive", "seed": 1},
        {
            "preset": "fast",
            "action_repeat": 2,
            "repetition": "spaced",
            "selection": "step",
            "spaced_every": 45,
        },
    ],
)
def test_extending_a_finished_run_equals_an_uninterrupted_run(tmp_path, method):
    reference = train(tmp_path / "reference", **method)
    assert "repeat" in {episode["mode"] for episode in read_csv_rows(reference)}
    for steps in (7, 50, 101, 200):
        train(tmp_path / "resumed", steps=steps, resume=steps > 7, **method)
    assert read_run_results(tmp_path / "resumed") == read_run_results(reference)
    details = [event["detail"] for event in read_csv_rows(tmp_path / "resumed", "events.csv")]
    assert "steps was 101 and is now 200" in details


def test_resuming_after_a_power_cut_at_any_sync_gives_the_same_results(tmp_path, monkeypatch):
    """Copy the run directory at each fsync, and resume from every distinct copy."""
    # A short run that still deletes a segment. Its last 145 steps sample the policy.
    settings = LONG_RUN | {"steps": 345, "checkpoint_every": 110, "warmup_steps": 200}
    settings |= {"updates_per_step": 0, "backend": "eager"}
    snapshots, copies = [], []

    def copy_run_directory(descriptor):
        if (snapshot := read_file_contents(tmp_path / "run")) not in snapshots:
            snapshots.append(snapshot)
            copies.append(shutil.copytree(tmp_path / "run", tmp_path / f"copy{len(copies)}"))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", copy_run_directory)
        expected = read_run_results(train(tmp_path / "run", **settings))
    assert len(copies) > 25
    assert [path.name for path in tmp_path.glob("run/*/*.f32")] == ["replay-000000000256.f32"]
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # It affects only the duration.
    for copy in copies:
        assert read_run_results(train(copy, resume=True, **settings)) == expected, copy


def test_a_stop_request_saves_the_last_episode_boundary(reference_run, tmp_path, monkeypatch):
    checks = iter(range(300))
    monkeypatch.setattr(shutdown, "requested", threading.Event())
    monkeypatch.setattr(shutdown.requested, "is_set", lambda: next(checks, None) is None)
    train(tmp_path, **LONG_RUN)
    last_step = read_csv_rows(tmp_path)[-1]["step"]
    monkeypatch.setattr(shutdown, "requested", threading.Event())
    assert read_run_results(train(tmp_path, resume=True, **LONG_RUN)) == read_run_results(
        reference_run
    )
    assert f"from the checkpoint at step {last_step}." in (tmp_path / "events.csv").read_text()


def test_disk_use_does_not_grow_with_the_run(reference_run):
    suffixes = [
        path.suffix for path in reference_run.glob("checkpoint/*") if path.suffix != ".journal"
    ]
    assert sorted(suffixes) == [".crc", ".f32", ".npz", ".npz"]


def test_resume_falls_back_to_the_previous_checkpoint(reference_run, partial_run, capsys):
    os.truncate(max(partial_run.glob("checkpoint/manifest-*")), 500)
    assert read_run_results(train(partial_run, resume=True, **LONG_RUN)) == read_run_results(
        reference_run
    )
    assert "the checkpoint before it is used" in capsys.readouterr().out


@pytest.mark.parametrize("pattern", ["checkpoint/manifest-*", "checkpoint/replay-*"])
def test_a_run_without_a_valid_checkpoint_is_not_modified(partial_run, pattern):
    for path in list(partial_run.glob(pattern)):
        path.unlink()
    before = read_file_contents(partial_run)
    with pytest.raises(Failure, match="no checkpoint is valid"):
        train(partial_run, resume=True, **LONG_RUN)
    assert read_file_contents(partial_run) == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"resume": False}, "already used.*resume:=true"),
        ({"gamma": 0.9}, "gamma was 0.99 and is now 0.9"),
        ({"env": "Pendulum-v1"}, "env was support.envs:Drift-v0"),
        ({"env_options": ("bonus=2",)}, "env_options was"),
        ({"steps": 100}, "has taken 250"),
    ],
)
def test_a_rejected_start_changes_no_file(partial_run, change, cause):
    before = read_file_contents(partial_run)
    with pytest.raises(InvalidInputError, match=cause):
        train(partial_run, **LONG_RUN | {"resume": True} | change)
    assert read_file_contents(partial_run) == before


def test_a_moved_run_resumes_and_a_finished_one_is_not_modified(reference_run, partial_run):
    moved = partial_run.rename(partial_run.with_name("élan 2"))
    assert read_run_results(train(moved, resume=True, **LONG_RUN)) == read_run_results(
        reference_run
    )
    before = read_file_contents(moved)
    train(moved, resume=True, **LONG_RUN)
    assert read_file_contents(moved) == before


def test_a_directory_is_written_by_one_run_at_a_time(tmp_path):
    with (
        run_directory.lock_run_directory(Settings(run_dir=str(tmp_path)), "first"),
        pytest.raises(InvalidInputError, match="in use by another run"),
    ):
        train(tmp_path, resume=True)


def test_runs_without_a_run_dir_get_separate_directories(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (train("", steps=1) for _ in range(2))
    assert first != second
    assert first.parent == second.parent == tmp_path / "runs"
