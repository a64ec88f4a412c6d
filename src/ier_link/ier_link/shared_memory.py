"""Clean up after killed nodes, each of which leaves a 4 MB Fast DDS segment until a reboot."""

import fcntl
import time
from contextlib import suppress
from pathlib import Path

_MIN_AGE_SECONDS = 10  # A node that is starting makes its lock file before it locks it.


def remove_stale_segments(directory: Path = Path("/dev/shm")) -> None:
    """Remove the segments that no process holds, as `fastdds shm clean` does."""
    for lock in directory.glob(f"fastrtps_{'[0-9a-f]' * 16}_el"):
        with suppress(OSError), lock.open() as file:
            if time.time() - lock.stat().st_mtime > _MIN_AGE_SECONDS:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                lock.with_name(lock.name.removesuffix("_el")).unlink(missing_ok=True)
                lock.unlink()
