"""A run's directory: its logs, its progress, and the lock that allows one writer at a time."""

import errno
import fcntl
import re
import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain, count
from pathlib import Path
from typing import IO, Any

from ier_core.config import config_file
from ier_core.config.settings import Settings
from ier_core.errors import Failure, InvalidInputError
from ier_core.storage import migration
from ier_core.storage.csv_log import Row
from ier_core.storage.log_records import Episode, Evaluation, Event
from ier_core.storage.run_log import RunLog
from ier_core.storage.run_status import RunState, RunStatus, read_status
from ier_core.system.files import open_atomic

FINAL_POLICY_FILE, BEST_POLICY_FILE = "policy_final.npz", "policy_best.npz"
_LOCK_FILE = ".lock"
_IN_PLACE_WRITE_PATTERNS = ("*.csv", "env", "checkpoint/*")
_LOCK_TIMEOUT = 2.0  # Seconds. The nodes of a killed run keep the lock until they detect the kill.
_LOCK_POLL_PERIOD = 0.05


class RunDirectory:
    """The logs of the run at `path`. Constructing one accesses no file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.episodes = RunLog(path / "episodes.csv", Episode.COLUMNS)
        self.evaluations = RunLog(path / "eval.csv", Evaluation.COLUMNS)
        self.steps = RunLog(path / "steps.csv")
        self.events = RunLog(path / "events.csv", Event.COLUMNS)
        self.checkpointed_logs = self.episodes, self.evaluations, self.steps

    def write_config(self, values: Mapping[str, Any], env_files: Mapping[str, str]) -> list[str]:
        """Write `values` to config.yaml, and `env_files` (text by file name) to env/.

        Returns a description of each value that differs from the previous config.yaml.
        """
        previous = None if config_file.is_unused(self.path) else config_file.read_config(self.path)
        config_file.write_config(self.path, values)
        for name, text in env_files.items():
            destination = self.path / "env" / Path(name).name
            destination.parent.mkdir(exist_ok=True)
            with open_atomic(destination) as file:
                file.write(text.encode())
        compared_values = {name: value for name, value in values.items() if name != "resume"}
        return config_file.list_differences(previous, compared_values) if previous else []


@contextmanager
def lock_run_directory(settings: Settings, env_name: str) -> Iterator[RunDirectory]:
    """Create the run's directory if necessary, and lock it until the block ends.

    Without `settings.run_dir`, it is a new directory in runs/ whose name starts with `env_name`.
    """
    with _translate_write_errors("run_dir"):
        if settings.run_dir:
            path = Path(settings.run_dir).absolute()
            existed = path.exists()
        else:
            path, existed = _create_default_directory(settings, env_name), False
    with translate_disk_full(path), lock_directory(path, "run_dir"):
        if not settings.resume:  # Another run may have used it since the settings were validated.
            config_file.validate_unused(path)
        _reject_symbolic_links(path)
        is_new = config_file.is_unused(path)
        try:
            yield RunDirectory(path)
        except InvalidInputError:
            # An invalid Env may be detected only at its first step. Remove the run's files, so
            # that the same command succeeds once the Env is corrected.
            if is_new and get_status(path).step == 0:
                for entry in path.iterdir():
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
                if not existed:
                    path.rmdir()
            raise


@contextmanager
def lock_directory(path: Path, setting_name: str) -> Iterator[None]:
    """Create `path` if necessary, and lock it until the block ends. Errors name `setting_name`."""
    with _translate_write_errors(setting_name):
        path.mkdir(parents=True, exist_ok=True)
        lock_file = (path / _LOCK_FILE).open("a")
    with lock_file:
        _acquire_lock(lock_file, f"{setting_name} {path}")
        yield


def is_locked(path: Path) -> bool:
    """Return whether a process holds the lock of the directory at `path`."""
    try:
        with (path / _LOCK_FILE).open() as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


@contextmanager
def translate_disk_full(path: Path) -> Iterator[None]:
    """Convert ENOSPC and EDQUOT in the block to a Failure that names `path` and the remedy."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise Failure(
            f"the disk that holds {path} is full. Free some space, then continue with resume:=true."
        ) from None


def read_log(path: Path, name: str, columns: Collection[str] = ()) -> list[Row]:
    """Return the rows of the log `name`, such as eval.csv, of the run at `path`."""
    return RunLog(path / name, columns).read_rows()


def get_status(path: Path) -> RunStatus:
    """Return the stored status of the run at `path`, or derive it if none is readable."""
    return read_status(path) or migration.derive_status(path)


def get_finished_step(path: Path) -> int:
    """Return the step at which the run at `path` finished, or 0 if it has not finished."""
    status = get_status(path)
    return status.step if status.state == RunState.FINISHED else 0


def get_current_step(path: Path) -> int:
    """Return the final step of the run at `path`, or else that of its last logged episode, or 0."""
    if step := get_finished_step(path):
        return step
    if last_episode := RunDirectory(path).episodes.journal.read_last_row():
        return int(last_episode["step"])
    with suppress(InvalidInputError):
        return max(
            (int(row["step"]) for row in read_log(path, "episodes.csv", ["step"])), default=0
        )
    return 0


def validate_step_count(steps: int, completed_steps: int) -> None:
    """Raise InvalidInputError if the setting `steps` is below a run's `completed_steps`."""
    if steps < completed_steps:
        raise InvalidInputError(
            f"steps cannot be {steps}: this run has taken {completed_steps}. Give at least that."
        )


def _reject_symbolic_links(path: Path) -> None:
    """A run directory may be untrusted, and a write through a link could change any file."""
    for entry in chain.from_iterable(map(path.glob, _IN_PLACE_WRITE_PATTERNS)):
        if entry.is_symlink():
            raise InvalidInputError(
                f"{entry} is a symbolic link. Replace it with a copy of its target."
            )


@contextmanager
def _translate_write_errors(setting_name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InvalidInputError(
            f"{setting_name} cannot be written: {error}. Give another directory."
        ) from None


def _acquire_lock(lock_file: IO[str], description: str) -> None:
    deadline = time.monotonic() + _LOCK_TIMEOUT
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(_LOCK_POLL_PERIOD)
    raise InvalidInputError(
        f"{description} is in use by another run. Stop it, or give another directory."
    )


def _create_default_directory(settings: Settings, env_name: str) -> Path:
    name = re.sub(r"[^\w-]", "_", f"{env_name}-{settings.method.lower()}-seed{settings.seed}")
    name += f"-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in count(1):
        path = Path("runs", name if attempt == 1 else f"{name}-{attempt}").absolute()
        with suppress(FileExistsError):
            path.mkdir(parents=True)
            break
        if not path.parent.is_dir():
            raise NotADirectoryError(f"{path.parent} is not a directory")
    return path
