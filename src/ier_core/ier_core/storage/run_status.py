"""status.json: whether a run has ended, and how. Launch files import this module."""

import json
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from ier_core.storage.log_records import format_current_time
from ier_core.system.files import open_atomic

STATUS_FILE = "status.json"


class RunState(StrEnum):
    """The values of `state` in status.json."""

    RUNNING = "running"  # Or killed, if no process holds the run directory.
    FINISHED = "finished"
    STOPPED = "stopped"
    FAILED = "failed"


class RunStatus(NamedTuple):
    """`step` and `time` are those at which the run entered `state`."""

    state: RunState
    step: int = 0
    time: str = ""
    detail: str = ""


def write_status(run_directory: Path, state: RunState, step: int, detail: str = "") -> None:
    """Replace status.json atomically, with the current time."""
    values = {"state": state, "step": step, "time": format_current_time(), "detail": detail}
    with open_atomic(run_directory / STATUS_FILE) as file:
        file.write(json.dumps(values).encode() + b"\n")


def read_status(run_directory: Path) -> RunStatus | None:
    """Return the stored status, or None if status.json is missing or damaged."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        values = json.loads((run_directory / STATUS_FILE).read_bytes())
        return RunStatus(
            RunState(values["state"]), int(values["step"]), values["time"], values["detail"]
        )
    return None
