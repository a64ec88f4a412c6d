"""The commands on runs that `ier.train` has made from Env objects."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import ClipReward, TimeLimit

import ier
from ier_sim.env_adapter import adapt_env
from support.commands import run_command
from support.envs import DriftEnv
from support.runs import DRIFT, SMALL, read_run_results

# Gymnasium's checker objects to the float64 observations of Drift.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:gymnasium")


def make_wrapped_env():
    return ClipReward(gymnasium.make(DRIFT), 0, 0.9)


def test_commands_recreate_an_env_from_gymnasium_make(tmp_path):
    def train(name, steps):
        env = gymnasium.make(DRIFT, max_episode_steps=7, bonus=np.float64(2.5))
        return ier.train(env, **SMALL | {"run_dir": tmp_path / name, "steps": steps})

    run, uninterrupted_run = train("resumed", 60), train("uninterrupted", 120)
    argv = "transport:=direct", f"run_dir:={run.directory}", "resume:=true", "steps:=120"
    assert run_command("sim", *argv)[0] == 0
    assert read_run_results(run.directory) == read_run_results(uninterrupted_run.directory)
    result = ier.evaluate(run, TimeLimit(DriftEnv(bonus=2.5), 7))
    code, output = run_command("eval", run.directory)
    assert code == 0 and result.format_summary() in output


def test_wrapped_env_is_never_replaced_by_the_stock_task(tmp_path):
    run = ier.train(make_wrapped_env(), **SMALL | {"run_dir": tmp_path / "run", "steps": 60})
    resume = "sim", "transport:=direct", f"run_dir:={run.directory}", "resume:=true", "steps:=70"
    for argv in (("eval", run.directory), resume, (*resume, f"env:={DRIFT}")):
        code, output = run_command(*argv)
        assert code == 2 and ("ier.evaluate" in output or "ier.train" in output), output
    for env in (None, DRIFT, gymnasium.make(DRIFT), TimeLimit(make_wrapped_env(), 5)):
        with pytest.raises(ier.InvalidInputError, match=r"custom-Drift-v0\+ClipReward|was 12"):
            ier.train(env, run_dir=run, resume=True, steps=70)
    with pytest.raises(ier.InvalidInputError, match="Pass the Env object"):
        ier.evaluate(run)

    ier.train(make_wrapped_env(), run_dir=run, resume=True, steps=100)
    assert run.evaluations["step"].tolist() == [50, 50, 100, 100]
    for argv in (("status", run.directory), ("report", tmp_path)):
        code, output = run_command(*argv)
        assert code == 0, output
    code, output = run_command("eval", run.directory, f"env:={DRIFT}")
    assert code == 0 and "custom-Drift-v0+ClipReward" in output


def test_only_an_env_that_a_new_process_can_recreate_gets_a_task_name(monkeypatch):
    def get_recorded_task(env):
        settings = adapt_env(env).env_metadata.settings
        return settings["env"], settings.get("env_options")

    pendulum = gymnasium.make("Pendulum-v1", g=3.7, render_mode="rgb_array")
    assert get_recorded_task(pendulum) == ("Pendulum-v1", ["g=3.7"])
    assert get_recorded_task(DriftEnv()) == ("custom-DriftEnv", None)
    assert get_recorded_task(gymnasium.make(DRIFT, bonus=np.ones(()))) == ("custom-Drift-v0", None)
    assert get_recorded_task(DriftEnv(settings={"env": "arm"})) == ("arm", None)
    client = DriftEnv(settings={"env": "Pendulum-v1", "env_options": []})
    assert get_recorded_task(client) == ("custom-Pendulum-v1", None)
    impostor = DriftEnv()
    impostor.spec = pendulum.spec
    assert get_recorded_task(impostor) == ("custom-DriftEnv", None)
    redefined = EnvSpec("Pendulum-v1", pendulum.spec.entry_point, kwargs={"g": 1.0})
    monkeypatch.setitem(gymnasium.registry, "Pendulum-v1", redefined)
    assert get_recorded_task(gymnasium.make("Pendulum-v1")) == ("custom-Pendulum-v1", None)
