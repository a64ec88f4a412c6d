"""Operator commands, the notify command and `ier status`, on runs in this process."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
import yaml

from ier_core.callbacks.base import Callback
from ier_core.errors import Failure
from ier_core.storage.run_status import RunState, write_status
from ier_core.storage.status_summary import summarize_run
from ier_core.training import session
from ier_core.training.command_queue import Command, CommandQueue
from ier_sim import env_factory
from ier_sim.settings import EnvSettings
from support.polling import wait_until
from support.runs import DRIFT, SMALL, read_csv_rows, read_run_results, train

PAUSE_SECONDS = 0.5


class ScriptedOperator(Callback):
    """Submits `requests`, a command with its arguments by step, in the middle of episodes."""

    def __init__(self, requests):
        self.queue, self.requests, self.futures = CommandQueue(), requests, {}

    def on_step(self, step, mode):
        if request := self.requests.get(step):
            self.futures[request[0]] = self.queue.submit_command(*request)


@contextmanager
def train_in_thread(run_directory, requests, **settings):
    operator, env = ScriptedOperator(requests), env_factory.make_env(EnvSettings(DRIFT))
    overrides = SMALL | {"run_dir": str(run_directory)} | settings
    with ThreadPoolExecutor() as executor:
        training = executor.submit(
            session.train, overrides, env, [operator], command_queue=operator.queue
        )
        try:
            yield operator
        finally:
            operator.queue.submit_command(Command.RESUME)
        training.result()


def test_pause_save_and_evaluate_do_not_change_the_results(tmp_path):
    run = tmp_path / "commanded"
    requests = {31: (Command.EVALUATE,), 45: (Command.SAVE,), 77: (Command.PAUSE,)}
    with train_in_thread(run, requests) as operator:
        assert wait_until(lambda: operator.futures.get(Command.PAUSE)).result(30)[0]
        rows = read_csv_rows(run)
        time.sleep(PAUSE_SECONDS)  # No episode's duration may include it.
        _, message = operator.queue.submit_command(Command.EVALUATE).result(30)
        assert message.endswith(f"step {rows[-1]['step']}.")
        assert read_csv_rows(run) == rows
        assert "State:      paused since" in summarize_run(run)
    assert read_run_results(run) == read_run_results(train(tmp_path / "uninterrupted"))
    kinds = [event["kind"] for event in read_csv_rows(run, "events.csv")]
    assert kinds == ["evaluated", "saved", "paused", "evaluated", "resumed", "finished"]
    assert max(float(row["seconds"]) for row in read_csv_rows(run)) < PAUSE_SECONDS
    assert operator.queue.submit_command(Command.SAVE).result(0) == (False, "the run has ended.")


def test_a_change_of_rn_takes_effect_is_logged_and_persists_across_a_resume(tmp_path):
    with train_in_thread(tmp_path, {1: (Command.SET_RN, 0)}, steps=100):
        pass
    train(tmp_path, resume=True)
    assert "repeat" not in {row["mode"] for row in read_csv_rows(tmp_path)}
    assert read_csv_rows(tmp_path, "events.csv")[0]["detail"] == "rn was 3 and is now 0"
    assert yaml.safe_load((tmp_path / "config.yaml").read_text())["rn"] == 0


def test_notify_command_gets_events_as_plain_text_and_is_never_stored(tmp_path, monkeypatch):
    run, output_path = tmp_path / "run $(touch injected)", tmp_path / "notifications"
    command = f'echo "$IER_EVENT|$IER_RUN|$IER_DETAIL" >> {output_path} # secret'
    monkeypatch.chdir(tmp_path)
    requests = {5: (Command.PAUSE,), 6: (Command.RESUME,)}
    with train_in_thread(run, requests, steps=30, notify=command):
        wait_until(output_path.exists)
    monkeypatch.setenv("NAN_AT", "3")
    with pytest.raises(Failure):
        train(run, resume=True, notify=command)
    lines = [line.split("|") for line in output_path.read_text().splitlines()]
    assert [line[:2] for line in lines] == [
        [kind, str(run)] for kind in ("paused", "finished", "failed")
    ]
    assert "nan as observation" in lines[2][2]
    assert not (tmp_path / "injected").exists()
    assert "secret" not in (run / "config.yaml").read_text() + (run / "events.csv").read_text()


def test_a_notify_command_in_a_stored_config_is_not_executed(tmp_path):
    train(tmp_path, steps=5)
    with (tmp_path / "config.yaml").open("a") as file:
        file.write(f"notify: touch {tmp_path / 'executed'}\n")
    train(tmp_path, steps=10, resume=True)
    assert not (tmp_path / "executed").exists()


def test_a_failing_notify_command_does_not_fail_the_run(tmp_path, capsys):
    train(tmp_path, steps=5, notify="exit 3")
    assert "notify command failed" in capsys.readouterr().err


def test_status_distinguishes_a_finished_run_from_a_killed_one_with_a_partial_row(tmp_path):
    summary = summarize_run(train(tmp_path))
    recent_returns = [float(row["return"]) for row in read_csv_rows(tmp_path)[-10:]]
    assert "State:      finished" in summary and "200 of 200" in summary
    assert f"{sum(recent_returns) / 10:.2f} over the last 10" in summary
    assert "at step 200; best" in summary
    write_status(tmp_path, RunState.RUNNING, 0)
    with (tmp_path / "episodes.csv").open("a") as file:
        file.write("212,19,pol")
    assert "killed, or the power failed" in summarize_run(tmp_path)
