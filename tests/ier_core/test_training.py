"""Complete training runs in this process."""

import itertools
import zipfile

import numpy as np
import pytest
import yaml
from matplotlib.image import imread

from ier_core.config import schema
from ier_core.config.settings import Settings
from ier_core.errors import Failure, InvalidInputError
from ier_core.inference.policy_loader import load_policy
from ier_core.replay.sampler import ReplaySampler
from ier_core.replay.transitions import SpaceDimensions
from ier_core.storage import npz_io
from ier_core.storage.checkpoints import CheckpointManager
from ier_core.training.agent import Agent
from support.runs import read_csv_rows, read_replay_rows, read_run_results, train

COUNTING = "support.envs:Counting-v0"
OBSERVATION, ACTION, NEXT_OBSERVATION, TERMINATED, EPISODE_STEP = (
    slice(0, 2),
    slice(2, 4),
    slice(5, 7),
    7,
    8,
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"))


def test_the_run_directory_has_its_files_and_every_setting(run):
    header = (run / "episodes.csv").read_text().partition("\n")[0]
    assert header.startswith("step,episode,mode,length,return,record,seconds")
    assert (run / "eval.csv").read_text().startswith("step,episode,return\n")
    config = yaml.safe_load((run / "config.yaml").read_text())
    assert {*schema.get_field_names(Settings), "env", "format_version"} - set(config) == {"notify"}
    assert {"torch", "mujoco"} <= set(config["versions"])
    assert imread(run / "curve.png").std() > 0
    assert b"episode/return" in next(run.glob("tensorboard/*")).read_bytes()
    assert [event["kind"] for event in read_csv_rows(run, "events.csv")] == ["finished"]


def test_repeats_replay_the_best_episodes_actions_from_a_new_initial_state(run):
    rows, best_return, best_rows, repeat_count = read_replay_rows(run, 9), 0.0, None, 0
    for episode in read_csv_rows(run):
        episode_rows = rows[int(episode["step"]) - int(episode["length"]) : int(episode["step"])]
        assert episode_rows[:, EPISODE_STEP].tolist() == list(range(len(episode_rows)))
        assert episode_rows[:, 4].sum() == pytest.approx(float(episode["return"]), abs=1e-4)
        if episode["mode"] == "repeat":
            repeat_count, length = repeat_count + 1, min(len(episode_rows), len(best_rows))
            assert (episode_rows[:length, ACTION] == best_rows[:length, ACTION]).all()
            assert (episode_rows[0, OBSERVATION] != best_rows[0, OBSERVATION]).all()
        if float(episode["return"]) > best_return:
            best_return, best_rows = float(episode["return"]), episode_rows
        assert float(episode["record"]) == best_return
    assert repeat_count >= 3


def test_no_transition_spans_an_evaluation_or_a_reset(run):
    rows = read_replay_rows(run, 9)
    is_continuous = (rows[1:, OBSERVATION] == rows[:-1, NEXT_OBSERVATION]).all(1)
    assert (is_continuous == (rows[1:, EPISODE_STEP] > 0)).all()
    assert (rows[:, TERMINATED] == (np.linalg.norm(rows[:, NEXT_OBSERVATION], axis=1) > 1)).all()


def test_evaluation_is_logged_at_its_own_step_and_changes_nothing_in_training(run, tmp_path):
    evaluations = read_csv_rows(run, "eval.csv")
    assert [(row["step"], row["episode"]) for row in evaluations] == list(
        itertools.product(["50", "100", "150", "200"], "12")
    )
    episode_end_steps = {episode["step"] for episode in read_csv_rows(run)}
    assert {"50", "100", "150"} - episode_end_steps  # At least one is inside an episode.
    unevaluated = read_run_results(train(tmp_path, eval_every=0))
    assert unevaluated == (read_run_results(run)[0], [], read_run_results(run)[2])


@pytest.mark.parametrize("steps", [50, 100])
def test_evaluation_uses_the_policy_of_exactly_that_step(run, tmp_path, steps):
    shorter = read_csv_rows(train(tmp_path, steps=steps), "eval.csv")
    assert shorter == read_csv_rows(run, "eval.csv")[: steps // 25]


def test_the_best_policy_is_that_of_the_best_evaluation(run):
    means = np.reshape(
        [float(row["return"]) for row in read_csv_rows(run, "eval.csv")], (4, 2)
    ).mean(1)
    best = npz_io.load_tree(run / "policy_best.npz")
    assert (best["step"], best["return"]) == (50 * (means.argmax() + 1), means.max())
    assert load_policy(run, "best")(np.float32([0, 0])).shape == (2,)


def test_no_stored_file_holds_a_pickle(run):
    files = list(run.rglob("*.npz"))
    assert len(files) == 4
    for path in files:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                assert not np.load(archive.open(name), allow_pickle=False).dtype.hasobject


@pytest.mark.parametrize("algorithm", ["sac", "td3"])
def test_rn_0_is_no_repetition_bit_for_bit(tmp_path, algorithm):
    zero = read_run_results(train(tmp_path / "zero", algorithm=algorithm, rn=0))
    assert zero == read_run_results(
        train(tmp_path / "none", algorithm=algorithm, repetition="none")
    )
    assert {episode["mode"] for episode in zero[0]} == {"explore", "policy"}


def test_another_seed_gives_other_returns(run, tmp_path):
    assert read_csv_rows(train(tmp_path, seed=1))[0]["return"] != read_csv_rows(run)[0]["return"]


def test_a_buffer_wrapped_twice_holds_only_valid_transitions(tmp_path):
    train(tmp_path, COUNTING, steps=12, buffer_size=5, warmup_steps=2, eval_every=0)
    replay = Agent(Settings(buffer_size=5), SpaceDimensions(1, 1)).replay
    CheckpointManager(tmp_path / "checkpoint", replay, []).load(pytest.fail)
    batch = ReplaySampler(replay, Settings()).sample(np.random.default_rng(0))
    assert set(batch.observation.ravel()) == {7, 8, 9, 10, 11}
    assert (batch.next_observation == batch.observation + 1).all()
    assert (batch.discount == 1).all()


def test_a_fault_is_not_stored_sets_no_best_return_and_consumes_no_repeat(tmp_path):
    train(tmp_path, COUNTING, ("fault_at=6",), steps=14, warmup_steps=0, rn=2, eval_every=0)
    assert [(row["mode"], row["length"], row["fault"]) for row in read_csv_rows(tmp_path)] == [
        ("policy", "3", "0"),
        ("repeat", "2", "1"),
        ("repeat", "3", "0"),
        ("repeat", "3", "0"),
        ("policy", "3", "0"),
    ]
    assert read_replay_rows(tmp_path, 6)[:7, 3].tolist() == [1, 2, 3, 4, 5, 7, 8]
    assert read_csv_rows(tmp_path, "events.csv")[0]["detail"] == "a cable came loose"


def test_nan_stops_the_run_with_its_location_and_leaves_a_valid_checkpoint(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Failure, match=r"nan .*\[1\] at step 77"):
        patch.setenv("NAN_AT", "77")
        train(tmp_path / "interrupted", eval_every=0)
    resumed = train(tmp_path / "interrupted", eval_every=0, resume=True)
    assert read_run_results(resumed) == read_run_results(
        train(tmp_path / "uninterrupted", eval_every=0)
    )


def test_an_infinite_reward_stops_the_run(tmp_path):
    with pytest.raises(Failure, match=r"inf as the reward at step 1\."):
        train(tmp_path, env_options=("bonus=.inf",))


def test_the_no_repetition_warning_suggests_a_setting_that_works(tmp_path, capsys):
    train(tmp_path / "warned", env_options=("bonus=-1",), initial_record=0)
    assert capsys.readouterr().out.count("initial_record:=-inf") == 1
    train(tmp_path / "repeating", env_options=("bonus=-1",), initial_record="-inf")
    assert "initial_record" not in capsys.readouterr().out
    assert "repeat" in {episode["mode"] for episode in read_csv_rows(tmp_path / "repeating")}


def test_init_from_starts_with_the_other_runs_networks(run, tmp_path):
    train(tmp_path, init_from=str(run), steps=15, seed=5)
    assert read_run_results(tmp_path)[2] == read_run_results(run)[2]
    assert read_csv_rows(tmp_path)[0]["mode"] == "policy"


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"algorithm": "td3"}, "algorithm was sac"), ({"env": COUNTING}, "observation_size was 2")],
)
def test_init_from_a_run_with_other_networks_is_rejected(run, tmp_path, change, cause):
    with pytest.raises(InvalidInputError, match=cause):
        train(tmp_path / "new", init_from=str(run), **change)
    assert not (tmp_path / "new").exists()


def test_an_env_that_is_invalid_at_its_first_step_leaves_no_run_directory(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "support.envs.DriftEnv.step", lambda env, action: (env.position, 0, False, {})
        )
        with pytest.raises(InvalidInputError, match="old Gym API"):
            train(tmp_path / "run", steps=5)
    assert not (tmp_path / "run").exists()


def test_a_resume_writes_through_no_symbolic_link(tmp_path):
    run = train(tmp_path / "run", steps=5)
    (run / "eval.csv").rename(tmp_path / "target")
    (run / "eval.csv").symlink_to(tmp_path / "target")
    with pytest.raises(InvalidInputError, match="symbolic link"):
        train(run, steps=50, resume=True)
