"""A process that halts the servos when the driver hangs or dies. XL-320s have no watchdog.

It runs in a session of its own, so that no signal for the terminal's process group reaches it.
"""

import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ier_core.config import schema
from ier_core.errors import TriggerResult
from ier_core.system import control, emergency_stop
from ier_core.system.console import get_logger, log_to_console
from ier_dynamixel.driver import STOP_RESULTS, Driver
from ier_dynamixel.settings import BusSettings

logger = get_logger(__name__)

HEARTBEAT_TIMEOUT = 2.0
_REQUEST_TIMEOUT = 0.5  # Applies instead while an operator's request waits for the driver.
_POLL_PERIOD = 0.05
_HALT_TIMEOUT = 1.0  # The port stays locked until the killed driver has exited.
_HEARTBEAT = b"."


@contextmanager
def supervise_driver(driver: Driver, namespace: str = "", torque_file: str = "") -> Iterator[None]:
    """Serve the emergency stop of `driver`, and run its watchdog, until the block ends.

    If the driver sends no heartbeat for HEARTBEAT_TIMEOUT seconds, the watchdog kills this
    process, and removes `torque_file` once the servos confirm the halt.
    """
    handlers = {
        control.EMERGENCY_STOP: driver.request_stop,
        emergency_stop.CLEAR: driver.clear_stop,
    }
    with control.serve_commands(namespace, handlers, is_robot=True) as listener:
        settings_json = json.dumps(schema.to_builtins(driver.settings))
        arguments = (
            os.getpid(),
            listener.fileno(),
            driver.stop_latch.path,
            torque_file,
            settings_json,
        )
        read_fd, write_fd = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        start_watchdog = partial(
            subprocess.Popen,
            [sys.executable, "-P", "-m", __name__, *map(str, arguments)],
            stdin=read_fd,
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        process = start_watchdog()

        def send_heartbeat() -> None:
            nonlocal process
            with suppress(BlockingIOError):  # The watchdog is suspended.
                os.write(write_fd, _HEARTBEAT)
            if process.poll() is not None:
                process = start_watchdog()

        driver.send_heartbeat = send_heartbeat
        try:
            yield
        finally:
            process.kill()
            process.wait()
            os.close(read_fd)
            os.close(write_fd)


def _wait_for_failure(listener: socket.socket) -> bool:
    """Return True if the heartbeats have ceased, or False if the driver has exited."""
    idle_time = 0.0  # Counted in polls, so that a stall of the whole machine is not a hang.
    while True:
        if not select.select([sys.stdin], [], [], _POLL_PERIOD)[0]:
            idle_time += _POLL_PERIOD
        elif os.read(sys.stdin.fileno(), 4096):
            idle_time = 0.0
        else:
            return False
        if idle_time >= (_REQUEST_TIMEOUT if _has_request(listener) else HEARTBEAT_TIMEOUT):
            return True


def _has_request(listener: socket.socket) -> bool:
    return bool(select.select([listener], [], [], 0)[0])


def _halt_servos(driver: Driver) -> bool:
    deadline = time.monotonic() + _HALT_TIMEOUT
    while not (is_confirmed := driver.shut_down()) and time.monotonic() < deadline:
        time.sleep(_POLL_PERIOD)
    return is_confirmed


def main(
    driver_pid: str, listener_fd: str, stop_file: str, torque_file: str, settings_json: str
) -> None:
    """Run the watchdog. The driver's heartbeats arrive on stdin."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # It ends with the driver, and not before.
    listener = socket.socket(fileno=int(listener_fd))
    settings = schema.build_settings(BusSettings, json.loads(settings_json))
    driver = Driver(settings, Path(stop_file), publish_status=lambda _: None)
    if has_hung := _wait_for_failure(listener):
        with suppress(ProcessLookupError):
            os.kill(int(driver_pid), signal.SIGKILL)
    is_confirmed = _halt_servos(driver)
    if is_confirmed and torque_file:
        Path(torque_file).unlink(missing_ok=True)

    def store_stop() -> TriggerResult:
        emergency_stop.store_stop(driver.stop_latch)
        return STOP_RESULTS[is_confirmed]

    while _has_request(listener):
        control.answer_request(listener.accept()[0], {control.EMERGENCY_STOP: store_stop})
    cause = "stopped responding, and was killed" if has_hung else "died"
    result = (
        "has halted the servos."
        if is_confirmed
        else "cannot confirm that the torque is off. Cut the power."
    )
    logger.error("the servo driver %s. Its watchdog %s", cause, result)


if __name__ == "__main__":
    with log_to_console():
        main(*sys.argv[1:])
