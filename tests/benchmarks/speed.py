"""./run bench: steps per second at the paper's settings, beside the peers, in one run.

A machine's speed drifts, so the contenders all stay alive and take turns of a second, while the
others are suspended. A ratio is the median over those rounds.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from importlib.util import find_spec
from itertools import cycle, pairwise, product
from pathlib import Path
from statistics import median, quantiles

import torch

from ier_core.backends.cpu_trace.executor import TracedFunction
from ier_sim import env_factory
from ier_sim.settings import EnvSettings

WARM_STEP = 1200  # Past the warm-up, and the peers' compilation.
TURN_SECONDS = 1.0
TRIAL_ROUNDS = 3  # To find each contender's best thread count.
DOMAINS = cycle(range(20, 50))  # Graphs that take turns in one domain stall on each other.
PEERS = {"SBX": "sbx", "SB3": "stable_baselines3"}
IER_VARIANTS = {"direct": {"transport": "direct"}, "topics": {}, "CPU": {"device": "cpu"}}
NAMES = (*PEERS, "direct", "topics")
PAPER_TASKS = ("Ant-v4", "HalfCheetah-v4", "Hopper-v4", "Humanoid-v4")
PAPER_TASKS += ("cartpole-swingup", "cheetah-run", "finger-turn_hard", "walker-walk")


class Contender:
    """A training run, which adds a line that starts with its step after every episode."""

    def __init__(self, name, algorithm, task, threads, **settings):
        self.threads, self._directory = threads, tempfile.TemporaryDirectory()
        self._log = Path(self._directory.name, "episodes.csv")
        if name in PEERS:
            peer = Path(__file__).with_name("peer.py")
            device = settings.get("device", "cpu")
            argv = [peer, PEERS[name], algorithm, task, str(threads), device, self._log]
        else:
            settings |= {"env": task, "algorithm": algorithm, "threads": threads} | IER_VARIANTS[
                name
            ]
            settings |= {"eval_every": 0, "max_episode_steps": 100, "run_dir": self._directory.name}
            argv = ["-m", "ier_bringup", "sim", *(f"{k}:={v}" for k, v in settings.items())]
        self._output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, *argv],
            env=os.environ | {"ROS_DOMAIN_ID": str(next(DOMAINS))},
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
        )

    def warm_up(self):
        while self.read_step() < WARM_STEP:
            self.measure_rate()

    def measure_rate(self):
        """Steps per second, from one episode's end to another's."""
        first, start = self.read_step(), time.perf_counter()
        os.killpg(self._process.pid, signal.SIGCONT)
        time.sleep(TURN_SECONDS)
        before = self.read_step()
        while (last := self.read_step()) == before:
            time.sleep(0.005)
        os.killpg(self._process.pid, signal.SIGSTOP)
        return (last - first) / (time.perf_counter() - start)

    def close(self):
        if self._process.poll() is None:
            self._process.terminate()
            os.killpg(self._process.pid, signal.SIGCONT)
            self._process.wait()
        self._directory.cleanup()

    def read_step(self):
        if self._process.poll() is not None:
            self._output.seek(0)
            sys.exit(self._output.read())
        rows = self._log.read_text().split("\n")[1:-1] if self._log.exists() else []
        return int(rows[-1].partition(",")[0]) if rows else 0


def compute_matmul_limit(algorithm, task):
    """Updates per second if every core did nothing but their products, at the rate of 256³."""
    env = env_factory.make_env(EnvSettings(task))
    observations, actions = env.observation_space.shape[0], env.action_space.shape[0]

    def count_weights(*sizes):
        return sum(inputs * outputs for inputs, outputs in pairwise(sizes))

    outputs = actions * (2 if algorithm == "sac" else 1)
    actor, critic = (
        count_weights(observations, 256, 256, outputs),
        count_weights(observations + actions, 256, 256, 1),
    )
    critic_update = actor + 2 * critic + 2 * (2 * critic + count_weights(256, 256, 1))
    critic_evaluation = critic + count_weights(actions, 256, 256, 1)
    actor_update = 2 * actor + count_weights(256, 256, outputs)
    multiplications = critic_update + (
        actor_update + 2 * critic_evaluation
        if algorithm == "sac"
        else (actor_update + critic_evaluation) / 2
    )

    torch.set_num_threads(1)
    square = torch.rand(256, 256)
    traced_function = TracedFunction(lambda: {str(n): square @ square for n in range(4)}, 1)
    best = float("inf")
    for _ in range(300):
        start = time.perf_counter()
        traced_function()
        best = min(best, (time.perf_counter() - start) / 4)
    return len(os.sched_getaffinity(0)) * 256**2 / best / multiplications


def measure_contenders(names, algorithm, task, rounds, counts=(1, 2, 4, 8), **settings):
    """Each contender at its best thread count, and their rates in each round."""
    counts = sorted({min(count, len(os.sched_getaffinity(0))) for count in counts})
    with ExitStack() as stack:
        best = {}
        for name in names:
            rates = {Contender(name, algorithm, task, count, **settings): [] for count in counts}
            for contender in rates:
                stack.enter_context(closing(contender))
            for contender in rates:
                contender.warm_up()
            for _, contender in product(range(TRIAL_ROUNDS), rates):
                rates[contender].append(contender.measure_rate())
            best[name] = max(rates, key=lambda contender: median(rates[contender]))
            for contender in rates.keys() - {best[name]}:
                contender.close()
        return best, [{name: best[name].measure_rate() for name in names} for _ in range(rounds)]


def compare_fast(tasks, rounds):
    """Seconds for 50,000 steps of preset:=fast, and for 100,000 of SBX at the paper's settings."""
    steps, totals = {"SBX": 100_000, "direct": 50_000, "topics": 50_000}, Counter()

    def print_row(name, seconds, threads):
        cells = [f"{seconds[key]:.0f}{threads.get(key, '')}" for key in steps]
        cells += [f"{seconds['SBX'] / seconds[key]:.1f}" for key in ("direct", "topics")]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)

    print("| Task | SBX, s | Direct, s | Topics, s | SBX ÷ direct | SBX ÷ topics |")
    print("|---" * 6 + "|")
    for task in tasks:
        best, turns = measure_contenders(steps, "sac", task, rounds, preset="fast")
        seconds = {name: steps[name] / median(rates[name] for rates in turns) for name in steps}
        print_row(task, seconds, {name: f" ({best[name].threads})" for name in steps})
        totals.update(seconds)
    print_row("All", totals, {})


