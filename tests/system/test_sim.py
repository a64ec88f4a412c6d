"""`ier sim`, as a user runs it."""

import os
import signal

import psutil
import pytest

from support.polling import has_exited, wait_until
from support.runs import build_argv, read_csv_rows, read_run_results, run_ier, start_ier, train

ENDLESS = {"steps": 10**9, "eval_every": 0}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return read_run_results(train(tmp_path_factory.mktemp("direct")))


def list_nodes(process):
    children = psutil.Process(process.pid).children()
    return {child.cmdline()[3].rpartition(".")[2]: child for child in children}


def test_two_runs_at_once_each_give_the_numbers_of_the_direct_transport(ros, tmp_path, expected):
    other = {"env": "cartpole-swingup", "algorithm": "td3", "steps": 1050, "eval_every": 1000}
    headless = {"DISPLAY": "", "MUJOCO_GL": "", "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    with (
        start_ier("sim", *build_argv(tmp_path / "a")) as first,
        start_ier("sim", *build_argv(tmp_path / "b", **other), environment=headless) as second,
    ):
        outputs = [first.communicate()[0], second.communicate()[0]]
    assert (first.returncode, second.returncode) == (0, 0), outputs
    assert sorted(output.splitlines()[0] for output in outputs) == [
        "Namespace: /",
        "Namespace: /run2",
    ]
    assert read_run_results(tmp_path / "a") == expected
    assert read_run_results(tmp_path / "b") == read_run_results(train(tmp_path / "direct", **other))
    assert "200/200 steps" in outputs[0]
    assert "\r" not in outputs[0] and "\x1b" not in outputs[0]


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_a_run_stopped_inside_a_repeat_cycle_resumes_in_a_new_process(tmp_path, name):
    settings = {"buffer_size": 25, "checkpoint_every": 1, "eval_every": 0, "transport": "direct"}
    uninterrupted = train(tmp_path / "uninterrupted", buffer_size=25, eval_every=0)
    repeats = [
        row
        for row in read_csv_rows(uninterrupted)
        if row["mode"] == "repeat" and int(row["step"]) > 60
    ]
    stop = {"SIGNAL": name, "SIGNAL_AT": str(int(repeats[0]["step"]) - 1)}
    code, output = run_ier("sim", *build_argv(tmp_path / "run", **settings), environment=stop)
    assert code == (0 if name == "SIGINT" else -9), output
    assert read_csv_rows(tmp_path / "run")[-1]["repeats_left"] != "0"
    assert read_run_results(
        train(tmp_path / "run", buffer_size=25, eval_every=0, resume=True)
    ) == read_run_results(uninterrupted)


def test_ctrl_c_saves_and_resume_needs_only_the_run_directory(ros, tmp_path):
    with start_ier("sim", *build_argv(tmp_path / "run", **ENDLESS)) as process:
        wait_until(lambda: len(read_csv_rows(tmp_path / "run")) > 5, 60)
        os.killpg(process.pid, signal.SIGINT)
        output = process.communicate()[0]
    assert process.returncode == 0
    assert "resume:=true" in output and "Traceback" not in output
    steps = int(read_csv_rows(tmp_path / "run")[-1]["step"]) + 50
    code, output = run_ier("sim", f"run_dir:={tmp_path / 'run'}", "resume:=true", f"steps:={steps}")
    assert code == 0, output
    assert read_run_results(tmp_path / "run") == read_run_results(
        train(tmp_path / "b", steps=steps, eval_every=0)
    )


@pytest.mark.parametrize("node_name", ["ier", "sim_bridge"])
def test_a_killed_process_ends_the_graph_and_the_agent_saves(ros, tmp_path, node_name):
    with start_ier("sim", *build_argv(tmp_path, **ENDLESS, checkpoint_every=0)) as process:
        wait_until(lambda: len(read_csv_rows(tmp_path)) > 3, 60)
        children = list_nodes(process)
        children.get(node_name, process).kill()
        output = process.communicate()[0]
    wait_until(lambda: all(map(has_exited, children.values())))
    if node_name != "ier":
        assert process.returncode == 1
        assert "sim_bridge was killed by SIGKILL" in output
    last = int(read_csv_rows(tmp_path)[-1]["step"])
    train(tmp_path, resume=True, steps=last + 20, eval_every=0)
    assert f"from the checkpoint at step {last}." in (tmp_path / "events.csv").read_text()


@pytest.mark.parametrize(
    ("settings", "environment", "code", "cause"),
    [
        ({"env": "CartPole-v1"}, {}, 2, "discrete"),
        ({"buffer_size": "1e13", "steps": "1e13"}, {}, 2, "GB of memory"),
        ({}, {"NAN_AT": "30"}, 1, "at step 30"),
    ],
)
def test_a_node_that_fails_ends_the_graph_with_one_message(
    ros, tmp_path, settings, environment, code, cause
):
    exit_code, output = run_ier(
        "sim", *build_argv(tmp_path / "run", **settings), environment=environment
    )
    (message,) = [line for line in output.splitlines() if line.startswith("error")]
    assert (exit_code, cause in message, "Traceback" in output) == (code, True, False)
    assert (tmp_path / "run").exists() == (code == 1)


def test_the_agent_publishes_its_episodes_and_losses(node, tmp_path):
    from ier_interfaces.msg import Episode, Losses

    from ier_link import qos
    from ier_link.inbox import Inbox

    losses = Inbox(node, Losses, "losses", qos.RELIABLE)
    with start_ier("sim", *build_argv(tmp_path, **ENDLESS, namespace=node.get_namespace())):
        metrics = losses.take(60)
        first = Inbox(node, Episode, "episode", qos.HISTORY).take(30)  # Subscribed late.
        code, output = run_ier("sim", f"namespace:={node.get_namespace()}")
    assert metrics.step % 100 == 0 and metrics.critic_loss > 0
    assert (first.episode, str(first.episode_return)) == (1, read_csv_rows(tmp_path)[0]["return"])
    assert (code, "in use by another run" in output) == (2, True)


def test_the_direct_transport_needs_no_ros(tmp_path, expected):
    (tmp_path / "rclpy.py").write_text("raise ImportError")
    (tmp_path / "ier_interfaces.py").write_text("raise ImportError")
    hidden = {"PYTHONPATH": f"{tmp_path}:{os.environ['PYTHONPATH']}"}
    code, output = run_ier(
        "sim", *build_argv(tmp_path / "run", transport="direct"), environment=hidden
    )
    assert code == 0, output
    assert read_run_results(tmp_path / "run") == expected


def test_a_run_outlives_the_reader_of_its_output(ros, tmp_path, expected):
    with start_ier("sim", *build_argv(tmp_path), environment={"PYTHONUNBUFFERED": ""}) as process:
        process.stdout.close()
        assert process.wait() == 0
    assert read_run_results(tmp_path) == expected
