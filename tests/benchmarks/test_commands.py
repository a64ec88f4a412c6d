"""Every command and service, on a small input and a large one. Prints the rows of a table.

KEEP=DIRECTORY keeps the large run, which takes five minutes to fill, for the next time.
"""

import os
import signal
import sys
import time
import uuid
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import pytest
from ier_interfaces.srv import History
from std_srvs.srv import Trigger

from benchmarks.speed import Contender
from ier_link import services
from ier_link.node import spinning
from support.polling import wait_until
from support.runs import read_csv_rows, run_ier, start_ier
from support.studies import make_fake_rn_sweep
from support.twin_graph import start_twin_graph, write_rig_file

pytestmark = pytest.mark.timeout(3600)

TASKS = "Swimmer-v5", "dog-run"  # Nothing was tuned on either.
SWEEPS = Path(__file__).parents[2] / "config/sweeps"
COMMANDS = "sim", "gripper", "agent", "status", "eval", "export", "sweep", "report", "rig"
MODES = (
    {"algorithm": "td3"},
    {"repetition": "adaptive"},
    {"repetition": "spaced"},
    {"sil": "true"},
    {"algorithm": "td3", "sil": "true"},
    {"preset": "fast"},
    {"algorithm": "td3", "preset": "fast"},
)


def print_row(label, *cells, cell_format="{:.2g} s"):
    print(
        f"\n| {label} | {' | '.join(cell_format.format(cell) for cell in cells)} |",
        end="",
        flush=True,
    )


def measure_seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def measure_command(*argv, code=0, times=3, **options):
    def run_command():
        result = run_ier(*argv, **options)
        assert result[0] == code, result[1]

    return median(measure_seconds(run_command) for _ in range(times))


def measure_rejections(label, invalid_argvs):
    times = sorted(measure_command(*argv, code=2) for argv in invalid_argvs)
    print_row(
        f"Rejecting {label}, the quickest and the slowest of {len(times)}", times[0], times[-1]
    )
    assert times[-1] < 1


def wait_for_output(process, text):
    assert any(text in line for line in process.stdout)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """2,000 steps of Swimmer-v5, and a million of Humanoid-v4, both at random."""
    root = Path(os.environ.get("KEEP") or tmp_path_factory.mktemp("runs"))
    for task, steps in {"Swimmer-v5": 2000, "Humanoid-v4": 10**6}.items():
        if not (root / task / "curve.png").exists():
            filling = f"env:={task}", f"steps:={steps}", f"warmup_steps:={steps}", "eval_every:=0"
            assert run_ier("sim", *filling, "transport:=direct", f"run_dir:={root / task}")[0] == 0
    return root / "Swimmer-v5", root / "Humanoid-v4"


def test_torch_import():
    print_row(
        '`python -c "import torch"`',
        measure_command("import torch", program=(sys.executable, "-c")),
    )


def test_help():
    times = [measure_command(*argv, "--help") for argv in [(), *zip(COMMANDS)]]
    print_row("`--help`, the quickest and the slowest of 10", min(times), max(times))
    assert max(times) < 1


def test_rejections(runs, tmp_path):
    (sweep := tmp_path / "sweep.yaml").write_text("env: cheetah-run\nsede: [1, 2]")
    (huge := tmp_path / "huge.yaml").write_text(f"seed: {[*range(999)]}\nrn: {[*range(999)]}")
    invalid_argvs = [
        ("sim", "algoritm:=td3"),
        ("sim", "gamma:=2"),
        ("sim", f"init_from:={tmp_path}"),
        ("sim", f"run_dir:={runs[1]}"),
        ("sim", f"run_dir:={runs[1]}", "resume:=true", "gamma:=0.9"),
        ("sim", f"run_dir:={runs[1]}", "resume:=true", "steps:=5"),
        ("gripper",),
        ("gripper", f"rig:={write_rig_file(tmp_path, ('period:', 'perod:'))}"),
        ("rig", "check", tmp_path / "rig.yaml"),
        ("eval", runs[1], "policy:=best"),
        ("export", runs[1], "output:=policy.txt"),
        ("sweep", sweep),
        ("sweep", huge),
        *((command, tmp_path) for command in ("status", "eval", "export", "report")),
    ]
    measure_rejections("a setting or a file", invalid_argvs)


def test_rejections_that_need_the_task(runs):
    invalid_argvs = [
        ("sim", "env:=cheeta-run"),
        ("sim", "env:=Hoper-v4", "transport:=direct"),
        ("sim", "env:=CartPole-v1"),
        ("sim", "env:=Hopper-v4", "buffer_size:=1e11", "steps:=1e11"),
        ("sim", f"run_dir:={runs[1]}", "resume:=true", "env:=Hopper-v4"),
    ]
    measure_rejections("what only the loaded task shows", invalid_argvs)


@pytest.mark.parametrize("transport", ["topics", "direct"])
def test_start_and_stop(tmp_path, transport):
    def measure_task(task):
        argv = f"env:={task}", f"transport:={transport}", f"run_dir:={tmp_path / uuid.uuid4().hex}"
        with start_ier("sim", *argv) as process:
            starting = measure_seconds(partial(wait_for_output, process, "| 1/"))
            os.killpg(process.pid, signal.SIGINT)
            return starting, measure_seconds(process.communicate)

    both = [map(median, zip(*map(measure_task, [task] * 3), strict=True)) for task in TASKS]
    starts, stops = zip(*both, strict=True)
    print_row(f"To the first step, {transport}", *starts)
    print_row(f"From Ctrl-C to the end, {transport}", *stops)
    assert max(starts) < 10


