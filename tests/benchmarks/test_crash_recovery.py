"""Fifty kills at random moments, of each process in turn, and a long run's memory."""

import random
import time
from contextlib import suppress
from itertools import cycle, islice

import numpy as np
import psutil
import pytest

from ier_gripper.joints import FINGERS
from ier_gripper.rig import read_rig
from ier_gripper.tools.self_test_result import write_result
from ier_twin.devices import EmulatedHardware
from support.polling import has_exited, wait_until
from support.runs import (
    build_argv,
    read_csv_rows,
    read_replay_rows,
    read_run_results,
    run_ier,
    start_ier,
    train,
)
from support.servos import run_in_thread
from support.twin_graph import write_rig_file

DEVICE_NODES = ("dynamixel_driver", "camera", "aruco_tracker", "reward", "reset_manager")


def kill_node(process, name):
    """Returns the graph's other processes."""

    def find_processes():
        graph = {"ier": psutil.Process(process.pid)}
        with suppress(psutil.NoSuchProcess, IndexError):
            graph |= {p.cmdline()[3].rpartition(".")[2]: p for p in graph["ier"].children()}
        return name in graph and graph

    (graph := wait_until(find_processes)).pop(name).kill()
    return graph.values()


def get_last_step(run):
    return max((int(row["step"]) for row in read_csv_rows(run)), default=0)


def require_clean_end(process, node_name, others):
    output = process.communicate(timeout=90)[0]
    wait_until(lambda: all(map(has_exited, others)))
    assert "Traceback" not in output, output
    assert node_name == "ier" or f"error: {node_name} was killed by SIGKILL" in output, output


@pytest.mark.timeout(900)
def test_kills_in_simulation_change_no_number(ros, tmp_path):
    """A kill comes at any time from start-up on, and most of the time goes to checkpoints."""
    rng, run = random.Random(0), tmp_path / "run"
    run.mkdir()
    settings = {"checkpoint_every": 1, "buffer_size": 300, "eval_every": 200}
    for node_name in islice(cycle(["ier_agent", "sim_bridge", "ier"]), 22):
        before = get_last_step(run)
        with start_ier("sim", *build_argv(run, **settings, steps=10**9, resume=True)) as process:
            if rng.random() < 0.7:
                wait_until(lambda before=before: get_last_step(run) > before, 60)
            time.sleep(rng.uniform(0.3, 1.5))
            require_clean_end(process, node_name, kill_node(process, node_name))
    settings["steps"] = get_last_step(run) + 100
    assert run_ier("sim", *build_argv(run, **settings, resume=True))[0] == 0
    assert read_run_results(run) == read_run_results(train(tmp_path / "uninterrupted", **settings))
    print(f"\n22 kills in {settings['steps']} steps, and the numbers of an unbroken run")


@pytest.fixture
def rig(tmp_path, monkeypatch):
    """Devices that outlive the graph, as real ones do, and a rig file for them."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    port, camera = tmp_path / "port", tmp_path / "camera"
    changes = (
        ("/dev/ttyUSB0", str(port)),
        ("/dev/video0", str(camera)),
        ("max_episode_steps: 20", "max_episode_steps: 6"),
    )
    settings = read_rig(write_rig_file(tmp_path, *changes))
    devices = EmulatedHardware(settings, port, camera)

    def serve(done):
        while not done.is_set():
            devices.serve_bus(0.02)

    with devices.open_devices(), run_in_thread(serve):
        write_result(settings)
        yield settings.path, lambda: any(devices.bus.devices[j].memory["torque"] for j in FINGERS)


@pytest.mark.timeout(1800)
def test_kills_on_the_gripper_leave_no_torque(ros, tmp_path, rig):
    rng, run, (file, has_torque) = random.Random(0), tmp_path / "run", rig
    run.mkdir()
    command = "gripper", f"rig:={file}", f"run_dir:={run}", "resume:=true", "warmup_steps:=20"

    def wait_for_progress():
        before = get_last_step(run)
        wait_until(lambda: time.sleep(0.2) or get_last_step(run) > before, 120)
        time.sleep(rng.uniform(0, 6))  # A reset and an episode.

    node_names = rng.sample(DEVICE_NODES * 4, 20)
    for number, last in enumerate(["ier_agent", "ier"] * 4):
        with start_ier(*command) as process:
            for node_name in node_names[number::8]:
                wait_for_progress()
                kill_node(process, node_name)
            wait_for_progress()
            wait_until(has_torque)
            complete_rows = read_csv_rows(run)[:-1]
            require_clean_end(process, last, kill_node(process, last))
        assert not has_torque()
        assert read_csv_rows(run)[: len(complete_rows)] == complete_rows
    steps = get_last_step(run) + 5
    assert run_ier(*command, f"steps:={steps}")[0] == 0
    assert [int(row["step"]) for row in read_csv_rows(run, "steps.csv")] == list(
        range(1, steps + 1)
    )
    assert np.isfinite(read_replay_rows(run, 39)).all(1).sum() == steps
    print(f"\n28 kills in {steps} steps")


@pytest.mark.timeout(3600)
def test_memory_is_flat_once_replay_is_full(ros, tmp_path):
    settings = {"env": "Hopper-v4", "steps": 520_000, "buffer_size": 10_000, "eval_every": 10_000}
    settings |= {"checkpoint_every": 10_000, "repetition": "adaptive"}
    sizes = []
    with (
        (tmp_path / "output").open("w") as output,
        start_ier("sim", *build_argv(tmp_path / "run", **settings), stdout=output) as process,
    ):
        wait_until(lambda: time.sleep(1) or get_last_step(tmp_path / "run") > 20_000, 300)
        graph = [psutil.Process(process.pid), *psutil.Process(process.pid).children()]
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                # Without the libraries' pages, which the kernel may drop and so hide a leak.
                memories = [process.memory_info() for process in graph]
                size = sum(memory.rss - memory.shared for memory in memories) / 1e6
                sizes += [size] * ("finished" not in (tmp_path / "run/events.csv").read_text())
            time.sleep(1)
    print(f"\n{sizes[0]:.1f} MB at step 20,000, and at most {max(sizes):.1f} in the next 500,000")
    assert process.returncode == 0 and max(sizes) < 1.02 * sizes[0]
