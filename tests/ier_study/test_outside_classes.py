"""Outside learners and repetition strategies in a report."""

import shutil
import sys

import pytest

from ier_bringup.cli import main
from ier_study.report import figures
from ier_study.report.study import Study
from ier_study.report.tables import build_curve_table
from ier_study.settings import ReportSettings
from support.runs import read_csv_rows
from support.studies import get_rows_by_method, make_fake_run

MODULE = "support.study_plugins"
LEARNER, STRATEGY = f"{MODULE}:RewardWeightedRegression", f"{MODULE}:CappedRepetition"


def make_runs(root, *run_settings):
    for index, settings in enumerate(run_settings):
        make_fake_run(root / str(index), [10 + index], **settings)


def get_baselines(root):
    return {method: row["baseline"] for method, row in get_rows_by_method(root).items()}


def test_class_settings_separate_only_the_rows_of_that_class(tmp_path):
    make_runs(
        tmp_path,
        {"repetition": "none"},
        *({"repetition": STRATEGY, "repeat_cap": cap} for cap in (1, 2)),
        *(
            {"algorithm": LEARNER, "step_size": size, "repetition": repetition}
            for size in (0.1, 0.2)
            for repetition in ("none", STRATEGY)
        ),
    )
    assert get_baselines(tmp_path) == {
        "SAC": None,
        "CAP-SAC repeat_cap=1": "SAC",
        "CAP-SAC repeat_cap=2": "SAC",
        "RWR 2/b step_size=0.1": "SAC",
        "RWR 2/b step_size=0.2": "SAC",
        "CAP-RWR 2/b step_size=0.1": "RWR 2/b step_size=0.1",
        "CAP-RWR 2/b step_size=0.2": "RWR 2/b step_size=0.2",
    }
    rows = get_rows_by_method(tmp_path)
    assert {row["task"] for row in rows.values()} == {"task"}
    assert rows["RWR 2/b step_size=0.2"]["delta_auc"].value == 5


@pytest.mark.parametrize(
    ("other_runs", "expected_baseline"),
    [
        ([{"algorithm": "td3"}, {"rn": 1}, {"rn": 0}], "IER-TD3"),
        ([{"algorithm": "td3"}, {}], "IER-SAC"),
        ([{"tau": 0.1}], "IER-SAC tau=0.1"),
        ([{"tau": 0.1}, {"tau": 0.2}], None),
    ],
)
def test_custom_learner_without_a_plain_run_is_compared_with_the_same_method(
    tmp_path, other_runs, expected_baseline
):
    make_runs(tmp_path, {"algorithm": LEARNER}, *other_runs)
    (row,) = (row for label, row in get_rows_by_method(tmp_path).items() if "RWR" in label)
    assert row["baseline"] == expected_baseline


def test_classes_with_one_label_are_not_pooled(tmp_path):
    references = LEARNER, f"{MODULE}:SameLabelRegression"
    make_runs(tmp_path, *({"algorithm": name, "seed": i} for i, name in enumerate(references)))
    expected_labels = {f"IER-RWR 2/b algorithm={name}" for name in references}
    assert get_rows_by_method(tmp_path).keys() == expected_labels


def test_curve_panel_has_the_label_and_the_baseline_from_another_learner(tmp_path):
    make_runs(tmp_path, {"algorithm": LEARNER}, {})
    groups = Study(tmp_path, ReportSettings()).groups
    figure = figures.plot_curves(groups, build_curve_table(groups))
    assert {
        axes.get_title(): [(line.get_linestyle(), *line.get_ydata()) for line in axes.lines]
        for axes in figure.axes
    } == {"task, RWR 2/b": [("-", 10), ("--", 11)], "task, SAC": [("-", 11)]}
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["IER", "IER-SAC"]


def test_report_imports_no_stored_module(tmp_path, monkeypatch):
    root = tmp_path / "runs"
    make_runs(root, {"algorithm": LEARNER, "repetition": STRATEGY})
    shutil.copy(sys.modules[MODULE].__file__, tmp_path / "stored_module.py")
    monkeypatch.syspath_prepend(tmp_path)
    config_path = root / "0/config.yaml"
    config_path.write_text(config_path.read_text().replace(MODULE, "stored_module"))
    assert main(["report", str(root)]) == 0
    assert read_csv_rows(root / "report", "overall.csv")[0]["method"] == "CAP-RWR 2/b"
    assert "stored_module" not in sys.modules
