"""The checks that a resume makes before it loads the replay buffer or overwrites a file."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ier_core.errors import InvalidInputError
from ier_core.storage.checkpoints import Manifest
from ier_core.storage.layout import CHECKPOINT_DIRECTORY
from ier_core.storage.npz_io import CorruptFileError
from ier_core.storage.policy_files import PolicyFile
from ier_core.storage.run_directory import (
    BEST_POLICY_FILE,
    FINAL_POLICY_FILE,
    RunDirectory,
    get_finished_step,
    validate_step_count,
)
from ier_core.storage.run_status import RunState, write_status
from ier_core.system.console import get_logger

logger = get_logger(__name__)


def confirm_finished(run_directory: RunDirectory, manifest: Manifest | None, steps: int) -> bool:
    """Return whether the run has finished at `steps`; if so, repair its status and CSV files.

    `manifest` is the newest valid one. Raises if continuing from it would discard a result.
    """
    path = run_directory.path
    final_policy = PolicyFile(path / FINAL_POLICY_FILE, "step")
    if manifest is None:
        if _has_results(run_directory, final_policy):
            raise CorruptFileError(
                f"no checkpoint is valid: {path / CHECKPOINT_DIRECTORY} has no manifest."
            )
        return False
    if steps != manifest.get("finished_at"):
        completed_steps: int = manifest.get("finished_at") or manifest["rows"]
        validate_step_count(steps, int(max(completed_steps, final_policy.value)))
        return False
    if get_finished_step(path) != steps:  # The process was killed after its last checkpoint.
        write_status(path, RunState.FINISHED, steps, f"{steps} steps.")
    for log in (*run_directory.checkpointed_logs, run_directory.events):
        if log.journal.path.exists():
            for notice in log.restore():
                logger.info("%s", notice)
    return True


@contextmanager
def suggest_init_from(run_directory: Path) -> Iterator[None]:
    """Convert a CorruptFileError in the block to an InvalidInputError that gives the remedies."""
    try:
        yield
    except CorruptFileError as error:
        raise InvalidInputError(
            f"cannot resume, because {error} Restore {CHECKPOINT_DIRECTORY}/, or start a new run "
            f"from this one's networks with init_from:={shlex.quote(str(run_directory))}."
        ) from None


def _has_results(run_directory: RunDirectory, final_policy: PolicyFile) -> bool:
    """Return False for a run that was killed before its first manifest.

    Such a run has at most a final policy of step 0.
    """
    has_policy = final_policy.path.exists() and final_policy.value != 0
    with suppress(InvalidInputError):  # A log that cannot be parsed may hold results too.
        has_rows = any(log.read_rows() for log in run_directory.checkpointed_logs)
        return has_policy or has_rows or (run_directory.path / BEST_POLICY_FILE).exists()
    return True
