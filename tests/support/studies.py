"""Run directories with synthetic learning curves, for reports."""

import json
from itertools import product

import numpy as np

from ier_core.config import config_file
from ier_core.config.run_config import RunConfig
from ier_core.storage.log_records import Episode
from ier_study.report.study import Study
from ier_study.report.tables import TABLE_BUILDERS
from ier_study.settings import ReportSettings


def make_fake_run(
    directory, returns, env="task", eval_period=100, finished=True, episodes=(), **settings
):
    """`returns` has a number, or one per episode, for each evaluation. `episodes` are CSV lines."""
    directory.mkdir(parents=True)
    task = {"env": env, "env_options": [], "max_episode_steps": 1000}
    values = RunConfig.resolve(settings).to_stored_values(directory, {})
    config_file.write_config(directory, task | values)
    rows = [
        f"{eval_period * index},{episode},{value}\n"
        for index, episode_returns in enumerate(returns, 1)
        for episode, value in enumerate(np.atleast_1d(episode_returns), 1)
    ]
    (directory / "eval.csv").write_text("".join(["step,episode,return\n", *rows]))
    (directory / "episodes.csv").write_text("\n".join([",".join(Episode.COLUMNS), *episodes, ""]))
    final_event = f"{eval_period * len(returns)},1,now,finished,done\n" * finished
    (directory / "events.csv").write_text(f"step,episode,time,kind,detail\n{final_event}")


def make_fake_rn_sweep(root):
    """Write as many runs as the paper's RN sweep has, each of 1M steps."""
    rng = np.random.default_rng(0)
    unit_curve = 1 - np.exp(-np.linspace(0.05, 4, 100))[:, None]
    for task_index, length in enumerate((1000, 1000, 1000, 1000, 1000, 500, 300, 200)):
        episodes = [
            f"{step},{step // length},{rng.choice(['policy', 'repeat'])},{length},"
            f"{1e3 * rng.random()},{1e3 + rng.random()},4.3219,0,0,{length // 4},1000.1234567"
            for step in range(length, 10**6 + 1, length)
        ]
        for algorithm, rn, seed in product(["sac", "td3"], range(8), range(10)):
            final_return = 1000 + 15 * rn * (6 - rn) + rng.normal(0, 100)
            make_fake_run(
                root / f"{task_index}-{algorithm}-{rn}-{seed}",
                final_return * unit_curve + rng.normal(0, 50, (100, 10)),
                env=f"task{task_index}",
                eval_period=10_000,
                episodes=episodes,
                algorithm=algorithm,
                rn=rn,
                seed=seed,
            )


def make_fake_cares_run(root, algorithm, loop_name, seed, returns_by_step):
    """Write a run as the IER authors' code does, and return its directory."""
    directory = root / f"{algorithm}-run-26_01_31_12-00-00-{loop_name}" / str(seed)
    (directory / "data").mkdir(parents=True)
    configs = {
        "env": {"gym": "dmcs", "domain": "cheetah", "task": "run"},
        "train": {"number_steps_per_evaluation": 100},
        "alg": {"algorithm": algorithm, "max_steps_training": 400},
    }
    for prefix, values in configs.items():
        (directory / f"{prefix}_config.json").write_text(json.dumps(values))
    rows = "".join(f"{step},1,{value}\n" for step, value in returns_by_step.items())
    (directory / "data/eval.csv").write_text(f"total_steps,episode,episode_reward\n{rows}")
    return directory


def get_rows_by_method(root, table_name="by_task", **settings):
    """Return a table of the report on `root`, keyed by the column "method"."""
    rows = TABLE_BUILDERS[table_name](Study(root, ReportSettings(**settings)).groups)
    return {row["method"]: row for row in rows}
