"""The replay buffer on disk. Rows are only appended, so a checkpoint's cost does not grow.

A row's index counts all rows that the run has added, from 0.
"""

import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ier_core.replay.replay_buffer import ReplayBuffer
from ier_core.replay.transitions import Array
from ier_core.system.files import sync_file

CHECKSUM_SUFFIX, CHECKSUM_TYPE = ".crc", np.dtype("<u4")
_READER_THREAD_COUNT = 4  # Page faults in newly allocated memory take longer than the disk reads.


class ReplaySegmentStore:
    """The rows of `replay` as files of raw float32 in `directory`, named by their first index.

    `checksums` maps each file's name to its CRC-32 so far, and detects damage. The .crc file beside
    a segment holds that value after each row, and is read only to find which rows are damaged.
    """

    def __init__(self, directory: Path, replay: ReplayBuffer) -> None:
        self._directory, self._replay = directory, replay
        self._capacity, self._row_bytes = replay.capacity, replay.rows[0].nbytes
        self._rows_per_segment = min(max(self._capacity // 8, 256), 65_536)
        self._open_files: tuple[BinaryIO, ...] = ()  # The current segment and its .crc file.
        self._segment_name = ""
        self.checksums: dict[str, int] = {}

    def append(self, row: Array) -> None:
        """Write the `row` that the replay buffer has just added."""
        index = self._replay.added - 1
        if not self._open_files or index % self._rows_per_segment == 0:
            self._open_segment(index)
        checksum = zlib.crc32(row.data, self.checksums[self._segment_name])
        self.checksums[self._segment_name] = checksum
        segment_file, checksum_file = self._open_files
        segment_file.write(row.data)
        checksum_file.write(checksum.to_bytes(CHECKSUM_TYPE.itemsize, "little"))

    def sync(self) -> None:
        for file in self._open_files:
            sync_file(file)

    def close(self) -> None:
        self.sync()
        for file in self._open_files:
            file.close()
        self._open_files = ()

    def load(self, row_count: int, checksums: Mapping[str, int]) -> dict[Path, list[int]]:
        """Fill the buffer as it was after `row_count` rows. Return the damaged indices by file."""
        self.checksums, oldest = dict(checksums), max(0, row_count - self._capacity)
        length = self._rows_per_segment
        index_ranges = [
            range(max(first, oldest), min(first + length, row_count))
            for first in range(oldest - oldest % length, row_count, length)
        ]
        with ThreadPoolExecutor(_READER_THREAD_COUNT) as pool:
            damaged = list(filter(None, pool.map(self._load_segment, index_ranges)))
        self._replay.mark_filled(row_count, [index for indices in damaged for index in indices])
        return {self._get_segment_path(indices[0]): indices for indices in damaged}

    def truncate(self, row_count: int) -> None:
        """Delete the segments after `row_count` rows. The next `append` shortens the last one."""
        for first, path in list_segments(self._directory):
            if first >= row_count:
                self._delete_segment(path)

    def prune(self, row_count: int) -> None:
        """Delete the segments that the buffer had overwritten entirely after `row_count` rows."""
        for first, path in list_segments(self._directory):
            if first + self._rows_per_segment <= row_count - self._capacity:
                self._delete_segment(path)

    def _open_segment(self, index: int) -> None:
        """Open the files of row `index`, truncated so that this row is the next."""
        self.close()
        path, row_count = self._get_segment_path(index), index % self._rows_per_segment
        self._segment_name = path.name
        self.checksums.setdefault(path.name, 0)
        self._open_files = path.open("ab"), path.with_suffix(CHECKSUM_SUFFIX).open("ab")
        segment_file, checksum_file = self._open_files
        segment_file.truncate(row_count * self._row_bytes)
        checksum_file.truncate(row_count * CHECKSUM_TYPE.itemsize)

    def _delete_segment(self, path: Path) -> None:
        path.with_suffix(CHECKSUM_SUFFIX).unlink(missing_ok=True)
        path.unlink()
        self.checksums.pop(path.name, None)

    def _load_segment(self, indices: range) -> list[int]:
        """Read the rows at `indices`, all of one segment, and return the damaged indices."""
        path, ring = self._get_segment_path(indices.start), self._replay.rows
        if not path.exists():
            return list(indices)
        offset = indices.start % self._rows_per_segment
        before_wrap = ring[indices.start % len(ring) :][: len(indices)]
        after_wrap = ring[: len(indices) - len(before_wrap)]
        with path.open("rb") as file:
            checksum = zlib.crc32(file.read(offset * self._row_bytes))
            for rows in filter(len, (before_wrap, after_wrap)):
                file.readinto(rows.data)
                checksum = zlib.crc32(rows.data, checksum)
            read_count = max(0, file.tell() // self._row_bytes - offset)
        if read_count == len(indices) and checksum == self.checksums.get(path.name):
            return []
        return self._find_damaged_rows(indices, read_count)

    def _find_damaged_rows(self, indices: range, read_count: int) -> list[int]:
        path, ring = self._get_segment_path(indices.start), self._replay.rows
        checksums = [0, *read_running_checksums(path)][indices.start % self._rows_per_segment :]
        valid_indices = {
            index
            for index, before, after in zip(
                indices[:read_count], checksums, checksums[1:], strict=False
            )
            if zlib.crc32(ring[index % len(ring)].data, before) == after
        }
        expected_checksum = self.checksums.get(path.name)
        if indices[-1] in valid_indices and checksums[len(indices)] != expected_checksum:
            return list(indices)  # The segment and its .crc file are both from another run.
        return [index for index in indices if index not in valid_indices]

    def _get_segment_path(self, index: int) -> Path:
        return self._directory / f"replay-{index - index % self._rows_per_segment:012}.f32"


def list_segments(directory: Path) -> Iterator[tuple[int, Path]]:
    """Yield the index of each segment's first row with its path, in ascending order."""
    for path in sorted(directory.glob(f"replay-{'[0-9]' * 12}.f32")):
        yield int(path.stem.removeprefix("replay-")), path


def read_running_checksums(segment: Path) -> list[int]:
    """Return the CRC-32 of `segment` after each row, or no values if its .crc file is missing."""
    with suppress(FileNotFoundError):
        return np.fromfile(segment.with_suffix(CHECKSUM_SUFFIX), CHECKSUM_TYPE).tolist()
    return []
