"""Read a run of cares_reinforcement_learning, which the IER authors' code extends."""

import json
import re
from pathlib import Path
from typing import Any

from ier_core.errors import InvalidInputError
from ier_core.storage.csv_log import read_rows
from ier_study.conditions import Conditions, flatten_values
from ier_study.report.run_results import BASELINE_TYPE, RunResults, compute_curve

STEP_BUDGET_KEY = "max_steps_training"
_REPEAT_COUNT_KEY = "repetition_num_episodes"
_EVALUATION_PERIOD_KEY = "number_steps_per_evaluation"
_EXECUTION_KEY_PREFIXES = (
    *("seeds", "display", "max_workers", "checkpoint_", "plot_", "record_", "save_"),
    "eval_episodes_to_record",
)
_EVALUATION_LOG = Path("data", "eval.csv")
_EVALUATION_COLUMNS = ("total_steps", "episode_reward")
_LABEL_PREFIX = "authors' "


def is_run_directory(directory: Path) -> bool:
    """Return whether `directory` has a CARES evaluation log."""
    return (directory / _EVALUATION_LOG).is_file()


def read_run(directory: Path) -> RunResults:
    """Read the directory of one seed. Raises KeyError if a configuration file lacks a key."""
    seed_directory = directory.resolve()
    if not seed_directory.name.isdecimal():
        raise InvalidInputError(
            f"its directory must be named by its seed, not '{seed_directory.name}'."
        )
    task = _read_config(seed_directory, "env")
    settings = _read_config(seed_directory, "train") | _read_config(seed_directory, "alg")
    task["env"] = "-".join(filter(None, [task.pop("domain", ""), task.pop("task")]))
    step_budget = _parse_count(settings, STEP_BUDGET_KEY)
    evaluation_period = _parse_count(settings, _EVALUATION_PERIOD_KEY)
    rn = _parse_count(settings, _REPEAT_COUNT_KEY) if _REPEAT_COUNT_KEY in settings else 0
    settings.pop(_REPEAT_COUNT_KEY, None)
    method, algorithm = _derive_labels(settings.pop("algorithm"), rn, seed_directory.parent.name)
    method_type = BASELINE_TYPE if method == algorithm else method.replace(f"-{algorithm}", "")
    rows = read_rows(directory / _EVALUATION_LOG, _EVALUATION_COLUMNS)
    steps, returns = compute_curve(rows, *_EVALUATION_COLUMNS)
    # Their evaluation waits for the end of an episode, so the last one may be missing.
    finished = steps[-1] > step_budget - 1.5 * evaluation_period
    return RunResults(
        directory=directory,
        task=task,
        method=_LABEL_PREFIX + method,
        method_type=_LABEL_PREFIX + method_type,
        learner=_LABEL_PREFIX + algorithm,
        algorithm=algorithm,
        rn=rn or None,
        shared_settings=settings,
        learner_settings={},
        method_settings={},
        seed=int(seed_directory.name),
        is_simulated=task.get("gym") != "gripper",
        finished=finished,
        last_step=step_budget if finished and step_budget else int(steps[-1]),
        steps=steps,
        returns=returns,
        is_reference=True,
    )


def _derive_labels(method: str, rn: int, experiment_name: str) -> tuple[str, str]:
    """Return the labels of the method and of its base algorithm.

    `experiment_name` ends with a timestamp and the name of the training loop.
    """
    algorithm = "TD3" if "TD3" in method else "SAC" if "SAC" in method else method
    if rn and method == algorithm:
        method = f"IER-{method}"
    loop_match = re.search(r"\d\d-\d\d-\d\d-(\w+)$", experiment_name)
    if loop_match and loop_match[1] != "standard":
        method += f" {loop_match[1]}"
    return method, algorithm


def _read_config(seed_directory: Path, prefix: str) -> Conditions:
    """Read PREFIX_config.json from `seed_directory` (the older layout) or from its parent."""
    name = f"{prefix}_config.json"
    path = seed_directory / name
    if not path.exists() and not (path := seed_directory.parent / name).exists():
        raise InvalidInputError(f"{name} is neither in its directory nor in the parent directory.")
    try:
        tree: Any = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{name} is not valid JSON: {error}") from None
    if not isinstance(tree, dict):
        raise InvalidInputError(f"{name} must hold a JSON object.")
    values = flatten_values({key: value for key, value in tree.items() if value is not None})
    return {
        key: text for key, text in values.items() if not key.startswith(_EXECUTION_KEY_PREFIXES)
    }


def _parse_count(values: Conditions, name: str) -> int:
    if not values[name].isdecimal():
        raise InvalidInputError(f"{name} must be a non-negative integer; got '{values[name]:.80}'.")
    return int(values[name])
