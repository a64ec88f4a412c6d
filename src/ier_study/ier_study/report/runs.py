"""Find the run directories under a root, and read each with the reader of its format."""

import os
from collections.abc import Iterator
from pathlib import Path

from ier_core.errors import InvalidInputError
from ier_study.report.readers import cares, native
from ier_study.report.run_results import RunResults


def find_runs(root: Path) -> Iterator[Path]:
    """Yield each run directory once. Follows symbolic links, and skips hidden directories."""
    visited_paths = set()
    for path, subdirectories, file_names in os.walk(root, followlinks=True):
        subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
        if (real_path := os.path.realpath(path)) in visited_paths:
            subdirectories.clear()
            continue
        visited_paths.add(real_path)
        if native.has_run_files(file_names) or cares.is_run_directory(Path(path)):
            subdirectories.clear()
            yield Path(path)


def read_run(directory: Path) -> RunResults:
    """Read a run of any supported format. Raises InvalidInputError if it is unreadable."""
    try:
        return (cares.read_run if cares.is_run_directory(directory) else native.read_run)(directory)
    except KeyError as missing_key:
        raise InvalidInputError(f"its settings lack {missing_key}.") from None
    except (OSError, ValueError, RecursionError) as error:
        raise InvalidInputError(str(error)) from None
