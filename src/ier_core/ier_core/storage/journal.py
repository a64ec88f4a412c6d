"""The authoritative copy of a log, from which its CSV file is generated."""

import json
import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import batched, islice
from pathlib import Path

from ier_core.storage.csv_log import Row
from ier_core.system.files import open_atomic, sync_file

_TAIL_BYTES = 4096
_BATCH_SIZE = 1024  # Lines per call of the JSON parser, whose overhead exceeds one line's cost.
_CHECKSUM_LENGTH = 9  # Eight hex digits and a space.


class Journal:
    """An append-only file with one row per line: the CRC-32 of a JSON object, then the object."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, row: Row) -> None:
        with self.path.open("ab") as file:
            file.write(_encode_line(row))

    def sync(self) -> None:
        with self.path.open("ab") as file:
            sync_file(file)

    def is_intact(self, row_count: int | None = None) -> bool:
        """Return whether the first `row_count` rows, or all and at least one, are valid."""
        validity = [_is_valid(line) for line in islice(self._read_lines(), row_count)]
        is_complete = bool(validity) if row_count is None else len(validity) == row_count
        return self.path.exists() and is_complete and all(validity)

    def read_rows(self) -> Iterator[Row]:
        """Yield the rows whose checksums match."""
        valid_lines = filter(_is_valid, self._read_lines())
        for lines in batched(valid_lines, _BATCH_SIZE):
            yield from _decode_lines(lines)

    def read_last_row(self) -> Row | None:
        """Return the last valid row among the last `_TAIL_BYTES`, without reading the rest."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            if lines := list(filter(_is_valid, file)):
                return _decode_lines(lines[-1:])[0]
        return None

    def truncate(self, row_count: int) -> None:
        """Keep only the first `row_count` lines."""
        os.truncate(self.path, sum(map(len, islice(self._read_lines(), row_count))))

    def rewrite(self, rows: Iterable[Row]) -> None:
        """Replace the content atomically. `rows` may be read lazily from this journal."""
        if lines := list(map(_encode_line, rows)):
            with open_atomic(self.path) as file:
                file.writelines(lines)
        else:
            self.path.write_bytes(b"")  # No fsync, which would delay the start of a run.

    def _read_lines(self) -> Iterator[bytes]:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            yield from file


def _encode_line(row: Row) -> bytes:
    return _add_checksum(json.dumps(row).encode() + b"\n")


def _decode_lines(lines: Iterable[bytes]) -> list[Row]:
    return json.loads(b"[%b]" % b",".join(line[_CHECKSUM_LENGTH:] for line in lines))


def _is_valid(line: bytes) -> bool:
    return line == _add_checksum(line[_CHECKSUM_LENGTH:])


def _add_checksum(text: bytes) -> bytes:
    return b"%08x %b" % (zlib.crc32(text), text)
