"""The score of a sweep over the paper's eight tasks: python score.py DIRECTORY."""

import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from ier_study.report import runs

# The highest published mean return at 1M steps; docs/results.md names the sources.
BEST = {
    "Ant-v4": 7612,
    "HalfCheetah-v4": 14464,
    "Hopper-v4": 4151,
    "Humanoid-v4": 12606,
    "cartpole-swingup": 882,
    "cheetah-run": 917,
    "finger-turn_hard": 951,
    "walker-walk": 978,
}

if __name__ == "__main__":
    returns = defaultdict(lambda: defaultdict(list))
    for run in map(runs.read_run, runs.find_runs(Path(sys.argv[1]))):
        for step, value in zip(run.steps, run.returns, strict=True):
            returns[int(step)][run.task["env"]].append(value)
    for step, tasks in sorted(returns.items()):
        if tasks.keys() == BEST.keys():
            print(f"Step {step}: score {fmean(fmean(tasks[n]) / BEST[n] for n in BEST):.3f}")
            for name in BEST:
                print(f"  {name}: {', '.join(f'{value:.0f}' for value in tasks[name])}")
