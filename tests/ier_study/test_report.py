from itertools import pairwise, product
from statistics import fmean

import pytest

from ier_bringup.cli import main
from ier_study.report.study import Study
from ier_study.settings import ReportSettings
from support.runs import read_csv_rows, read_file_contents, train
from support.studies import get_rows_by_method, make_fake_cares_run, make_fake_run


def make_paired_runs(root, offset, gain, seed_count=5):
    """Write SAC runs with an AUC of `offset` + seed, and IER-SAC runs about `gain` above them."""
    for seed in range(seed_count):
        curve = [offset - 50 + seed, offset + 100 + seed, offset - 50 + seed]
        make_fake_run(root / f"none{seed}", curve, seed=seed, repetition="none")
        make_fake_run(root / f"ier{seed}", [value + gain + seed % 2 for value in curve], seed=seed)


@pytest.mark.parametrize(
    ("offset", "gain", "seed_count", "expected_verdict"),
    [
        (198, 19.6, 5, "better"),
        (-202, -20.4, 5, "worse"),
        (198, -0.4, 5, "these seeds cannot tell"),
        (198.5, 19.5, 4, "too few seeds to tell"),
    ],
)
def test_percent_change_is_relative_to_the_baseline_magnitude(
    tmp_path, offset, gain, seed_count, expected_verdict
):
    make_paired_runs(tmp_path, offset, gain, seed_count)
    row = get_rows_by_method(tmp_path)["IER-SAC"]
    assert row["delta_auc_percent"].value == pytest.approx(round(gain) / 2, abs=1e-6)
    overall_row = get_rows_by_method(tmp_path, "overall")["IER-SAC"]
    assert row["verdict"] == overall_row["verdict"] == expected_verdict


def test_baseline_near_zero_gives_only_the_absolute_change(tmp_path):
    make_paired_runs(tmp_path, offset=0, gain=19.6)
    row = get_rows_by_method(tmp_path)["IER-SAC"]
    assert (row["delta_auc"].value, row["delta_auc_percent"]) == (pytest.approx(20), None)


def test_runs_are_compared_up_to_one_horizon_and_shorter_ones_are_excluded(tmp_path):
    make_fake_run(tmp_path / "complete", [1, 1, 1, 100], seed=0)
    make_fake_run(tmp_path / "copy", [1, 1, 1], seed=0)
    make_fake_run(tmp_path / "running", [3, 3, 3], seed=1, finished=False)
    with (tmp_path / "running/eval.csv").open("a") as file:
        file.write("400,1")
    for name, curve in {"short": [7], "empty": [], "diverged": [float("nan")]}.items():
        make_fake_run(tmp_path / name, curve, seed=2, finished=False)
    study = Study(tmp_path, ReportSettings())
    assert [(group.task.horizon, list(group.aucs)) for group in study.groups] == [(300, [1, 3])]
    reasons = {directory.name: reason for directory, reason in study.excluded_runs}
    assert reasons.keys() == {"copy", "short", "empty", "diverged"}
    assert "at step 100 of 300" in reasons["short"]
    assert get_rows_by_method(tmp_path, horizon=100)["IER-SAC"]["seeds"] == 3


def test_symlinked_directories_are_read_once(tmp_path):
    make_fake_run(tmp_path / "elsewhere", [1])
    (tmp_path / "study").mkdir()
    for name, target in {"run": "elsewhere", "loop": "study"}.items():
        (tmp_path / "study" / name).symlink_to(tmp_path / target)
    study = Study(tmp_path / "study", ReportSettings())
    assert (len(study.groups), study.excluded_runs) == (1, [])


def test_runs_with_different_settings_have_separate_baselines(tmp_path):
    for index, (gamma, rn) in enumerate(product([0.9, 0.99], [0, 3])):
        make_fake_run(tmp_path / str(index), [10 + index**2], gamma=gamma, rn=rn)
    rows = get_rows_by_method(tmp_path)
    assert rows["IER-SAC gamma=0.9"]["delta_auc"].value == 1
    assert rows["IER-SAC gamma=0.99"]["delta_auc"].value == 5


def test_reference_runs_share_a_task_with_native_runs(tmp_path):
    make_fake_cares_run(tmp_path, "SAC", "standard", 10, {100: 10, 200: 10, 300: 10, 400: 10})
    make_fake_cares_run(tmp_path, "ReSAC", "ier_episode_reward", 10, {120: 12, 210: 12, 305: 12})
    make_fake_run(tmp_path / "native", [1, 2, 3, 4], env="cheetah-run")
    rows = get_rows_by_method(tmp_path)
    assert {(row["task"], row["steps"]) for row in rows.values()} == {("cheetah-run", 400)}
    assert rows["authors' ReSAC ier_episode_reward"]["delta_auc_percent"].value == pytest.approx(20)


def test_repeat_statistics_and_random_floor_match_a_real_run(tmp_path):
    episodes = read_csv_rows(train(tmp_path / "run", warmup_steps=40))
    repeat_pairs = [pair for pair in pairwise(episodes) if pair[1]["mode"] == "repeat"]
    repeat_return = sum(float(repeat["return"]) for _, repeat in repeat_pairs)
    stored_return = sum(float(previous["record"]) for previous, _ in repeat_pairs)
    row = get_rows_by_method(tmp_path, "repeats")["IER-SAC"]
    assert row["return_kept_percent"].value == pytest.approx(100 * repeat_return / stored_return)
    fraction = sum(int(repeat["length"]) for _, repeat in repeat_pairs) / int(episodes[-1]["step"])
    assert 80 * fraction < row["steps_repeating_percent"].value <= 100 * fraction + 1e-9
    random_return = fmean(float(row["return"]) for row in episodes if int(row["step"]) < 40)
    zero_auc, random_auc = (
        get_rows_by_method(tmp_path, floor=floor)["IER-SAC"]["auc"].value
        for floor in ("zero", "random")
    )
    assert zero_auc - random_auc == pytest.approx(random_return)


