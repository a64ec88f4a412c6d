import pytest

from ier_core.errors import InvalidInputError
from ier_core.storage.csv_log import parse_rows, read_rows

COLUMNS = "step", "episode", "return", "record", "fault"
HEADER = ",".join(COLUMNS)
EXPECTED = [(200, 1, -1234.5, float("-inf"), 1), (100_000, 2, 0.004, 0.004, 0)]
ROW_1, ROW_2 = "200,1,-1234.5,-inf,1", "100000,2,0.004,0.004,0"
SEMICOLON_HEADER = HEADER.replace(",", ";")


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{HEADER}\r\n{ROW_1}\r\n{ROW_2}\r\n",
        f"{HEADER}\r{ROW_1}\r{ROW_2}",
        f"{HEADER}\n{ROW_2}\n\n{ROW_1}\n,,,,\n,,,,\n",
        f"My run,,,,\n\n{HEADER.title()},\n{ROW_1},\n{ROW_2},\n",
        f"{HEADER}\n{ROW_1}\n{ROW_2}\n100200,3,0.",
        f'{HEADER}\n200.00,1,"-1,234.50",#NAME?,TRUE\n1E+05,2,4.00E-03,0.004,FALSE\n',
        f'{HEADER}\n"200","1","-1234,5","=-inf","1"\n"100000","2","0,004","0,004","0"\n',
        f"sep=;\n{SEMICOLON_HEADER}\n200;1;-1.234,5;#NOM?;VRAI\n100.000;2;0,004;4,00E-03;FAUX\n",
        f"{SEMICOLON_HEADER}\n200;1;-1\u00a0234,5;Err:509;1\n100000;2;0,004;0,004;0\n",
        f"{HEADER}\n{ROW_1}\n{ROW_2}\n".replace(",", "\t"),
        f"{HEADER}\n{ROW_1}\n{ROW_2}\n".replace(",", ", "),
    ],
)
def test_spreadsheet_formats_give_the_same_rows(tmp_path, text):
    (path := tmp_path / "log.csv").write_bytes(text.encode())
    types = int, int, float, float, int
    assert [
        tuple(convert(row[name]) for convert, name in zip(types, COLUMNS, strict=True))
        for row in read_rows(path, COLUMNS)
    ] == EXPECTED


def test_a_legacy_code_page_loses_no_row(tmp_path):
    (path := tmp_path / "events.csv").write_bytes('step,detail\n1,"70 °C, hot"\n'.encode("cp1252"))
    assert read_rows(path) == [{"step": "1", "detail": "70 \ufffdC, hot"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("step;return\n1;2\n2;1.234\n", "line 3 has '1.234' as return, which is ambiguous"),
        ("step,return\n1,2\nmean,2\n", "line 3 has 'mean' as step, which is not a number"),
        ("step,return\n1,#NAME?\n", "line 2 has '#NAME.' as return"),
        ("step,return\n1.5,2\n", "not an integer"),
        ("step,reward\n1,2\n", "no column return"),
    ],
)
def test_errors_name_the_invalid_cell(text, cause):
    with pytest.raises(InvalidInputError, match=cause):
        parse_rows(text, ["step", "return"])