def format_ratios(turns, names):
    """Yield the ratio of topics to each of `names`, with quartiles."""
    for name in names:
        low, middle, high = quantiles(rates["topics"] / rates[name] for rates in turns)
        yield f"{middle:.2f} [{low:.2f}, {high:.2f}]"


def measure_on_cpu(algorithm, task, rounds):
    best, turns = measure_contenders(NAMES, algorithm, task, rounds)
    for name in ("topics", "direct", *PEERS):
        yield f"{median(rates[name] for rates in turns):.0f} ({best[name].threads})"
    yield f"{compute_matmul_limit(algorithm, task):.0f}"
    yield from format_ratios(turns, NAMES[:-1])


def measure_on_gpu(algorithm, task, rounds):
    """All on the GPU, with four threads, and beside them our own training on the CPU."""
    _, turns = measure_contenders(
        (*NAMES, "CPU"), algorithm, task, rounds, counts=[4], device="cuda"
    )
    for name in ("topics", "direct", *PEERS, "CPU"):
        yield f"{median(rates[name] for rates in turns):.0f}"
    yield from format_ratios(turns, (*PEERS, "CPU"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("./run bench", description=__doc__)
    parser.add_argument("--tasks", nargs="+")
    parser.add_argument("--algorithms", nargs="+", default=["sac", "td3"])
    parser.add_argument("--rounds", type=int, default=8, help="turns of each contender")
    parser.add_argument("--fast", action="store_true", help=compare_fast.__doc__)
    parser.add_argument("--gpu", action="store_true", help=measure_on_gpu.__doc__)
    options = parser.parse_args()
    if options.gpu and not (torch.cuda.is_available() and find_spec("jax_plugins")):
        parser.error("--gpu needs a GPU, and CUDA builds of PyTorch and of JAX ('jax[cuda13]').")
    if options.fast:
        sys.exit(compare_fast(options.tasks or PAPER_TASKS, options.rounds))
    print("Steps per second (threads), then the ratios of topics to the others [quartiles].")
    measure_row, last = measure_on_cpu, "Limit | ÷ SBX | ÷ SB3 | ÷ direct"
    if options.gpu:
        measure_row, last = measure_on_gpu, "CPU | ÷ SBX | ÷ SB3 | ÷ CPU"
    print(f"| Task | Learner | Topics | Direct | SBX | SB3 | {last} |")
    print("|---" * 10 + "|")
    for task in options.tasks or ["HalfCheetah-v4", "Humanoid-v4"]:
        for algorithm in options.algorithms:
            cells = task, algorithm.upper(), *measure_row(algorithm, task, options.rounds)
            print(f"| {' | '.join(cells)} |", flush=True)