def test_command_writes_the_documented_files_and_escapes_names(tmp_path):
    env_name = "=<script>$\\x{$"
    episodes = ["100,1,repeat,100,1,1,1,0,0,100,1"]
    for index, (algorithm, rn, seed) in enumerate(product(["sac", "td3"], range(3), range(2))):
        curve = [100 + seed, 100 + seed + 10 * (rn == 2)]
        settings = {"algorithm": algorithm, "rn": rn, "seed": seed}
        make_fake_run(tmp_path / str(index), curve, env_name, episodes=episodes, **settings)
    assert main(["report", str(tmp_path)]) == 0
    directory = tmp_path / "report"
    page = (directory / "index.html").read_text()
    assert "<script" not in page and "&lt;script" in page and "too few seeds" in page
    assert page.count("src=") == page.count('src="data:') == 3
    assert {path.stem: path.read_bytes()[:4] for path in directory.glob("*.pdf")} == dict.fromkeys(
        ["overall", "curves", "sensitivity"], b"%PDF"
    )
    assert read_value_columns(directory) == {
        "overall": "method tasks runs iqm_score probability_of_improvement delta_auc_percent "
        "verdict runs_without_repeats baseline",
        "by_task": "task method rn seeds steps final_return auc delta_auc delta_auc_percent "
        "verdict runs_without_repeats baseline",
        "curves": "task method step return",
        "sensitivity": "task learner rn delta_auc_percent",
        "agreement": "task sac_near_best td3_near_best rn by",
        "repeats": "task method steps_repeating_percent return_kept_percent",
        "runs": "task method seed auc final_return random_return repeating kept",
    }
    agreement_rows = read_csv_rows(directory, "agreement.csv")
    assert [(row["task"], row["rn"]) for row in agreement_rows] == [(f"'{env_name}", "2")]
    mean_changes = [
        float(row["delta_auc_percent"])
        for row in read_csv_rows(directory, "sensitivity.csv")
        if row["task"] == "all"
    ]
    assert mean_changes == pytest.approx([0, 250 / 100.5], 1e-4)


def read_value_columns(directory):
    """Return the header of each CSV file, without the bounds of intervals."""
    return {
        path.stem: " ".join(
            name
            for name in read_csv_rows(directory, path.name)[0]
            if not name.endswith(("_low", "_high"))
        )
        for path in directory.glob("*.csv")
    }


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["absent"], "not a directory"),
        (["empty"], "holds no run"),
        ([".", "output:=run"], "other than"),
    ],
)
def test_rejected_report_changes_no_file(
    tmp_path, monkeypatch, capsys, arguments, expected_message
):
    monkeypatch.chdir(tmp_path)
    make_fake_run(tmp_path / "run", [1])
    (tmp_path / "empty").mkdir()
    original_contents = read_file_contents(tmp_path)
    assert main(["report", *arguments]) == 2
    assert expected_message in capsys.readouterr().err
    assert read_file_contents(tmp_path) == original_contents


def test_method_keeps_its_label_on_a_task_with_more_variants(tmp_path):
    for index, (env, gamma) in enumerate([("one", 0.99), ("two", 0.99), ("two", 0.9)]):
        make_fake_run(tmp_path / str(index), [1], env=env, gamma=gamma)
    labels = {(group.task.name, group.label) for group in Study(tmp_path, ReportSettings()).groups}
    assert labels == {("one", "IER-SAC"), ("two", "IER-SAC"), ("two", "IER-SAC gamma=0.9")}


def test_ablation_variants_are_labeled_by_their_changed_setting(tmp_path):
    for index, settings in enumerate([{}, {"gamma": 0.9}, {"tau": 0.5}]):
        make_fake_run(tmp_path / str(index), [1], **settings)
    expected_labels = {"IER-SAC", "IER-SAC gamma=0.9", "IER-SAC tau=0.5"}
    assert get_rows_by_method(tmp_path).keys() == expected_labels


@pytest.mark.filterwarnings("error:constrained_layout not applied")
def test_long_legend_does_not_collapse_the_axes(tmp_path):
    for index in range(1, 17):
        make_fake_run(tmp_path / str(index), [1, 2], init_from=f"runs/{'long-' * 8}{index}")
    assert main(["report", str(tmp_path)]) == 0


def test_page_shows_unbounded_percent_interval_and_notices(tmp_path, capsys):
    episodes = ["100,1,policy,100,-1,0,1,0,0,0,0"]
    for seed, baseline_return in enumerate([10, 100, 400]):
        for rn in range(3):
            curve = [baseline_return + rn * (50 + seed)]
            make_fake_run(tmp_path / f"{rn}-{seed}", curve, episodes=episodes, rn=rn, seed=seed)
    assert main(["report", str(tmp_path)]) == 0
    row = read_csv_rows(tmp_path / "report", "by_task.csv")[1]
    assert float(row["delta_auc_percent_low"]) > 0 and row["delta_auc_percent_high"] == "inf"
    page = (tmp_path / "report/index.html").read_text()
    assert ", ∞]" in page
    assert all("3 of 3 runs never repeated" in text for text in (page, capsys.readouterr().out))
