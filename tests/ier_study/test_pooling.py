"""Which runs a report pools, compares, excludes, or gives a notice about."""

import json
import shutil
from pathlib import Path

import pytest

from ier_core.config import config_file
from ier_study.report.study import Study
from ier_study.report.tables import build_run_table
from ier_study.settings import ReportSettings
from support.runs import train
from support.studies import get_rows_by_method, make_fake_cares_run, make_fake_run

TWIN_RUN = Path(__file__).parents[1] / "data/format_1/gripper_twin_run"
CURVE = {200: 10, 400: 10}


def get_group_sizes(root):
    return sorted(len(group.runs) for group in Study(root, ReportSettings()).groups)


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def update_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.parametrize(
    ("prefix", "values", "expected_sizes"),
    [
        ("alg", {"G": 10}, [1, 1]),
        ("alg", {"actor_config": {"layers": [{"out_features": 64}]}}, [1, 1]),
        ("alg", {"max_steps_training": 401}, [1, 1]),
        ("env", {"state_std": 0.1}, [1, 1]),
        ("train", {"number_steps_per_evaluation": 200}, [1, 1]),
        ("train", {"seeds": [2], "record_eval_video": 0}, [2]),
        ("alg", {"max_steps_training": 400.0, "model_path": None}, [2]),
    ],
)
def test_reference_runs_are_pooled_only_if_equal(tmp_path, prefix, values, expected_sizes):
    make_fake_cares_run(tmp_path, "SAC", "standard", 1, CURVE)
    directory = make_fake_cares_run(tmp_path, "SAC", "standard", 2, CURVE)
    update_json(directory / f"{prefix}_config.json", **values)
    assert get_group_sizes(tmp_path) == expected_sizes


def test_reference_method_has_the_baseline_with_the_same_shared_settings(tmp_path):
    for update_count in (1, 10):
        for algorithm, gain, method_settings in [
            ("SAC", 0, {}),
            ("ReSAC", update_count, {"beta": 0.5}),
        ]:
            curve = {400: 10 * update_count + gain}
            directory = make_fake_cares_run(
                tmp_path / str(update_count), algorithm, "standard", 1, curve
            )
            update_json(directory / "alg_config.json", G=update_count, **method_settings)
    rows = get_rows_by_method(tmp_path)
    assert [rows[f"authors' ReSAC G={count}"]["delta_auc"].value for count in (1, 10)] == [1, 10]


def test_newer_reference_layout_is_read_and_repetition_is_its_own_method(tmp_path):
    for rn in (0, 2):
        directory = make_fake_cares_run(tmp_path / str(rn), "SAC", "standard", 1, {400: 10 + rn})
        update_json(directory / "alg_config.json", repetition_num_episodes=rn)
        for path in directory.glob("*.json"):
            shutil.move(path, directory.parent)
    row = get_rows_by_method(tmp_path)["authors' IER-SAC"]
    assert (row["rn"], row["delta_auc"].value) == (2, 2)


@pytest.mark.parametrize(
    ("name", "old", "new", "expected_sizes"),
    [
        ("env/rig.yaml", "grasp: [0, 0, 44, 44]", "grasp: [0, 0, 40, 40]", [1, 1]),
        ("env/rig.yaml", "/dev/ttyUSB0", "/dev/ttyUSB1  # Moved.", [2]),
        ("env/rig.yaml", "hold: 0.5", "hold: 5e-1", [2]),
        ("config.yaml", "- 321.5", "- 322.5", [1, 1]),
        ("config.yaml", "env_options: []", "env_options: [reset=lift]", [1, 1]),
        ("config.yaml", "env_options: []", "env_options: []\npayload: 2", [1, 1]),
        ("config.yaml", "eval_every: 40", "eval_every: 80", [1, 1]),
        ("config.yaml", "initial_record: 0.0", "initial_record: -.inf", [1, 1]),
        ("config.yaml", "threads: 1", "threads: 2", [2]),
    ],
)
def test_native_runs_are_pooled_only_if_equal(tmp_path, name, old, new, expected_sizes):
    for seed in (1, 2):
        directory = shutil.copytree(TWIN_RUN, tmp_path / str(seed))
        config_file.update_config(directory, {"seed": seed})
    replace_text(directory / name, old, new)
    assert get_group_sizes(tmp_path) == expected_sizes


