"""`ier eval` and `ier export`."""

import re

import cv2
import numpy as np
import onnxruntime
import pytest

import ier
from ier_core.inference.evaluate import EvaluationResult
from ier_core.storage import npz_io
from ier_sim import direct, env_factory
from ier_sim.settings import EnvSettings
from support.commands import run_command
from support.runs import DRIFT, read_csv_rows, read_file_contents, read_replay_rows, run_ier, train


@pytest.fixture(scope="module")
def run_directory(tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def untrained_run_directory(tmp_path_factory):
    return train(tmp_path_factory.mktemp("untrained"), steps=1)


def test_summary_has_a_students_t_interval():
    summary = EvaluationResult(0, [1, 2, 3, 4]).format_summary()
    assert summary == "mean return 2.50, 95% interval [0.446, 4.55], over 4 episodes."
    assert "no interval" in EvaluationResult(0, [1]).format_summary()


def test_eval_is_deterministic_and_does_not_modify_the_run(run_directory):
    contents = read_file_contents(run_directory)
    code, output = run_command("eval", run_directory, "episodes:=4")
    returns = list(map(float, re.findall(r"Episode \d: (.*)", output)))
    mean = float(re.search(r"as of step 200: mean return (\S+),", output)[1])
    assert (code, len(set(returns)), mean) == (0, 4, pytest.approx(np.mean(returns), abs=0.01))
    assert run_command("eval", run_directory, "episodes:=4")[1] == output
    assert run_command("eval", run_directory, "episodes:=4", "seed:=1")[1] != output
    best_step = npz_io.load_tree(run_directory / "policy_best.npz")["step"]
    assert f"step {best_step}:" in run_command("eval", run_directory, "policy:=best")[1]
    assert read_file_contents(run_directory) == contents


def test_eval_of_the_record_executes_the_actions_of_the_best_episode(run_directory, monkeypatch):
    env, sent_actions = env_factory.make_env(EnvSettings(DRIFT)), []
    env.send = lambda action, send=env.send: (sent_actions.append(action), send(action))
    monkeypatch.setattr(env_factory, "make_env", lambda settings: env)
    assert run_command("eval", run_directory, "policy:=record", "episodes:=1")[0] == 0
    best_episode = max(read_csv_rows(run_directory), key=lambda row: float(row["return"]))
    end, length = int(best_episode["step"]), int(best_episode["length"])
    expected = read_replay_rows(run_directory, 9)[end - length : end, 2:4]
    count = min(len(sent_actions), length)
    assert count > 3 and (np.array(sent_actions)[:count] == expected[:count]).all()


@pytest.mark.parametrize(
    ("task", "step_limit", "fps", "max_frame_count"),
    [("gripper-twin", 4, 4, 5), ("cheetah-run", 39, 25, 10)],
)
def test_eval_records_a_video_in_simulated_real_time(
    tmp_path, task, step_limit, fps, max_frame_count
):
    overrides = {"run_dir": str(tmp_path / "run"), "steps": 1}
    run_directory = direct.train(EnvSettings(task, (), step_limit), overrides)
    code, output = run_ier("eval", run_directory, "episodes:=1", f"video:={tmp_path / 'eval.mp4'}")
    if task == "cheetah-run" and "cannot draw" in output:
        pytest.skip("needs EGL")
    assert code == 0, output
    video = cv2.VideoCapture(str(tmp_path / "eval.mp4"))
    assert video.get(cv2.CAP_PROP_FPS) == fps
    frames = []
    while (frame := video.read()[1]) is not None:
        frames.append(frame)
    assert 2 <= len(frames) <= max_frame_count and frames[0].std() > 10
    assert (frames[0] != frames[-1]).any()


@pytest.mark.parametrize(
    ("command", "argument", "cause"),
    [
        ("eval", "policy:=best", "has had no evaluation"),
        ("eval", "policy:=record", "initial record"),
        ("eval", "episode:=3", "Nearest: episodes"),
        ("eval", "video:=eval.gif", "a new .mp4 file"),
        ("eval", "rig:=twin", "was trained on support.envs:Drift-v0"),
        ("export", "output:=config.yaml", "name a .onnx file"),
        ("status", "seed:=1", "takes no settings"),
    ],
)
def test_invalid_argument_is_rejected(untrained_run_directory, command, argument, cause):
    code, output = run_command(command, untrained_run_directory, argument)
    assert (code, cause in output) == (2, True), output


@pytest.mark.parametrize("command", ["status", "eval", "export"])
def test_directory_without_a_run_is_rejected(tmp_path, command):
    message = f"error: {tmp_path} holds no run: it has no config.yaml. Give a run directory.\n"
    assert run_command(command, tmp_path) == (2, message)


@pytest.mark.parametrize(
    ("settings", "policy_name"),
    [({"preset": "fast", "action_repeat": 2}, "final"), ({"algorithm": "td3"}, "best")],
)
def test_exported_model_matches_the_pytorch_policy(tmp_path, settings, policy_name):
    run = ier.load_run(train(tmp_path, **settings))
    assert run_command("export", run.directory, f"policy:={policy_name}")[0] == 0
    model_path = run.directory / f"policy_{policy_name}.onnx"
    session = onnxruntime.InferenceSession(model_path)
    metadata = session.get_modelmeta().custom_metadata_map
    assert metadata["action_repeat"] == str(settings.get("action_repeat", 1))
    observations = np.random.default_rng(0).normal(0, 5, (50, 2)).astype(np.float32)
    expected = list(map(run.load_policy(policy_name), observations))
    for batch_size in (1, 50):
        (actions,) = session.run(["action"], {"observation": observations[:batch_size]})
        np.testing.assert_allclose(actions, expected[:batch_size], atol=1e-5)
    assert b".py" not in model_path.read_bytes()
