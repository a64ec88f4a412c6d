"""The location of a run directory's checkpoints. Launch files import this module."""

import zipfile
import zlib
from pathlib import Path

CHECKPOINT_DIRECTORY = "checkpoint"
# The exceptions that reading a missing or damaged .npz file can raise.
ZIP_ERRORS = (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


def list_manifests(checkpoint_directory: Path) -> list[Path]:
    """Return the manifests, newest first. A file manager's copies of them are not included."""
    return sorted(checkpoint_directory.glob(f"manifest-{'[0-9]' * 9}.npz"), reverse=True)
