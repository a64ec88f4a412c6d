"""Start small runs, and read their directories."""

import csv
import os
import subprocess
import sys
from contextlib import contextmanager

import numpy as np

from ier_core.storage import npz_io
from ier_sim import direct
from ier_sim.settings import EnvSettings

DRIFT = "support.envs:Drift-v0"
SMALL = {
    "steps": 200,
    "warmup_steps": 20,
    "hidden_sizes": "[8,8]",
    "batch_size": 8,
    "threads": 1,
    "buffer_size": 1000,
    "eval_every": 50,
    "eval_episodes": 2,
    "checkpoint_every": 30,
}


def train(run_directory, env=DRIFT, env_options=(), **settings):
    """Train a small run in this process, and return its directory."""
    return direct.train(
        EnvSettings(env, env_options), SMALL | {"run_dir": str(run_directory)} | settings
    )


def build_argv(run_directory, **settings):
    """Return the command-line arguments of the run that `train` makes."""
    values = SMALL | {"env": DRIFT, "run_dir": run_directory} | settings
    return [f"{name}:={value}" for name, value in values.items()]


@contextmanager
def start_ier(
    *arguments,
    environment=None,
    program=(sys.executable, "-m", "ier_bringup"),
    stdout=subprocess.PIPE,
    stdin=subprocess.DEVNULL,
):
    """Start the ier command in a process group of its own as in a terminal."""
    with subprocess.Popen(
        [*program, *map(str, arguments)],
        env=os.environ | (environment or {}),
        stdout=stdout,
        stderr=subprocess.STDOUT,
        text=True,
        stdin=stdin,
        process_group=0,
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def run_ier(*arguments, **options):
    """Return the command's exit code and output."""
    with start_ier(*arguments, **options) as process:
        output = process.communicate()[0]
    return process.returncode, output


def read_csv_rows(run_directory, name="episodes.csv"):
    if not (run_directory / name).exists():
        return []
    with (run_directory / name).open(newline="") as file:
        return list(csv.DictReader(file))


def read_run_results(run_directory):
    """Return all that must depend on neither the transport nor an interruption."""
    networks = npz_io.load_tree(run_directory / "policy_final.npz")["networks"]
    return (
        [row | {"seconds": None} for row in read_csv_rows(run_directory)],
        read_csv_rows(run_directory, "eval.csv"),
        {name: weights.tobytes() for name, weights in networks.items()},
    )


def read_replay_rows(run_directory, width):
    """Return the stored replay rows, each of `width` floats."""
    files = sorted(run_directory.glob("checkpoint/replay-*.f32"))
    return np.concatenate([np.fromfile(path, np.float32) for path in files]).reshape(-1, width)


def read_file_contents(run_directory):
    return {path: path.read_bytes() for path in run_directory.rglob("*") if path.is_file()}
