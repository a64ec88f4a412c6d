"""Where a rig's pause is stored. Launch files import this module."""

import hashlib
import os
from pathlib import Path

from ier_core.system.latch import get_state_directory


def get_pause_file(rig_path: str) -> Path:
    """Return the file that exists while the rig of the file `rig_path` is paused."""
    digest = hashlib.sha256(os.fsencode(Path(rig_path).expanduser().resolve())).hexdigest()
    return get_state_directory() / f"pause-{digest[:16]}"
