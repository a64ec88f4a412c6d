"""spaces.json: the descriptions of the observation and action spaces of a run's Env."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ier_core.errors import InvalidInputError
from ier_core.system.files import open_atomic

SPACES_FILE = "spaces.json"


def write_spaces(run_directory: Path, descriptions: Mapping[str, Any]) -> None:
    """Store `descriptions`, which is an `EnvMetadata.spaces`."""
    with open_atomic(run_directory / SPACES_FILE) as file:
        file.write(json.dumps(descriptions).encode() + b"\n")


def read_spaces(run_directory: Path) -> dict[str, Any]:
    """Return the stored descriptions. A run from a release without this file has none."""
    path = run_directory / SPACES_FILE
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(
            f"{path} is damaged: {error}. Restore it, or delete it to work with flat vectors."
        ) from None
