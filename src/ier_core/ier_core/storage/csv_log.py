"""Write CSV, and read it in the forms that spreadsheets save."""

import csv
import io
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain, zip_longest
from numbers import Real
from pathlib import Path
from statistics import fmean
from typing import Any

from ier_core.errors import InvalidInputError
from ier_core.storage import csv_numbers
from ier_core.system.files import prefix_errors

Row = dict[str, str]
_DELIMITERS = ",;\t|"
_MAX_HEADER_LINE = 20  # A title may precede the header.
_TEXT_COLUMNS = frozenset({"mode", "time", "kind", "detail"})


def format_cell(value: Any) -> str:
    """Return `value` on one line. Text that a spreadsheet would run as a formula is escaped."""
    if isinstance(value, float | int | Real):
        return str(int(value) if isinstance(value, bool) else value)
    text = "" if value is None else " ".join(str(value).split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def format_row(values: Mapping[str, Any]) -> Row:
    """Apply `format_cell` to each of `values`."""
    return {name: format_cell(value) for name, value in values.items()}


def format_line(cells: Iterable[str]) -> bytes:
    """Return one CSV line in UTF-8, with its newline."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(cells)
    return line.getvalue().encode(errors="replace")


def write_rows(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write a complete table. The row with the most keys sets the order of the columns."""
    columns = dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(map(format_row, rows))


def read_rows(path: Path, columns: Collection[str] = ()) -> list[Row]:
    """Return `parse_rows` of the file at `path`, or no rows if it does not exist."""
    text = path.read_text("utf-8-sig", "replace") if path.exists() else ""
    with prefix_errors(path):
        return parse_rows(text, columns)


def parse_rows(text: str, columns: Collection[str] = ()) -> list[Row]:
    """Parse CSV as IER writes it or as a spreadsheet saves it.

    Numbers are returned as text that `int` and `float` parse, and the rows of a log in the order
    of logging. Raises InvalidInputError if one of `columns` is absent or holds an invalid number.
    """
    lines = io.StringIO(text.rstrip("\0"), newline=None).readlines()
    if not text.strip("\0\r\n "):
        return []
    header_index, delimiter, names = _find_header(lines, columns)
    reader = csv.reader(lines[header_index + 1 :], delimiter=delimiter, skipinitialspace=True)
    records = {}  # By line number.
    try:
        for record in filter(any, reader):
            records[header_index + 1 + reader.line_num] = record
    except csv.Error as error:
        raise InvalidInputError(f"line {header_index + 1 + reader.line_num}: {error}.") from None
    if not lines[-1].endswith("\n") and len(records.get(len(lines), names)) < len(names):
        del records[len(lines)]  # Truncated by a crash.
    cells_by_column = list(zip_longest(names, *records.values(), fillvalue=""))
    table = {name: cells for name, *cells in reversed(cells_by_column) if name}
    table = {name: table[name] for name in names if name}  # The first of a name, in file order.
    _normalize_columns(table, list(records), delimiter, columns or csv_numbers.NUMERIC_COLUMNS)
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    with suppress(KeyError, ValueError, TypeError):  # Without these keys, file order is kept.
        return sorted(rows, key=_get_logging_order)
    return rows


def _find_header(lines: Sequence[str], columns: Collection[str]) -> tuple[int, str, list[str]]:
    """Return the index, delimiter and names of the first line that matches `columns` best."""
    expected = set(columns) or csv_numbers.NUMERIC_COLUMNS
    candidates = [
        (index, delimiter, [name.strip(' "\n') for name in line.split(delimiter)])
        for index, line in enumerate(lines[:_MAX_HEADER_LINE])
        for delimiter in _DELIMITERS
    ]
    index, delimiter, _ = max(
        candidates,
        key=lambda candidate: _score_header(candidate[2], expected),
    )
    header = next(csv.reader([lines[index][: csv.field_size_limit()]], delimiter=delimiter))
    names = [name.lower() if name.lower() in expected else name for name in map(str.strip, header)]
    if missing := [name for name in columns if name not in names]:
        raise InvalidInputError(
            f"it has no column {missing[0]}. Save it as UTF-8 CSV, with its header row."
        )
    return index, delimiter, names


def _score_header(names: Sequence[str], expected: Container[str]) -> tuple[int, bool]:
    return sum(name.lower() in expected for name in names), len(names) > 1


def _normalize_columns(
    table: dict[str, list[str]], line_numbers: list[int], delimiter: str, required: Container[str]
) -> None:
    """Rewrite the numbers of `table` in place. Only `required` columns must hold numbers."""
    for name in _TEXT_COLUMNS & set(table):
        table[name] = list(map(str.strip, table[name]))
    numeric = [name for name in table if name not in _TEXT_COLUMNS]
    if delimiter == "," and all(csv_numbers.is_canonical(name, table[name]) for name in numeric):
        return
    stripped = {name: list(map(str.strip, table[name])) for name in numeric}
    marks = csv_numbers.detect_decimal_marks(chain(*stripped.values()), delimiter)
    for name, cells in stripped.items():
        for index, cell in enumerate(cells):
            try:
                table[name][index] = csv_numbers.normalize_number(name, cell, marks)
            except ValueError as error:
                if name in required:
                    location = f"line {line_numbers[index]}"
                    raise InvalidInputError(
                        f"{location} has {cell!r:.40} as {name}, {error}."
                    ) from None


def _get_logging_order(row: Row) -> Any:
    if "kind" in row:  # An event's step decreases at a resume.
        return datetime.fromisoformat(row["time"])
    return int(row["step"]), int(row["episode"])


def parse_column(rows: Iterable[Row], column: str) -> list[float]:
    """Return the number in `column` of each of `rows`."""
    return [float(row[column]) for row in rows]


def exclude_faults(episodes: Iterable[Row]) -> list[Row]:
    """Return the rows of episodes.csv whose episode no fault aborted."""
    return [row for row in episodes if row["fault"] == "0"]


def compute_evaluation_means(rows: Iterable[Mapping[str, str]]) -> dict[int, float]:
    """Return the mean return by step, from the rows of eval.csv."""
    returns_by_step = defaultdict(list)
    for row in rows:
        returns_by_step[int(row["step"])].append(float(row["return"]))
    return {step: fmean(returns) for step, returns in returns_by_step.items()}
