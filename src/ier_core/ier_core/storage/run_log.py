"""A run's log: a journal that the run reads back, and a CSV copy that users may edit."""

from collections.abc import Callable, Collection, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from ier_core.errors import InvalidInputError
from ier_core.storage.csv_log import Row, format_cell, format_line, format_row, read_rows
from ier_core.storage.journal import Journal
from ier_core.storage.layout import CHECKPOINT_DIRECTORY


class RunLog:
    """`path` is the CSV file. Without `columns`, it does not exist before the first row.

    A key that first appears in a later row becomes a new last column. Call `restore` before `add`.
    """

    def __init__(self, path: Path, columns: Collection[str] = ()) -> None:
        self.path, self._fixed_columns = path, columns
        self.journal = Journal(path.parent / CHECKPOINT_DIRECTORY / f"{path.stem}.journal")
        self.row_count = self._csv_size = 0
        self._columns = dict.fromkeys(columns)

    def read_rows(self) -> list[Row]:
        """Return the journal's rows, or those of the CSV file if the journal lacks any."""
        rows = list(self.journal.read_rows())
        try:
            if not self.journal.is_intact():
                return max(rows, read_rows(self.path, self._fixed_columns), key=len)
        except InvalidInputError:
            if not rows:
                raise
        return rows

    def add(self, values: Mapping[str, Any]) -> None:
        """Append a row. If the CSV file was edited, it is backed up and written again."""
        row = format_row(values)
        with self.path.open("ab") as file:
            is_appendable = file.tell() == self._csv_size
            if is_appendable and row.keys() <= self._columns.keys():
                self.journal.append(row)
                self._csv_size += file.write(self._encode_row(row))
                self.row_count += 1
                return
        self._back_up_edits()
        self.journal.append(row)
        self._write_csv()

    def restore(
        self, row_count: int | None = None, is_retained: Callable[[Row], bool] = bool
    ) -> list[str]:
        """Keep the first `row_count` rows, rewrite the CSV file, and return notices for the user.

        If `row_count` is None or the journal is damaged, keep the rows that pass `is_retained`.
        """
        self.journal.path.parent.mkdir(exist_ok=True)
        is_intact = self.journal.is_intact(row_count)
        notices = [] if is_intact else self._rebuild_journal()
        notices += self._back_up_edits()
        if is_intact and row_count is not None:
            self.journal.truncate(row_count)
        else:
            self.journal.rewrite(filter(is_retained, self.journal.read_rows()))
        self._write_csv()
        if row_count and not is_intact:
            notices.append(
                f"{self.journal.path} is missing or damaged. {self.row_count} of its {row_count} "
                f"rows were recovered from it or from {self.path.name}."
            )
        return notices

    def _rebuild_journal(self) -> list[str]:
        """Fill the journal from `read_rows`; return a notice if the CSV file is unreadable."""
        rows, notices = [], []
        try:
            rows = self.read_rows()
        except InvalidInputError as error:
            notices.append(f"{error} The log continues without its earlier rows.")
        self.journal.rewrite(
            {name: row[name] for name in self._fixed_columns or row} for row in rows
        )
        return notices

    def _back_up_edits(self) -> list[str]:
        """Rename the CSV file if it holds anything that the run has not written."""
        if not self.path.exists() or self._render_csv().startswith(self.path.read_bytes()):
            return []
        candidates = (self.path.with_suffix(f".edited-{index}.csv") for index in count(1))
        backup = self.path.rename(next(path for path in candidates if not path.exists()))
        return [f"{self.path.name} was changed outside the run, and is kept as {backup.name}."]

    def _write_csv(self) -> None:
        content = self._render_csv()
        self._csv_size = len(content)
        self.path.unlink(missing_ok=True)  # It may have been made read-only.
        if content:
            self.path.write_bytes(content)

    def _render_csv(self) -> bytes:
        """Return the journal as CSV, and update `row_count` and the columns from it."""
        self._columns, lines = dict.fromkeys(self._fixed_columns), []
        for row in self.journal.read_rows():
            self._columns |= dict.fromkeys(row)
            lines.append((self._encode_row(row), len(self._columns)))
        self.row_count, width = len(lines), len(self._columns)
        header = format_line(map(format_cell, self._columns)) if width else b""
        return header + b"".join(
            line[:-1] + b"," * (width - cell_count) + b"\n" for line, cell_count in lines
        )

    def _encode_row(self, row: Row) -> bytes:
        return format_line(row.get(name, "") for name in self._columns)
