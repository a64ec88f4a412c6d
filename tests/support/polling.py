import time
from contextlib import suppress

import psutil


def wait_until(condition, timeout=30):
    """Return the first true result of `condition`, or fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s: {condition}"
        time.sleep(0.02)
    return value


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True