def test_initial_record_does_not_separate_runs_without_repetition(tmp_path):
    for seed, initial_record in enumerate([0, float("-inf")]):
        make_fake_run(
            tmp_path / str(seed), [1], seed=seed, rn=0, sil=True, initial_record=initial_record
        )
    assert get_group_sizes(tmp_path) == [2]


@pytest.mark.parametrize("is_simulated", [True, False])
def test_duplicate_seeds_are_named(tmp_path, is_simulated):
    for name, curve in {"first": [1, 2], "first-copy": [1, 2], "second": [1, 3]}.items():
        make_fake_run(tmp_path / name, curve)
        if not is_simulated:
            replace_text(tmp_path / name / "config.yaml", "env_options: []\n", "")
    study = Study(tmp_path, ReportSettings())
    reasons = {directory.name: reason for directory, reason in study.excluded_runs}
    assert "of first, and the same returns" in reasons.pop("first-copy")
    if is_simulated:
        assert "of first, but different returns" in reasons["second"]
    else:
        assert not reasons and "2 runs have seed 0 (first, second)" in study.notices[0]


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("config.yaml", "seed: [1", "config.yaml"),
        ("config.yaml", "- 1", "config.yaml"),
        ("config.yaml", "format_version: 2\nseed: {a: b}", "seed cannot be"),
        ("config.yaml", None, "config.yaml"),
        ("eval.csv", "step,episode,return\n100,1,high\n", "'high'"),
        ("eval.csv", "step,episode,return\n0,1,1\n", "after step 0"),
        ("episodes.csv", "\x01\x02\n", "episodes.csv"),
        ("alg_config.json", "[1]", "JSON object"),
        ("alg_config.json", '{"algorithm": "SAC", "max_steps_training": []}', "max_steps_training"),
        ("env_config.json", "{", "env_config.json"),
        ("train_config.json", None, "train_config.json"),
    ],
)
def test_malformed_run_is_listed_as_unreadable(tmp_path, name, content, expected_message):
    make_fake_run(tmp_path / "valid", [1])
    if name.endswith(".json"):
        directory = make_fake_cares_run(tmp_path, "SAC", "standard", 1, CURVE)
    else:
        make_fake_run(directory := tmp_path / "malformed", [1], seed=1)
    (directory / name).unlink()
    if content:
        (directory / name).write_text(content)
    study = Study(tmp_path, ReportSettings())
    ((listed_directory, reason),) = study.excluded_runs
    assert (len(study.groups), listed_directory) == (1, directory)
    assert "unreadable" in reason and expected_message in reason


def test_logs_saved_by_a_spreadsheet_give_the_same_report(tmp_path):
    shutil.copytree(TWIN_RUN, tmp_path / "native")
    make_fake_cares_run(tmp_path, "SAC", "standard", 1, {200: 1.5, 400: 1234.25})
    expected = repr(build_run_table(Study(tmp_path, ReportSettings()).groups))
    for path in tmp_path.rglob("*.csv"):
        header, *rows = path.read_text().replace(",", ";").replace(".", ",").splitlines()
        path.write_text("\r\n".join([header, *reversed(rows)]), "utf-8-sig", newline="")
    assert repr(build_run_table(Study(tmp_path, ReportSettings()).groups)) == expected


def test_ier_run_that_never_repeated_gets_no_verdict(tmp_path):
    for repetition in ("none", "ier"):
        train(tmp_path / repetition, repetition=repetition, initial_record=1e9, steps=50)
    for table_name in ("by_task", "overall"):
        row = get_rows_by_method(tmp_path, table_name)["IER-SAC"]
        assert (row["verdict"], row["runs_without_repeats"]) == ("never repeated", 1)
    assert "1 of 1 runs never repeated" in Study(tmp_path, ReportSettings()).notices[0]
