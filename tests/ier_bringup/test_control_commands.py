"""`ier pause` and the other control commands, on runs in this process."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from ier_bringup.cli import main
from ier_bringup.processes.rig_safety import guard_rig
from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.errors import Failure, StepFault
from ier_core.inference.evaluate import evaluate_policy
from ier_core.inference.settings import EvalSettings
from ier_core.system import control, emergency_stop, shutdown
from ier_core.system.latch import ENV_PAUSE_FILE, Latch
from ier_core.training import session
from ier_core.training.command_queue import CommandQueue
from ier_core.training.supervised_env import MAX_CONSECUTIVE_FAULTS
from support.envs import CountingEnv
from support.polling import wait_until
from support.runs import SMALL, read_csv_rows

NOBODY = 65534


class FaultyEnv(CountingEnv):
    """From step `first_fault` on, every second step of an episode faults until it is repaired."""

    def __init__(self, first_fault=float("inf")):
        super().__init__()
        self.first_fault, self.call_count = first_fault, 0

    def reset(self, *, seed=None, options=None):
        self.age, self.call_count = 0, self.call_count + 1
        return super().reset()

    def step(self, action):
        self.age, self.call_count = self.age + 1, self.call_count + 1
        if self.count >= self.first_fault and self.age == 2:
            raise StepFault("a cable came loose")
        return super().step(action)


@pytest.fixture(autouse=True)
def state_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


@contextmanager
def train_in_thread(run, env, command_queue=None, **settings):
    """Yields the run's future, and interrupts the run as Ctrl-C does when the block ends."""
    settings = SMALL | {"run_dir": str(run), "steps": 10**6, "updates_per_step": 0} | settings
    endpoint_count = len(control.list_endpoints())
    with ThreadPoolExecutor() as pool:
        future = pool.submit(
            session.train, settings, FlatBoxEnv(env, 3), command_queue=command_queue
        )
        try:
            wait_until(lambda: len(control.list_endpoints()) > endpoint_count or future.done())
            yield future
        finally:
            shutdown.requested.set()
            future.exception()
            shutdown.requested.clear()
        future.result()


def count_events(run, kind):
    return sum(event["kind"] == kind for event in read_csv_rows(run, "events.csv"))


def test_commands_reach_the_only_live_run_and_a_pause_outlasts_a_restart(tmp_path, capsys):
    run = tmp_path / "run"
    with train_in_thread(run, FaultyEnv()):
        assert [main([command]) for command in ("reset", "save", "evaluate")] == [0, 0, 0]
        wait_until(lambda: count_events(run, "fault"))
        assert main(["resume"]) == 1 and "not paused" in capsys.readouterr().err
        assert main(["pause", str(run)]) == 0
    with train_in_thread(run, env := FaultyEnv(), resume=True):
        wait_until(lambda: count_events(run, "paused") == 2)
        assert main(["save"]) == 0 and env.call_count == 0
        assert main(["resume"]) == 0
        wait_until(lambda: env.call_count)
        assert main(["pause"]) == 0
    assert main(["pause"]) == main(["save", str(run)]) == main(["resume", str(tmp_path)]) == 2
    assert main(["resume", str(run)]) == 0
    with train_in_thread(run, env := FaultyEnv(), resume=True):
        wait_until(lambda: env.call_count)


def test_with_two_live_runs_a_command_needs_the_run_directory(tmp_path, capsys):
    first, second = tmp_path / "first", tmp_path / "second run"
    with train_in_thread(first, FaultyEnv()), train_in_thread(second, FaultyEnv()):
        assert main(["pause"]) == 2
        assert {str(first), str(second)} < {*map(str.strip, capsys.readouterr().err.split("\n"))}
        assert main(["pause", os.path.relpath(second)]) == 0
    assert (count_events(first, "paused"), count_events(second, "paused")) == (0, 1)


