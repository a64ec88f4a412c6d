"""Real sweeps: on this machine's cores, and on a Ray cluster of two nodes on loopback."""

import os
import re
import secrets
import shlex
import signal
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
import yaml

from ier_bringup.cli import main
from ier_core.system import shutdown
from support.polling import wait_until
from support.runs import (
    DRIFT,
    SMALL,
    read_csv_rows,
    read_file_contents,
    read_run_results,
    run_ier,
    start_ier,
    train,
)
from support.studies import get_rows_by_method

SETTINGS = SMALL | {"hidden_sizes": [8, 8], "backend": "eager"}
OUTSIDE_SETTINGS = {
    "algorithm": "support.study_plugins:RewardWeightedRegression",
    "repetition": "support.study_plugins:CappedRepetition",
    "hidden_sizes": [256, 256],  # The default, since this learner does not support the setting.
    "step_size": 0.1,
    "note": "text",
    "repeat_cap": 2,
}


def write_sweep(directory, **settings):
    """Write a sweep file, and return the arguments that run it."""
    (directory / "sweep.yaml").write_text(yaml.safe_dump({"env": DRIFT} | SETTINGS | settings))
    return "sweep", str(directory / "sweep.yaml"), f"folder:={directory / 'runs'}"


def list_runs(directory):
    return sorted(path.parent for path in directory.glob("runs/*/*/seed*/config.yaml"))


def list_training_processes(sweep):
    children = psutil.Process(sweep.pid).children(recursive=True)
    with suppress(psutil.Error):
        return [child for child in children if "transport:=direct" in child.cmdline()]


def read_until(process, prefix):
    """Return the next output line that starts with `prefix`."""
    return next(line for line in process.stdout if line.startswith(prefix))


def get_resumed_step(run):
    events = read_csv_rows(run, "events.csv")
    return next(int(event["step"]) for event in events if event["kind"] == "resumed")


def test_killed_run_resumes_failed_run_is_listed_and_finished_run_is_skipped(
    tmp_path, monkeypatch, capsys
):
    settings = OUTSIDE_SETTINGS | {"steps": 400}
    arguments = write_sweep(tmp_path, env_options=[[], ["bonus=.inf"]], **settings)
    # The step time leaves time to kill the run before it finishes.
    with start_ier(*arguments, environment={"STEP_SECONDS": "0.003"}) as sweep:
        wait_until(lambda: any(len(read_csv_rows(run)) > 8 for run in list_runs(tmp_path)), 60)
        for process in list_training_processes(sweep):
            if "env_options:=[]" in process.cmdline():
                process.kill()
        output = sweep.communicate()[0]
    assert sweep.returncode == 1
    assert "Killed, and resumed" in output and "1 of 2 runs finished" in output
    assert "seed0: the Env gave inf as the reward at step 1." in output.splitlines()[-1]
    (run,) = filter(read_csv_rows, list_runs(tmp_path))
    assert get_resumed_step(run) > 0
    expected_run = train(tmp_path / "uninterrupted", **SETTINGS | settings)
    assert read_run_results(run) == read_run_results(expected_run)
    assert get_rows_by_method(tmp_path / "runs", "repeats").keys() == {"CAP-RWR 2/b"}

    original_contents = read_file_contents(run)
    monkeypatch.setattr(shutdown, "install_signal_handlers", lambda: None)
    assert main([*arguments, "env_options:=[]"]) == 0
    assert read_file_contents(run) == original_contents
    output = capsys.readouterr().out
    assert "0 of 1 runs to do" in output and "differ from the file" not in output


def test_pause_notice_has_the_resume_command_and_sigint_saves_the_run(tmp_path):
    env = {"env": "support.faulting_env:Faulting-v0", "env_options": ["fault_count=20"]}
    arguments = write_sweep(tmp_path, steps=10**6, seed=[1, 2], workers=1, **env)
    with start_ier(*arguments) as sweep:
        notice = read_until(sweep, "Paused: ")
        (run,) = list_runs(tmp_path)
        assert "20 faults in a row" in notice and not read_csv_rows(run, "eval.csv")
        _, *resume_arguments = shlex.split(re.search("`(.*)`", notice)[1])
        assert resume_arguments == ["resume", str(run)]
        assert run_ier(*resume_arguments)[0] == 0
        read_until(sweep, "Resumed: ")
        wait_until(lambda: read_csv_rows(run, "eval.csv"), 60)
        processes = list_training_processes(sweep)
        os.killpg(sweep.pid, signal.SIGINT)
        assert "The same command resumes" in sweep.stdout.read()
        assert sweep.wait() == 0
    assert list_runs(tmp_path) == [run]
    assert read_csv_rows(run, "events.csv")[-1]["kind"] == "stopped"
    assert processes and not any(process.is_running() for process in processes)


@pytest.fixture
def cluster(monkeypatch):
    """A Ray cluster whose head node has no cores."""
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps it on loopback.
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RES_OPTIONS", "attempts:0")  # Its metrics server would query DNS.
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    with TemporaryDirectory() as home:  # Short enough for the paths of Ray's sockets.
        # Without this file, Ray queries the cloud metadata services.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        for name in ("HOME", "TMPDIR"):
            monkeypatch.setenv(name, home)
        ray_cluster = pytest.importorskip("ray.cluster_utils").Cluster()
        try:
            ray_cluster.add_node(num_cpus=0, include_dashboard=False)
            yield ray_cluster
        finally:
            ray_cluster.shutdown()


def test_ray_run_survives_node_failure_and_is_copied_to_the_driver(tmp_path, cluster, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("STEP_SECONDS", "0.1")  # The run cannot finish on this node.
        failing_node = cluster.add_node(num_cpus=1)
    settings = {"steps": 200, "warmup_steps": 5, "checkpoint_every": 15}
    settings |= {"sil": True, "sil_period": 9, "sil_updates": 2}
    with start_ier(*write_sweep(tmp_path, **settings), f"cluster:={cluster.address}") as sweep:
        pattern = "runs/*/*/seed0/checkpoint/manifest-*[2-9].npz"  # The first is that of step 0.
        wait_until(lambda: any(tmp_path.glob(pattern)) or sweep.poll() is not None, 90)
        assert sweep.poll() is None, sweep.stdout.read()
        assert not list_training_processes(sweep)
        cluster.remove_node(failing_node, allow_graceful=False)
        cluster.add_node(num_cpus=1)
        expected_run = train(tmp_path / "uninterrupted", **SETTINGS | settings)
        output = sweep.communicate()[0]
    assert sweep.returncode == 0 and "Killed, and resumed" in output, output
    (run,) = list_runs(tmp_path)
    assert get_resumed_step(run) > 0
    assert read_run_results(run) == read_run_results(expected_run)