def test_learners_and_modes():
    def measure_rates(task):
        with ExitStack() as stack:
            contenders = []
            for mode in ({}, *MODES):
                contender = Contender("topics", task=task, threads=2, **{"algorithm": "sac"} | mode)
                contenders.append(stack.enter_context(closing(contender)))
                contender.warm_up()
            return [[contender.measure_rate() for contender in contenders] for _ in range(5)]

    turns = [measure_rates(task) for task in TASKS]
    plain = (median(turn[0] for turn in task_turns) for task_turns in turns)
    print_row("Training IER-SAC over topics", *plain, cell_format="{:.0f} steps/s")
    for number, mode in enumerate(MODES, 1):
        argv = " ".join(f"{name}:={value}" for name, value in mode.items())
        ratios = (median(turn[number] / turn[0] for turn in task_turns) for task_turns in turns)
        print_row(f"With `{argv}`", *ratios, cell_format="{:.2f} times that")


@contextmanager
def resume_run(run, node):
    argv = f"run_dir:={run}", "resume:=true", "steps:=1e7", f"namespace:={node.get_namespace()}"
    with start_ier("sim", *argv, "transport:=topics") as process:
        yield measure_seconds(partial(wait_for_output, process, "steps, "))


def test_resume_and_services(runs, node):
    def measure_service(name, kind=Trigger):
        client = node.create_client(kind, name)
        assert client.wait_for_service(30)
        time.sleep(0.5)  # Until the server has found this client too.
        start = time.perf_counter()
        assert getattr(
            services.call_service(client, kind.Request(), 60), "success", kind is History
        )
        return time.perf_counter() - start

    def measure_run(run):
        with resume_run(run, node) as resuming, spinning(node):
            timings = {"From a resume to its first step": resuming}
            timings["`reset_episode`"] = measure_service("reset_episode")
            timings["`pause`, which waits for the episode's end"] = measure_service("pause")
            timings["`save`, a checkpoint"] = median(measure_service("save") for _ in range(3))
            timings["`history`"] = measure_service("history", History)
            return timings | {f"`{name}`": measure_service(name) for name in ("evaluate", "resume")}

    small, large = map(measure_run, runs)
    for label in small:
        print_row(label, small[label], large[label])


def test_using_a_run(runs, tmp_path):
    def measure_video(run):
        return measure_command(
            "eval", run, "episodes:=1", f"video:={tmp_path / run.name}.mp4", times=1
        )

    print_row("`ier status`", *(measure_command("status", run) for run in runs))
    print_row("`ier eval`, 10 episodes", *(measure_command("eval", run) for run in runs))
    print_row("`ier eval`, one episode with `video:=`", *map(measure_video, runs))
    print_row("`ier export`", *(measure_command("export", run) for run in runs))


def test_the_twin(ros, tmp_path):
    def measure_rate(name, *argv):
        argv += "env:=gripper-twin", "transport:=direct", "steps:=2000", "eval_every:=0"
        assert run_ier("sim", *argv, f"run_dir:={tmp_path / name}")[0] == 0
        return 1000 / sum(
            float(row["seconds"])
            for row in read_csv_rows(tmp_path / name)
            if int(row["step"]) > 1000
        )

    rates = measure_rate("random", "warmup_steps:=2000"), measure_rate("learning")
    print_row("`gripper-twin` at random, and learning", *rates, cell_format="{:.0f} steps/s")
    start = time.perf_counter()
    with start_twin_graph(f"run_dir:={tmp_path / 'rig'}") as graph:
        wait_for_output(graph.process, "| 1/")
        print_row("`rig:=twin`: to the first step, with its reset", time.perf_counter() - start)
        for name in ("reset_episode", "emergency_stop", "clear_emergency_stop", "recover_servos"):
            wait_until(partial(graph.node.create_client(Trigger, name).wait_for_service, 1))
            print_row(f"`rig:=twin`: `{name}`", measure_seconds(partial(graph.call, name)))


def test_sweep_and_report(tmp_path):
    small, large = tmp_path / "small", tmp_path / "large"
    plans = (
        measure_command("sweep", SWEEPS / name, "plan:=true")
        for name in ("example.yaml", "rn.yaml")
    )
    print_row("`ier sweep plan:=true`, 10 runs and 1,280", *plans)
    short = "steps:=20", "eval_every:=10", "eval_episodes:=1", f"folder:={small}"
    sweep = partial(measure_command, "sweep", SWEEPS / "example.yaml", *short, times=1)
    print_row("`ier sweep` of 10 runs of 20 steps, and again once they are done", sweep(), sweep())
    make_fake_rn_sweep(large)
    times = [measure_command("report", directory, times=1) for directory in (small, large)]
    print_row("`ier report` on those, and on 1,280 made-up runs of 1M steps", *times)
    assert len(read_csv_rows(large / "report", "runs.csv")) == 1280 and times[1] < 30
