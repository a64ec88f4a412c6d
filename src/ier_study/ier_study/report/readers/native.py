"""Read a run directory that this package wrote. No class that it names is imported."""

from collections.abc import Iterable
from pathlib import Path

from ier_core.config.config_file import CONFIG_FILE
from ier_core.config.plugins import is_reference
from ier_core.config.settings import NAMING
from ier_core.config.stored_run import EnvType, StoredRun
from ier_core.storage import run_directory
from ier_core.storage.run_status import STATUS_FILE
from ier_study.conditions import (
    UNSET,
    Conditions,
    flatten_values,
    get_agent_conditions,
    read_env_conditions,
)
from ier_study.report.run_results import (
    BASELINE_TYPE,
    RunResults,
    build_structured_array,
    compute_curve,
)

_EVALUATION_LOG, _EPISODE_LOG = "eval.csv", "episodes.csv"
_RUN_FILES = frozenset({CONFIG_FILE, STATUS_FILE, _EVALUATION_LOG, _EPISODE_LOG})
_EVALUATION_COLUMNS = ("step", "return")
_EPISODE_DTYPES = dict.fromkeys(
    ["step", "length", "return", "fault", "repeated", "stored_return"], "f8"
) | {"mode": "U7"}
# These settings do not affect a method's baseline.
_METHOD_SETTING_PREFIXES = ("sil_", "spaced_", "selection", "initial_record")
# Labels use the earliest keys that distinguish runs, so these come first.
_TASK_DEFAULTS = {"env": "own Env", "meaning.task": UNSET}


def has_run_files(file_names: Iterable[str]) -> bool:
    """Any two of a run's files identify it, so that a damaged run is listed and not skipped."""
    return len(_RUN_FILES.intersection(file_names)) >= 2


def read_run(directory: Path) -> RunResults:
    """Read the run's config.yaml, Env files and logs."""
    run = StoredRun.read(directory)
    settings, learner = run.settings, run.settings.algorithm_label
    finished_step = run_directory.get_finished_step(directory)
    evaluations = run_directory.read_log(directory, _EVALUATION_LOG, _EVALUATION_COLUMNS)
    steps, returns = compute_curve(evaluations, *_EVALUATION_COLUMNS)
    # A finished run's curve is extended only as far as its next evaluation would have been.
    is_curve_complete = finished_step and finished_step - steps[-1] <= settings.eval_every
    episodes = run_directory.read_log(directory, _EPISODE_LOG, list(_EPISODE_DTYPES))
    shared_settings, learner_settings, method_settings = _partition_settings(run)
    return RunResults(
        directory=directory,
        task=_TASK_DEFAULTS | read_env_conditions(run),
        method=run.label,
        method_type=run.label.removesuffix(learner).removesuffix("-") or BASELINE_TYPE,
        learner=learner,
        algorithm=learner,
        rn=settings.repeats or None,
        shared_settings=shared_settings,
        learner_settings=learner_settings,
        method_settings=method_settings,
        seed=settings.seed,
        is_simulated=run.env_type is EnvType.SIMULATED,
        finished=bool(finished_step),
        last_step=finished_step if is_curve_complete else int(steps[-1]),
        steps=steps,
        returns=returns,
        episodes=build_structured_array(episodes, _EPISODE_DTYPES),
        has_custom_learner=is_reference(settings.algorithm),
        has_custom_strategy=is_reference(settings.repetition),
    )


def _partition_settings(run: StoredRun) -> tuple[Conditions, Conditions, Conditions]:
    """Return the shared, learner and method settings.

    The last two include `algorithm` and `repetition`, because two classes may have one label.
    """
    settings, plugin_settings = run.settings, run.plugin_settings
    shared: Conditions = {}
    learner = {"algorithm": settings.algorithm, **plugin_settings.get("algorithm", {})}
    method = {"repetition": "none"}
    if settings.repeats:
        method = {"repetition": settings.repetition, **plugin_settings.get("repetition", {})}
    for name, value in get_agent_conditions(settings).items():
        if name not in NAMING:
            (method if name.startswith(_METHOD_SETTING_PREFIXES) else shared)[name] = value
    return shared, flatten_values(learner), flatten_values(method)
