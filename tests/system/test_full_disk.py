"""A real disk, small enough to fill."""

import shutil
import subprocess
import sys

import pytest

from support.runs import build_argv, read_run_results, run_ier, train

SETTINGS = {"steps": 1500, "checkpoint_every": 200, "eval_every": 0, "updates_per_step": 0}
# The disk lasts as long as the shell, so its content is copied out.
TMPFS_SCRIPT = 'd=$1; mount -t tmpfs -o size=$0 none "$d" || exit 99; shift; "$@"; code=$?; '
TMPFS_SCRIPT += 'cp -r "$d" "$d-copy"; exit $code'


@pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode,
    reason="needs user namespaces, to mount a disk",
)
@pytest.mark.parametrize("size", ["12k", "104k"], ids=["before a checkpoint", "after some"])
def test_a_full_disk_is_reported_and_the_run_resumes_once_there_is_space(tmp_path, size):
    (disk := tmp_path / "disk").mkdir()
    shell = "unshare", "-rm", "sh", "-c", TMPFS_SCRIPT, size, disk
    settings = SETTINGS | {"transport": "direct", "notify": "echo notified: $IER_DETAIL"}
    code, output = run_ier(
        "sim",
        *build_argv(disk / "run", **settings),
        program=(*shell, sys.executable, "-m", "ier_bringup"),
    )
    assert (code, "Traceback" in output) == (1, False), output
    assert f"error: the disk that holds {disk / 'run'} is full" in output
    assert size == "12k" or "notified: the disk" in output
    resumed = train(tmp_path / "disk-copy/run", resume=True, **SETTINGS)
    assert read_run_results(resumed) == read_run_results(
        train(tmp_path / "uninterrupted", **SETTINGS)
    )
