"""The commands that control live runs. They load no ROS, so that the emergency stop is quick."""

import os
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from ier_core.errors import Failure, InvalidInputError, TriggerResult
from ier_core.system import control, emergency_stop
from ier_core.system.console import format_command, print_line
from ier_core.system.control import Endpoint
from ier_core.system.latch import PAUSE_FILE, Latch

DESCRIPTIONS = {
    control.EMERGENCY_STOP: "Stop every robot on this machine, until the stop is cleared.",
    emergency_stop.CLEAR: "Clear the emergency stop. Nothing moves until the next reset.",
    "pause": "Save a run and pause it, when the episode in progress has ended.",
    "resume": "End a run's pause.",
    "save": "Write a checkpoint, when the episode in progress has ended.",
    "evaluate": "Evaluate a live run's current policy, and print the mean return.",
    "reset": "Abort the episode in progress and reset the robot. This ends a rig's pause.",
}
RUN_HELP = "a run directory, or namespace:=NAME; not needed while only one run is live"
_QUERY_TIMEOUT = 2.0
_STARTUP_TIMEOUT = 15.0  # For the node that handles a command, if it is starting or respawning.
_POLL_PERIOD = 0.1


def stop_robots() -> int:
    """Run `ier emergency-stop`, and return its exit code."""
    results = emergency_stop.stop_all_robots()
    try:
        emergency_stop.store_stop()  # For the robots that this user starts later.
    except OSError as error:
        results.append((False, f"the stop could not be stored for this user: {error}"))
    code = _print_results(results or [(True, "no robot is running. One that starts is stopped.")])
    print_line(f"When it is safe, run {format_command(emergency_stop.CLEAR)}.")
    return code


def run_command(command: str, run: str | None) -> int:
    """Send `command` to the run that `run` selects (see RUN_HELP), and return the exit code."""
    if command == emergency_stop.CLEAR:
        return _clear_stop(run)
    if not (endpoints := _select_run(run)):
        return _print_results([_run_offline(command, run)])
    graph_id, deadline = endpoints[0].graph_id, time.monotonic() + _STARTUP_TIMEOUT
    try:
        while not (results := control.send_command(command, _list_endpoints(graph_id))):
            if time.monotonic() > deadline:
                raise Failure(f"no process of this run has taken {command}. Has it an agent?")
            time.sleep(_POLL_PERIOD)
    except KeyboardInterrupt:
        raise Failure(f"stopped waiting. The run may still carry out {command}.") from None
    return _print_results(results.values())


def _clear_stop(run: str | None) -> int:
    endpoints = [e for e in (_select_run(run) if run else _list_endpoints()) if e.is_robot]
    if run and not endpoints and not run.startswith("namespace:="):
        _require_run_directory(run)
    results = control.send_command(emergency_stop.CLEAR, endpoints, _QUERY_TIMEOUT)
    code = _print_results([*results.values(), emergency_stop.clear_stop()])
    if endpoints and not code:
        print_line(f"Nothing moves until you run {format_command('reset')}.")
    return code


def _run_offline(command: str, run: str | None) -> TriggerResult:
    """Only a stored pause can be changed in a run that is not live."""
    if not run or run.startswith("namespace:="):
        raise InvalidInputError(f"no run of yours is live{f' in {run}' if run else ''}.")
    latch = Latch(_require_run_directory(run) / PAUSE_FILE)
    if command != "resume" or not latch.is_set:
        raise InvalidInputError(
            f"the run in {run} is not live. Start it with run_dir:={run} resume:=true."
        )
    latch.clear()
    return True, f"the pause has ended. Start the run with run_dir:={run} resume:=true."


def _require_run_directory(run: str) -> Path:
    if not (directory := Path(run).expanduser()).joinpath("config.yaml").is_file():
        raise InvalidInputError(f"{run} is not a run directory: it has no config.yaml.")
    return directory


def _select_run(run: str | None) -> list[Endpoint]:
    """Return the endpoints of the selected run; none if it is not live."""
    endpoints = _list_endpoints()
    if run and run.startswith("namespace:="):
        namespace = "/" + run.removeprefix("namespace:=").strip("/")
        return _list_endpoints(control.get_graph_id(namespace))
    if not run and len({endpoint.graph_id for endpoint in endpoints}) <= 1:
        return endpoints
    directories = _query_graphs(control.GET_RUN_DIRECTORY, endpoints)
    if not run:
        namespaces = _query_graphs(control.GET_NAMESPACE, endpoints)
        selectors = {key: f"namespace:={name}" for key, name in namespaces.items()} | directories
        raise InvalidInputError(
            "\n  ".join(["several runs are live. Name one:", *selectors.values()])
        )
    expected = Path(run).expanduser().resolve()
    return [
        endpoint
        for endpoint in endpoints
        if endpoint.graph_id in directories
        and Path(directories[endpoint.graph_id]).resolve() == expected
    ]


def _query_graphs(query: str, endpoints: Sequence[Endpoint]) -> dict[str, str]:
    results = control.send_command(query, endpoints, _QUERY_TIMEOUT)
    return {endpoint.graph_id: text for endpoint, (success, text) in results.items() if success}


def _list_endpoints(graph_id: str | None = None) -> list[Endpoint]:
    return [
        endpoint
        for endpoint in control.list_endpoints()
        if os.geteuid() in (0, endpoint.uid) and graph_id in (None, endpoint.graph_id)
    ]


def _print_results(results: Iterable[TriggerResult]) -> int:
    unique_results = dict.fromkeys(results)
    for success, message in unique_results:
        if success:
            print_line(message[:1].upper() + message[1:])
        else:
            print(f"error: {message}", file=sys.stderr, flush=True)
    return int(not all(success for success, _ in unique_results))
