"""Checkpoints. Each is a manifest of the small state and of the length of each append-only file."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ier_core.config.stored_keys import FORMAT_VERSION
from ier_core.replay.replay_buffer import ReplayBuffer
from ier_core.storage import migration, npz_io
from ier_core.storage.csv_log import Row
from ier_core.storage.layout import list_manifests
from ier_core.storage.log_records import EpisodeMode
from ier_core.storage.npz_io import CorruptFileError
from ier_core.storage.replay_segments import ReplaySegmentStore, list_segments
from ier_core.storage.run_log import RunLog

Manifest = dict[str, Any]
_RETAINED_MANIFEST_COUNT = 2


class CheckpointManager:
    """Saves and loads the checkpoints in `directory`, which cover `replay` and `logs`.

    It keeps the last two, so that a run can resume if one is damaged.
    """

    def __init__(self, directory: Path, replay: ReplayBuffer, logs: Sequence[RunLog]) -> None:
        self._directory, self._replay, self._logs = directory, replay, logs
        self.segments = ReplaySegmentStore(directory, replay)
        # Both are of the manifest that was last saved or loaded.
        self._serial_number = self._saved_row_count = 0
        self._manifest_errors: list[str] = []

    def create_manifest(self, state: dict[str, Any]) -> Manifest:
        """Return a manifest of `state` and the files' current lengths, to save now or later."""
        return {
            "format_version": FORMAT_VERSION,
            "state": state,
            "rows": self._replay.added,
            "checksums": dict(self.segments.checksums),
            "row_counts": {log.path.name: log.row_count for log in self._logs},
        }

    def save(self, manifest: Manifest) -> None:
        """Sync the files that `manifest` covers, write it, and delete what is no longer needed."""
        self.segments.sync()
        for log in self._logs:
            log.journal.sync()
        npz_io.save_tree(self._directory / f"manifest-{self._serial_number + 1:09}.npz", manifest)
        self._serial_number += 1
        for path in list_manifests(self._directory)[_RETAINED_MANIFEST_COUNT:]:
            path.unlink()
        self.segments.prune(self._saved_row_count)
        self._saved_row_count = manifest["rows"]

    def read_latest(self) -> Manifest | None:
        """Return the newest valid manifest, or None if none was ever written."""
        if not self._manifests and self._manifest_errors:
            raise CorruptFileError(f"no checkpoint is valid: {'; '.join(self._manifest_errors)}.")
        return next(iter(self._manifests.values()), None)

    def load(self, on_damage: Callable[[str], None]) -> Manifest | None:
        """Fill the replay buffer from a checkpoint, and return its manifest if there is one.

        That is the newest checkpoint, unless its damaged rows all follow an intact one that is past
        step 0. Otherwise, damaged rows are excluded from the buffer. `on_damage` is called with a
        message for each damaged file.
        """
        if (latest := self.read_latest()) is None:
            return None
        if latest["rows"] and not any(list_segments(self._directory)):
            raise CorruptFileError(
                f"no checkpoint is valid: {self._directory} has no replay-*.f32 file."
            )
        for error in self._manifest_errors:
            on_damage(f"{error}, so the checkpoint before it is used.")
        newest, *older = self._manifests
        damaged_rows = self._load_replay(newest)
        consequence = "They are excluded from training, and the run continues with the other rows."
        first_damaged = min((indices[0] for indices in damaged_rows.values()), default=0)
        if older and 0 < self._manifests[older[0]]["rows"] <= first_damaged:
            if self._load_replay(older[0]):
                self._load_replay(newest)
            else:
                consequence = "They are not in the checkpoint before it, which is used."
        for path, indices in damaged_rows.items():
            on_damage(
                f"{path} is damaged: {len(indices)} rows, from step {indices[0] + 1} to "
                f"{indices[-1] + 1}, are missing or fail their checksum. {consequence}"
            )
        return self._manifests[self._serial_number]

    def truncate_to_manifest(self, manifest: Manifest | None) -> list[str]:
        """Delete what was written after the `manifest` that `load` returned; return notices."""
        for path in list_manifests(self._directory):
            if _parse_serial_number(path) > self._serial_number:
                path.unlink()
        self.segments.truncate(manifest["rows"] if manifest else 0)
        notices = []
        for log in self._logs:
            if manifest:
                row_count = manifest["row_counts"].get(log.path.name)
                notices += log.restore(row_count, partial(_precedes_checkpoint, manifest))
            else:
                notices += log.restore()
        return notices

    @cached_property
    def _manifests(self) -> dict[int, Manifest]:
        """The valid manifests at start-up by serial number, newest first."""
        manifests: dict[int, Manifest] = {}
        for path in list_manifests(self._directory):
            try:
                manifests[_parse_serial_number(path)] = npz_io.load_tree(path)
            except CorruptFileError as error:
                if not manifests:  # Damage to one that is older than a valid one has no effect.
                    self._manifest_errors.append(str(error))
        return manifests

    def _load_replay(self, serial_number: int) -> dict[Path, list[int]]:
        """Load the rows of one manifest, and return the indices of the damaged ones by file."""
        manifest = self._manifests[serial_number]
        migration.upgrade_manifest(manifest, self._directory, self._replay.rows.shape[1])
        self._serial_number, self._saved_row_count = serial_number, manifest["rows"]
        return self.segments.load(manifest["rows"], manifest["checksums"])


def _precedes_checkpoint(manifest: Mapping[str, Any], row: Row) -> bool:
    """Return whether `row` of episodes.csv, eval.csv or steps.csv was logged before `manifest`."""
    state, step = manifest["state"], int(row["step"])
    pending_steps = [pending_step for pending_step, _ in state["evaluations_due"]]
    if "mode" not in row:  # In eval.csv, `episode` counts within one evaluation.
        return step <= manifest["rows"] and step not in pending_steps
    if row["mode"] == EpisodeMode.EVAL and pending_steps and step == manifest["rows"]:
        return False
    return int(row["episode"]) <= state["episodes"]


def _parse_serial_number(manifest_path: Path) -> int:
    return int(manifest_path.stem.removeprefix("manifest-"))
