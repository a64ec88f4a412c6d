import sys
from contextlib import closing

import pytest

from ier_study.sweep.job_process import LocalJobProcess
from ier_study.sweep.jobs import JobState, JobStatus
from support.polling import wait_until


@pytest.mark.parametrize("show_output", [False, True])
@pytest.mark.parametrize(
    ("last_command", "expected_status"),
    [
        ("exit 0", JobStatus(JobState.EXITED, 0)),
        ("kill -KILL $$", JobStatus(JobState.KILLED, 0)),
        ("echo 'error: no room.' >&2; exit 1", JobStatus(JobState.FAILED, 0, "no room.")),
    ],
)
def test_exit_gives_the_job_state_and_warnings_are_shown_once_if_requested(
    tmp_path, monkeypatch, capsys, last_command, expected_status, show_output
):
    script = tmp_path / "python"
    script.write_text(f"#!/bin/sh\nprintf 'warning: 90%% full\\nother\\n' >&2\n{last_command}")
    script.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(script))
    with closing(LocalJobProcess([], tmp_path / "run", show_output)) as process:
        wait_until(lambda: not process.poll().state.is_active)
        assert process.poll() == expected_status
    assert capsys.readouterr().err == "warning: 90% full\n" * show_output
