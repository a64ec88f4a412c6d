"""Speed up the import of large libraries."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from ier_core.system import shutdown


@contextmanager
def suspend_gc() -> Iterator[None]:
    """Disable garbage collection in the block, where it would take a quarter of an import's time.

    One of IER's own programs then freezes what was imported, so that later collections skip it.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if shutdown.has_signal_handlers():
            gc.freeze()
        if was_enabled:
            gc.enable()
