"""Give each run on a machine a namespace of its own."""

import hashlib
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain, count

from ier_core.errors import InvalidInputError
from ier_core.system.console import get_logger

logger = get_logger(__name__)


@contextmanager
def lock_namespace(requested: str) -> Iterator[str]:
    """Lock the `requested` namespace, or if it is empty the first free one, and yield it."""
    with _bind_lock_socket(requested) as namespace:
        logger.info("Namespace: %s", namespace)
        yield namespace


def find_free() -> str:
    """Return the namespace that `lock_namespace` would choose now."""
    with _bind_lock_socket("") as namespace:
        return namespace


def iterate_automatic() -> Iterator[str]:
    """Yield the namespaces in the order in which runs take them."""
    return chain(["/"], (f"/run{number}" for number in count(2)))


@contextmanager
def _bind_lock_socket(requested: str) -> Iterator[str]:
    # An abstract socket's name is shared by all users, and freed however its holder dies.
    with socket.socket(socket.AF_UNIX) as lock:
        for namespace in [make_absolute(requested)] if requested else iterate_automatic():
            key = f"{int(os.environ.get('ROS_DOMAIN_ID') or 0)}{namespace}"
            with suppress(OSError):
                lock.bind(f"\0ier-{hashlib.sha256(key.encode()).hexdigest()}")
                break
        else:
            raise InvalidInputError(
                f"namespace {requested} is in use by another run. Give another, or none."
            )
        yield namespace


def make_absolute(namespace: str) -> str:
    """Return `namespace` with one leading slash. Raises InvalidInputError for an invalid name."""
    absolute = "/" + namespace.strip().strip("/")
    if len(absolute) > 200 or not re.fullmatch(r"/|(/[A-Za-z_][A-Za-z0-9_]*)+", absolute):
        raise InvalidInputError(
            f"namespace cannot be '{namespace}': give letters, digits and _, a letter first."
        )
    return absolute