@pytest.mark.parametrize("first_fault", [3, 30], ids=["training", "evaluation"])
def test_repeated_faults_pause_and_notify_and_enter_no_result(tmp_path, first_fault):
    run, notifications, env = tmp_path / "run", tmp_path / "notified", FaultyEnv(first_fault)
    settings = {"steps": 30, "eval_every": 30, "notify": f'echo "$IER_DETAIL" >> {notifications}'}
    with train_in_thread(run, env, **settings) as future:
        assert "cable came loose. To go on, run `ier resume`" in wait_until(
            lambda: notifications.exists() and notifications.read_text()
        )
        assert count_events(run, "fault") == MAX_CONSECUTIVE_FAULTS
        assert not read_csv_rows(run, "eval.csv") and not (run / "policy_best.npz").exists()
        env.first_fault = float("inf")
        assert main(["resume"]) == 0
        future.result(30)
    assert [row["return"] for row in read_csv_rows(run, "eval.csv")] == ["3.0", "3.0"]
    with pytest.raises(Failure, match="no result"):
        evaluate_policy(run, EvalSettings(), FlatBoxEnv(FaultyEnv(0), 3))


def test_the_users_own_robot_gets_no_command_from_a_stop_until_the_reset(tmp_path):
    run, env, command_queue = tmp_path / "run", FaultyEnv(), CommandQueue("/arm")
    command_queue.obeys_emergency_stop = True
    with train_in_thread(run, env, command_queue):
        assert main(["emergency-stop"]) == 0
        wait_until(lambda: count_events(run, "paused"))
        call_count = env.call_count
        assert [main([command]) for command in ("resume", "reset", "evaluate")] == [1, 1, 1]
        assert main(["clear-emergency-stop"]) == main(["save"]) == 0
        assert env.call_count == call_count
        assert main(["reset"]) == 0
        wait_until(lambda: env.call_count > call_count)


def test_a_stop_with_no_robot_is_stored_until_it_is_cleared():
    assert main(["emergency-stop", "stray"]) == 0 and emergency_stop.get_stop_latch().is_set
    assert main(["clear-emergency-stop"]) == 0 and not emergency_stop.get_stop_latch().is_set


def test_a_stop_of_format_1_is_still_on(tmp_path):
    Latch(tmp_path / "state/ier/stop-dev-ttyUSB0").set("")
    assert emergency_stop.get_stop_latch().is_set
    assert main(["clear-emergency-stop"]) == 0 and not emergency_stop.get_stop_latch().is_set


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_another_user_can_stop_a_robot_and_do_nothing_else():
    calls = []
    handlers = {
        name: lambda name=name: calls.append(name) or (True, name)
        for name in (control.EMERGENCY_STOP, emergency_stop.CLEAR)
    }
    with control.serve_commands("/arm", handlers, is_robot=True):
        if not (pid := os.fork()):
            try:
                os.setuid(NOBODY)
                emergency_stop.stop_all_robots()
                control.send_command(emergency_stop.CLEAR, control.list_endpoints(), 30)
            finally:
                os._exit(0)
        os.waitpid(pid, 0)
    assert calls == [control.EMERGENCY_STOP]


def test_the_launcher_restores_a_rigs_pause_and_stores_a_stop_without_a_driver(tmp_path):
    pause, torque_file = Latch(tmp_path / "pause"), tmp_path / "torque"
    with guard_rig("/rig", pause.path, torque_file, resumed_run=tmp_path):
        assert not pause.is_set
        emergency_stop.stop_all_robots()
        assert pause.is_set and emergency_stop.get_stop_latch().is_set
    pause.clear()
    Latch(tmp_path / ENV_PAUSE_FILE).set("the camera has moved.")
    with (
        pytest.raises(Failure, match="Cut the power"),
        guard_rig("/rig", pause.path, torque_file, resumed_run=tmp_path),
    ):
        torque_file.touch()
    assert pause.is_set
