"""Run a graph's nodes as subprocesses, for installs that have no `ros2 launch`."""

import os
import signal
import subprocess
import sys
import time

from ier_bringup.processes.launch_plan import LaunchPlan
from ier_bringup.processes.spec import ProcessSpec
from ier_core.errors import Failure, InvalidInputError
from ier_core.system import shutdown
from ier_core.system.console import get_logger

RESPAWN_DELAY = 0.5
SHUTDOWN_TIMEOUT = 60.0  # Seconds for a node to save and exit, before it is killed.
_POLL_PERIOD = 0.1

Children = dict[str, subprocess.Popen[bytes]]  # By node name.

logger = get_logger(__name__)


def supervise_processes(plan: LaunchPlan) -> int:
    """Run the nodes of `plan` until the graph ends, stop them all, and return the exit code."""
    children = {spec.name: _start_process(spec, plan) for spec in plan.processes}
    try:
        while not shutdown.requested.wait(_POLL_PERIOD) and _respawn_processes(plan, children):
            pass
    finally:
        terminated_names = _stop_processes(plan, children)
    for spec in plan.processes:
        spec.notify_if_killed(children[spec.name].returncode)
    exit_codes = {
        spec.name: code
        for spec in plan.processes
        if spec.ends_graph(code := children[spec.name].returncode)
        # A node that is still importing has no handler for our SIGTERM.
        and not (spec.name in terminated_names and code == -signal.SIGTERM)
    }
    for name, code in exit_codes.items():
        if code < 0:
            raise Failure(f"{name} was killed by {signal.Signals(-code).name}.")
    if InvalidInputError.exit_code in exit_codes.values():
        return InvalidInputError.exit_code
    return int(any(exit_codes.values()))


def _start_process(spec: ProcessSpec, plan: LaunchPlan) -> subprocess.Popen[bytes]:
    # -P: a directory in the working directory must not shadow a package.
    command = [sys.executable, "-P", "-m", spec.module, "--ros-args"]
    return subprocess.Popen(
        command + spec.ros_arguments(plan.namespace),
        env=os.environ | plan.environment,
        stdin=subprocess.DEVNULL,
        # Until the node installs its handler, Ctrl-C would only print a traceback.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_IGN),
    )


def _respawn_processes(plan: LaunchPlan, children: Children) -> bool:
    """Restart the nodes that have exited. Returns False if the graph must end instead."""
    for spec in plan.processes:
        if (code := children[spec.name].poll()) is None or spec.optional:
            continue
        if spec.ends_graph(code) or shutdown.requested.wait(RESPAWN_DELAY):
            return False
        logger.info("%s exited with code %d, and is restarted.", spec.name, code)
        children[spec.name] = _start_process(spec, plan)
    return True


def _stop_processes(plan: LaunchPlan, children: Children) -> set[str]:
    """Terminate the children that still run, wait for them, and return their names."""
    running = {name: child for name, child in children.items() if child.poll() is None}
    for spec in plan.processes:
        if child := running.get(spec.name):
            child.terminate()
            child.send_signal(signal.SIGCONT)  # A suspended node would never handle SIGTERM.
            if spec.optional:
                child.send_signal(signal.SIGINT)  # rqt ignores SIGTERM.
    deadline = time.monotonic() + SHUTDOWN_TIMEOUT
    for child in running.values():
        try:
            child.wait(max(0.0, deadline - time.monotonic()))
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            child.kill()
            child.wait()
    return set(running)
