"""Stops and pauses as files, so that they outlast a process and a power cut."""

import os
from contextlib import suppress
from pathlib import Path

PAUSE_FILE, ENV_PAUSE_FILE = "paused.txt", "env_paused.txt"  # In a run directory.


class Latch:
    """A flag that is set while `path` exists. Several processes may set and clear it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def is_set(self) -> bool:
        return self.path.exists()

    @property
    def reason(self) -> str:
        """The text that the latch was set with. A crash may have left it empty."""
        with suppress(FileNotFoundError):
            return self.path.read_text("utf-8", "replace")
        return ""

    def set(self, reason: str) -> None:
        """Set the latch durably. If it is already set, its first `reason` is kept."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError), self.path.open("x", encoding="utf-8") as file:
            file.write(reason)
        for path in (self.path, self.path.parent):
            with suppress(FileNotFoundError):  # Another process has cleared it.
                descriptor = os.open(path, os.O_RDONLY)
                os.fsync(descriptor)
                os.close(descriptor)

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)


def get_state_directory() -> Path:
    """Return the directory of this user's state that belongs to no run."""
    from platformdirs import user_state_path  # Not before the emergency stop has been sent.

    return user_state_path("ier")
