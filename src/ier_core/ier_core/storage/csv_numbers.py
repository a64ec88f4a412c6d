"""Convert numbers as spreadsheets save them to the form that `int` and `float` parse."""

import re
from collections.abc import Iterable

_INTEGER_COLUMNS = frozenset(
    {"step", "episode", "length", "repeats_left", "fault", "repeated", "total_steps"}
)
NUMERIC_COLUMNS = _INTEGER_COLUMNS | {"return", "record", "seconds", "stored_return"}

_BOOLEANS = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero"), "1"),
    **dict.fromkeys(("false", "falsch", "faux", "falso"), "0"),
}
_PATTERNS = {  # By decimal mark. The other mark, a space or an apostrophe groups thousands.
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other}\s'\u2019]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
# A spreadsheet parses -inf as a formula, and saves either that or its own error value.
_NEGATIVE_INFINITY = re.compile(r"['=]-inf|#.+[?!]|err:\d+")


def is_canonical(column: str, cells: Iterable[str]) -> bool:
    """Return whether all `cells` parse as the type of `column` without conversion."""
    try:
        list(map(int if column in _INTEGER_COLUMNS else float, cells))
    except ValueError:
        return False
    return True


def detect_decimal_marks(cells: Iterable[str], delimiter: str) -> str:
    """Return the decimal marks that a file with these `cells` may be using."""
    unambiguous = {marks for cell in cells if len(marks := _match_marks(cell.lower())) == 1}
    return "".join(unambiguous) or ("." if delimiter == "," else ".,")


def normalize_number(column: str, cell: str, decimal_marks: str) -> str:
    """Return `cell` in canonical form. Raises ValueError if it is ambiguous or not a number."""
    text = cell.lower().replace("\u2212", "-")
    if column == "record" and _NEGATIVE_INFINITY.fullmatch(text):
        return "-inf"
    text = _BOOLEANS.get(text, text)
    marks = _match_marks(text)
    candidates = {
        re.sub(rf"[^-+e\d{mark}]", "", text).replace(mark, ".")
        for mark in set(marks) & set(decimal_marks) or marks
    } or {text}
    if len(candidates) > 1:
        raise ValueError("which is ambiguous. Save it without thousands separators, as 1234.5")
    (text,) = candidates
    if not is_canonical("", [text]):
        raise ValueError("which is not a number. Correct or delete that row")
    if column not in _INTEGER_COLUMNS:
        return text
    if not float(text).is_integer():
        raise ValueError("which is not an integer. Correct or delete that row")
    return str(int(float(text)))


def _match_marks(cell: str) -> str:
    """Return the decimal marks with which `cell` is a valid number."""
    return "".join(mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(cell))
