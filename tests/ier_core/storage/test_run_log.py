import numpy as np
import pytest

from ier_core.envs.metadata import StepInfo, parse_info
from ier_core.storage.run_directory import RunDirectory
from ier_core.storage.run_log import RunLog
from ier_core.training.run_logger import RunLogger
from support.runs import read_csv_rows


@pytest.fixture
def log(tmp_path):
    log = RunLog(tmp_path / "log.csv")
    log.restore()
    return log


def test_formulas_are_escaped_and_numbers_stay_exact(log, tmp_path):
    log.add({"=detail": '=HYPERLINK("x"),\nmore', "value": -0.1 - 0.2, "small": np.float32(-2)})
    assert read_csv_rows(tmp_path, "log.csv") == [
        {"'=detail": '\'=HYPERLINK("x"), more', "value": "-0.30000000000000004", "small": "-2.0"}
    ]


def test_a_late_key_becomes_a_column_across_a_restore(log, tmp_path):
    for row in ({"a": 1}, {"a": 2, "b": 3}, {"a": 4, "discarded": 5}):
        log.add(row)
    reopened = RunLog(log.path)
    assert reopened.restore(2) == []
    reopened.add({"c": 7, "a": 6})
    assert log.path.read_text() == "a,b,c\n1,,\n2,3,\n6,,7\n"
    assert list(tmp_path.glob("*.csv")) == [log.path]


def test_a_file_edited_during_the_run_is_backed_up_and_rewritten(log, tmp_path):
    log.add({"a": 1, "b": 0.5})
    log.path.write_text("a;b;note\n1;0,5;mine")
    log.add({"a": 2, "b": 1.5})
    assert log.path.read_text() == "a,b\n1,0.5\n2,1.5\n"
    assert (tmp_path / "log.edited-1.csv").read_text() == "a;b;note\n1;0,5;mine"


def test_details_do_not_overwrite_the_position_columns(tmp_path):
    directory = RunDirectory(tmp_path)
    directory.steps.restore()
    info = StepInfo.from_dict(parse_info({"details": {"step": 7, "mode": "grip", 3: 1}}))
    RunLogger(directory, []).log_env_info(info, "policy")
    assert directory.steps.path.read_text() == (
        "step,episode,mode,details.step,details.mode,3\n0,0,policy,7,grip,1\n"
    )
