"""`ier status`."""

from collections.abc import Mapping
from pathlib import Path

from ier_core.storage.status_summary import summarize_run
from ier_core.system.console import print_line


def print_status(run_directory: Path, arguments: Mapping[str, str]) -> None:
    """Run `ier status` on `run_directory`."""
    print_line(summarize_run(run_directory))
