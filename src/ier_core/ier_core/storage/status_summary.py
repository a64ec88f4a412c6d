"""The output of `ier status`, which is computed from the run directory alone."""

import time
from datetime import timedelta
from pathlib import Path
from statistics import fmean

from ier_core.config.stored_run import StoredRun
from ier_core.storage.csv_log import Row, compute_evaluation_means, exclude_faults, parse_column
from ier_core.storage.log_records import EventKind
from ier_core.storage.run_directory import RunDirectory, get_current_step, get_status, is_locked
from ier_core.storage.run_log import RunLog
from ier_core.storage.run_status import RunState
from ier_core.system.console import format_command, format_number
from ier_core.system.latch import ENV_PAUSE_FILE, PAUSE_FILE, Latch

_RECENT_EPISODE_COUNT = 10
# Maps the file of each type of pause to the `ier` command that ends it.
_PAUSE_COMMANDS = {PAUSE_FILE: "resume", ENV_PAUSE_FILE: "reset"}


def summarize_run(run_directory: Path) -> str:
    """Return one labeled line each for the run's state, progress, returns and faults."""
    run, logs = StoredRun.read(run_directory), RunDirectory(run_directory)
    episodes, events = logs.episodes.read_rows(), logs.events.read_rows()
    is_live = is_locked(run_directory)
    lines = {"Run": _describe_settings(run)}
    if is_live:
        lines["State"] = _describe_live_state(run_directory, events, len(episodes))
    else:
        lines["State"] = _describe_final_state(run_directory)
        lines["Paused"] = _describe_stored_pauses(run_directory)
    step, total_steps = get_current_step(run_directory), run.settings.steps
    lines["Steps"] = f"{step} of {total_steps}"
    if is_live and (rate := _compute_step_rate(episodes[-_RECENT_EPISODE_COUNT:])):
        remaining_time = format_duration((total_steps - step) / rate)
        lines["Steps"] += f", {rate:.1f} a second, about {remaining_time} left"
    lines["Episodes"] = _describe_episodes(episodes, logs.episodes)
    lines["Return"] = _describe_returns(episodes)
    lines["Evaluation"] = _describe_evaluations(logs.evaluations.read_rows())
    lines["Faults"] = _describe_faults(events)
    return "\n".join(f"{label + ':':12}{text}" for label, text in lines.items() if text)


def format_duration(seconds: float) -> str:
    """Return `seconds` as H:MM:SS, with a count of days if it has any. Negative values give 0."""
    return str(timedelta(seconds=round(max(seconds, 0))))


def _describe_settings(run: StoredRun) -> str:
    settings = run.settings
    repetition = f"rn {settings.rn}" if settings.repeats else "no repetition"
    return f"{run.env_name or run.directory.name}, {run.label}, {repetition}, seed {settings.seed}"


def _describe_live_state(run_directory: Path, events: list[Row], episode_count: int) -> str:
    is_pause_stored = any(Latch(run_directory / name).is_set for name in _PAUSE_COMMANDS)
    pause_events = _filter_events(events, EventKind.PAUSED, EventKind.RESUMED)
    if is_pause_stored and pause_events and pause_events[-1]["kind"] == EventKind.PAUSED:
        return f"paused since {pause_events[-1]['time']}: {pause_events[-1]['detail']}"
    is_waiting = events and events[-1]["kind"] == EventKind.WAITING
    if is_waiting and int(events[-1]["episode"]) > episode_count:
        return f"waiting: {events[-1]['detail']}"
    return "running, with a pause requested" if is_pause_stored else "running"


def _describe_final_state(run_directory: Path) -> str:
    status = get_status(run_directory)
    if status.state == RunState.RUNNING:
        return "killed, or the power failed. To continue, give resume:=true."
    return f"{status.state}{status.time and f' at {status.time}'}: {status.detail}"


def _describe_stored_pauses(run_directory: Path) -> str:
    return " ".join(
        f"{latch.reason} After resume:=true, it waits for {format_command(command)}.".strip()
        for name, command in _PAUSE_COMMANDS.items()
        if (latch := Latch(run_directory / name)).is_set
    )


def _compute_step_rate(episodes: list[Row]) -> float:
    """Return the steps per second over `episodes`."""
    return sum(parse_column(episodes, "length")) / max(sum(parse_column(episodes, "seconds")), 1e-9)


def _describe_episodes(episodes: list[Row], log: RunLog) -> str:
    if not episodes:
        return ""
    path = next(filter(Path.exists, (log.journal.path, log.path)))
    age = format_duration(time.time() - path.stat().st_mtime)
    return (
        f"{len(episodes)}; the last ({episodes[-1]['mode']}) ended {age} ago, "
        f"with {episodes[-1]['repeats_left']} repeats left"
    )


def _describe_returns(episodes: list[Row]) -> str:
    returns = parse_column(exclude_faults(episodes)[-_RECENT_EPISODE_COUNT:], "return")
    if not returns:
        return ""
    return (
        f"{format_number(fmean(returns))} over the last {len(returns)}; "
        f"record {format_number(float(episodes[-1]['record']))}"
    )


def _describe_evaluations(evaluations: list[Row]) -> str:
    if not (means := compute_evaluation_means(evaluations)):
        return ""
    latest_step, best_step = max(means), max(means, key=means.__getitem__)
    return (
        f"{format_number(means[latest_step])} at step {latest_step}; "
        f"best {format_number(means[best_step])} at step {best_step}"
    )


def _describe_faults(events: list[Row]) -> str:
    if not (faults := _filter_events(events, EventKind.FAULT, EventKind.OVERLOAD)):
        return ""
    return (
        f"{len(faults)}, with {len(_filter_events(events, EventKind.RECOVERED))} recoveries; "
        f"the last, at {faults[-1]['time']}: {faults[-1]['detail']}"
    )


def _filter_events(events: list[Row], *kinds: EventKind) -> list[Row]:
    return [event for event in events if event["kind"] in kinds]
