"""The examples of docs/extending.md."""

import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/extending.md"
STRATEGY_SOURCE, LEARNER_SOURCE = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
# Both examples, each with a setting of its own.
SETTINGS = {
    "algorithm": "mini_sac:MiniSac",
    "actor_interval": 3,
    "repetition": "above_mean:AboveMean",
    "mean_rate": 0.3,
    "rn": 1,
}


def write_modules(directory):
    (directory / "above_mean.py").write_text(STRATEGY_SOURCE)
    (directory / "mini_sac.py").write_text(LEARNER_SOURCE)
