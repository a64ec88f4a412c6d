"""The machine's emergency stop: sent to every robot, and stored for each user who runs one."""

import time
from contextlib import suppress

from ier_core.errors import TriggerResult
from ier_core.system import control
from ier_core.system.console import format_command
from ier_core.system.latch import Latch, get_state_directory

CLEAR = "clear-emergency-stop"
PAUSE_REASON = "an emergency stop has been cleared. Check that the rig is safe."
_RESPONSE_TIMEOUT = 5.0  # Covers the watchdog's handling of a hung driver.
_LAUNCHER_TIMEOUT = 0.5


def get_stop_latch() -> Latch:
    """Return the latch that all of this user's robots obey."""
    latch = Latch(get_state_directory() / "emergency-stop")
    for path in latch.path.parent.glob("stop-*"):  # Format 1 stored one file for each port.
        with suppress(FileNotFoundError):
            path.replace(latch.path)
    return latch


def store_stop(latch: Latch | None = None) -> None:
    """Set `latch`, by default this user's."""
    (latch or get_stop_latch()).set(f"Emergency stop at {time.ctime()}.\n")


def clear_stop(latch: Latch | None = None) -> TriggerResult:
    """Clear `latch`, by default this user's."""
    try:
        (latch or get_stop_latch()).clear()
    except OSError as error:
        return False, f"still stopped: {error}"
    return True, "the emergency stop is off."


def stop_all_robots() -> list[TriggerResult]:
    """Stop every robot on this machine, of any user, and return each one's result."""
    endpoints, stop = control.list_endpoints(), control.EMERGENCY_STOP
    robots = [endpoint for endpoint in endpoints if endpoint.is_robot]
    others = [endpoint for endpoint in endpoints if not endpoint.is_robot]
    results = control.send_command(stop, robots, _RESPONSE_TIMEOUT)
    # Launchers store the stop for a driver that is starting. A suspended one reads it on waking.
    control.send_command(stop, others, _LAUNCHER_TIMEOUT)
    return list(results.values())


def describe_stop(next_command: str) -> str:
    """Return the operator's instructions, where `next_command` makes the robot move again."""
    commands = f"{format_command(CLEAR)}, then {format_command(next_command)}"
    return f"emergency stop. When it is safe, run {commands}."
