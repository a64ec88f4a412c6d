"""Copy a run directory while it is being written, such that the copy is always resumable."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ier_core.storage.layout import CHECKPOINT_DIRECTORY
from ier_core.storage.run_status import STATUS_FILE
from ier_core.system.files import open_atomic
from ier_study.sweep.job_process import PAUSE_COMMANDS

Listing = dict[str, tuple[int, int]]  # By relative path: size in bytes, modification time in ns.


class SyncedDirectory:
    """A source or destination of `sync_directory`. File names are relative to `path`.

    Incoming files are staged beside `path`, so an interrupted transfer changes nothing.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._staging_path = path, path.with_name(f".{path.name}.incoming")

    def list_files(self) -> Listing:
        listing = {}
        for path in self.path.rglob("[!.]*"):
            with suppress(FileNotFoundError):
                if path.is_file():
                    stat = path.stat()
                    listing[str(path.relative_to(self.path))] = stat.st_size, stat.st_mtime_ns
        return listing

    def read_file(self, name: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.path / name).read_bytes()
        return None

    def begin_transfer(self) -> None:
        shutil.rmtree(self._staging_path, ignore_errors=True)
        self._staging_path.mkdir(parents=True)

    def stage_file(self, name: str, content: bytes) -> None:
        (self._staging_path / name).parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(self._staging_path / name) as file:
            file.write(content)

    def commit_transfer(self, staged_names: Sequence[str], deleted_names: Sequence[str]) -> None:
        """Move the staged files into `path` in the given order, then delete `deleted_names`."""
        if not self.path.exists():
            self._staging_path.rename(self.path)
            return
        for name in staged_names:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self._staging_path / name).replace(self.path / name)
        for name in deleted_names:
            (self.path / name).unlink(missing_ok=True)
        shutil.rmtree(self._staging_path)


def is_outdated(synced: Listing, current: Listing) -> bool:
    """Return whether a checkpoint has been made, or a pause has begun or ended, since `synced`."""
    has_pause_changed = not (synced.keys() ^ current.keys()).isdisjoint(PAUSE_COMMANDS)
    return has_pause_changed or _get_manifest_names(synced) != _get_manifest_names(current)


def sync_directory(
    source: SyncedDirectory, destination: SyncedDirectory, synced: Listing
) -> Listing:
    """Copy what has changed since `source` had the listing `synced`, and return the new listing.

    The status and the manifests refer to data in the other files, so they are read first and
    replaced last. Each changed file is copied in full, since a resume may have rewritten it.
    """
    initial_listing = source.list_files()
    manifest_names = _get_manifest_names(initial_listing)
    index_files = {name: source.read_file(name) for name in [STATUS_FILE, *manifest_names]}
    listing = source.list_files()
    if not initial_listing or _get_manifest_names(listing) != manifest_names:
        return synced  # The source is empty, or is writing a checkpoint.
    destination.begin_transfer()
    changed_names = [
        name for name in listing if name not in index_files and listing[name] != synced.get(name)
    ]
    staged_names = []
    for name in [*changed_names, *reversed(index_files)]:
        content = index_files[name] if name in index_files else source.read_file(name)
        if content is not None:
            destination.stage_file(name, content)
            staged_names.append(name)
    destination.commit_transfer(staged_names, [name for name in synced if name not in listing])
    return listing


def _get_manifest_names(listing: Listing) -> list[str]:
    return sorted(name for name in listing if name.startswith(f"{CHECKPOINT_DIRECTORY}/manifest-"))
