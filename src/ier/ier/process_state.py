"""Process-wide settings that a call changes while it runs, and restores when it returns."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from ier_core.system.console import log_to_console

_VARIABLES_SET_BY_IMPORTS = ("CRC32C_SW_MODE", "LD_LIBRARY_PATH")  # Of tensorboardX and OpenCV.


class SharedContext:
    """A reference-counted context: the first `acquire` enters it, and the last release exits it.

    Calls in different threads end in any order, so each cannot restore what it saw at its start.
    """

    def __init__(self, create_context: Callable[[], AbstractContextManager[None]]) -> None:
        self._create_context = create_context
        self._lock, self._stack, self._reference_count = threading.Lock(), ExitStack(), 0

    @contextmanager
    def acquire(self) -> Iterator[None]:
        with self._lock:
            if not self._reference_count:
                self._stack.enter_context(self._create_context())
            self._reference_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._reference_count -= 1
                if not self._reference_count:
                    self._stack.close()


@contextmanager
def _preserve_mujoco_warning_handler() -> Iterator[None]:
    import mujoco

    handler = mujoco.get_mju_user_warning()
    try:
        yield
    finally:
        mujoco.set_mju_user_warning(handler)


@contextmanager
def _preserve_torch_state() -> Iterator[None]:
    import torch

    thread_count, rng_state = torch.get_num_threads(), torch.get_rng_state()
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
        torch.set_rng_state(rng_state)


@contextmanager
def _preserve_environment() -> Iterator[None]:
    values = {name: os.environ.get(name) for name in _VARIABLES_SET_BY_IMPORTS}
    try:
        yield
    finally:
        for name, value in values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


console_logging = SharedContext(log_to_console)
environment = SharedContext(_preserve_environment)
torch_state = SharedContext(_preserve_torch_state)
mujoco_warning_handler = SharedContext(_preserve_mujoco_warning_handler)
