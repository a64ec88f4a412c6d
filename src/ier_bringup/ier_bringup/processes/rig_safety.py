"""What the launcher of a gripper graph does for safety, because it outlives the driver."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ier_core.errors import Failure, TriggerResult
from ier_core.system import control, emergency_stop
from ier_core.system.latch import ENV_PAUSE_FILE, Latch

_WATCHDOG_TIMEOUT = 2.0  # For the watchdog of a driver that was killed in the shutdown.
_POLL_PERIOD = 0.05


@contextmanager
def guard_rig(
    namespace: str, pause_file: Path, torque_file: Path, resumed_run: Path | None
) -> Iterator[None]:
    """Restore the pause of `resumed_run`, and store a stop even while the driver respawns.

    Raises Failure at the end if `torque_file` shows that the torque was not confirmed off.
    """
    pause = Latch(pause_file)
    if resumed_run and Latch(resumed_run / ENV_PAUSE_FILE).is_set:
        pause.set("the rig was paused when this run ended; its events.csv has the cause.")

    def store_stop() -> TriggerResult:
        emergency_stop.store_stop()
        pause.set(emergency_stop.PAUSE_REASON)
        return True, ""

    with control.serve_commands(namespace, {control.EMERGENCY_STOP: store_stop}):
        yield
    deadline = time.monotonic() + _WATCHDOG_TIMEOUT
    while torque_file.exists():
        if time.monotonic() > deadline:
            raise Failure("the servos have not confirmed that their torque is off. Cut the power.")
        time.sleep(_POLL_PERIOD)
