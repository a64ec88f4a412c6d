"""One attempt at a job, as an `ier` subprocess on this machine."""

import os
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile

from ier_core.storage.run_directory import get_current_step
from ier_core.system import shutdown
from ier_core.system.console import format_command, get_logger
from ier_core.system.latch import ENV_PAUSE_FILE, PAUSE_FILE, Latch
from ier_study.sweep.jobs import JobState, JobStatus

logger = get_logger(__name__)

PAUSE_COMMANDS = {ENV_PAUSE_FILE: "reset", PAUSE_FILE: "resume"}  # What ends each stored pause.
_STDERR_TAIL_BYTES = 4096


class LocalJobProcess:
    """Runs `ier ARGV`, which resumes `directory`. It saves and exits if this process dies.

    With `show_output`, the run's stdout and its warnings reach the console.
    """

    def __init__(self, argv: Sequence[str], directory: Path, show_output: bool = False) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory, self._show_output = directory, show_output
        self._stderr = TemporaryFile()  # noqa: SIM115 (See close.)
        self._forwarded_bytes = 0
        self._process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                "ier_bringup",
                *argv,
                f"run_dir:={directory}",
                "resume:=1",
            ],
            env=os.environ | {shutdown.SUPERVISOR_VARIABLE: str(os.getpid())},
            stdin=subprocess.DEVNULL,
            stdout=None if show_output else subprocess.DEVNULL,
            stderr=self._stderr,
            start_new_session=True,  # Only the sweep receives Ctrl-C, and it calls `stop`.
        )

    def poll(self) -> JobStatus:
        exit_code = self._process.poll()
        step = get_current_step(self._directory)
        if self._show_output:
            self._forward_warnings()
        if exit_code is None:
            notice = _describe_pauses(self._directory)
            return JobStatus(JobState.PAUSED if notice else JobState.RUNNING, step, notice)
        if exit_code <= 0:
            return JobStatus(JobState.KILLED if exit_code else JobState.EXITED, step)
        tail = self._read_stderr(max(0, self._get_stderr_size() - _STDERR_TAIL_BYTES))
        last_line = tail.decode(errors="replace").strip().rpartition("\n")[2]
        return JobStatus(JobState.FAILED, step, last_line.removeprefix("error: "))

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def close(self) -> None:
        self.stop()
        self._stderr.close()

    def _forward_warnings(self) -> None:
        *lines, _ = self._read_stderr(self._forwarded_bytes).split(b"\n")
        for line in lines:
            self._forwarded_bytes += len(line) + 1
            if line.startswith(b"warning: "):
                logger.warning(line.removeprefix(b"warning: ").decode(errors="replace"))

    def _get_stderr_size(self) -> int:
        return os.fstat(self._stderr.fileno()).st_size

    def _read_stderr(self, offset: int) -> bytes:
        """Read from `offset` to the end, without moving the file position that the child shares."""
        return os.pread(self._stderr.fileno(), self._get_stderr_size() - offset, offset)


def _describe_pauses(directory: Path) -> str:
    """Return the reason of each stored pause with the command that ends it, or an empty string."""
    return " ".join(
        f"{latch.reason} To continue, run "
        f"{format_command(f'{command} {shlex.quote(str(directory))}')}."
        for name, command in PAUSE_COMMANDS.items()
        if (latch := Latch(directory / name)).is_set
    )
