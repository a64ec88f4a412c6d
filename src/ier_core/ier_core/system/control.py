"""Operator commands over abstract Unix sockets, which need no ROS and cross user boundaries.

A request is one line that names the command. The response is the JSON list [success, message], or
null if the endpoint has no handler for it. Abstract sockets exist on Linux only.
"""

import hashlib
import json
import os
import re
import socket
import struct
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ier_core.errors import TriggerResult

EMERGENCY_STOP = "emergency-stop"  # The one command that is accepted from any user.
GET_RUN_DIRECTORY, GET_NAMESPACE = "get-run-directory", "get-namespace"
SCOPE_VARIABLE = "IER_CONTROL_SCOPE"  # Processes reach only endpoints with the same value.
_IS_SUPPORTED = sys.platform == "linux"
_REQUEST_TIMEOUT = 5.0
_MAX_REQUEST_BYTES = 256
_CREDENTIALS = struct.Struct("iII")  # struct ucred: pid, uid, gid.

Handlers = Mapping[str, Callable[[], TriggerResult | Future[TriggerResult]]]


class Endpoint(NamedTuple):
    """A listening socket."""

    uid: int
    graph_id: str  # Shared by the processes of one run.
    is_robot: bool  # Whether it must confirm an emergency stop.
    token: str

    @property
    def address(self) -> str:
        return f"\0{_get_prefix()}/{self.uid}/{self.graph_id}/{self.is_robot:d}/{self.token}"


def get_graph_id(namespace: str) -> str:
    """Return the ID of the graph in a ROS `namespace`, or a unique ID if `namespace` is empty."""
    domain = int(os.environ.get("ROS_DOMAIN_ID") or 0)
    return _hash_text(f"{domain}{namespace}") if namespace else os.urandom(8).hex()


@contextmanager
def serve_commands(
    namespace: str, handlers: Handlers, is_robot: bool = False
) -> Iterator[socket.socket]:
    """Answer each request in a thread of its own until the block ends. Yields the listener."""
    with socket.socket(socket.AF_UNIX) as listener:
        if not _IS_SUPPORTED:
            yield listener
            return

        def accept_connections() -> None:
            with suppress(OSError):  # The listener was shut down.
                while True:
                    arguments = listener.accept()[0], handlers
                    threading.Thread(target=answer_request, args=arguments, daemon=True).start()

        endpoint = Endpoint(os.geteuid(), get_graph_id(namespace), is_robot, os.urandom(8).hex())
        listener.bind(endpoint.address)
        listener.listen()
        thread = threading.Thread(target=accept_connections, daemon=True)
        thread.start()
        try:
            yield listener
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def answer_request(connection: socket.socket, handlers: Handlers) -> None:
    """Run the handler that the request on `connection` names, and send its result."""
    with suppress(ConnectionError, TimeoutError), connection, connection.makefile("rb") as reader:
        connection.settimeout(_REQUEST_TIMEOUT)
        command = reader.readline(_MAX_REQUEST_BYTES).decode(errors="replace").strip()
        result: TriggerResult | Future[TriggerResult] | None
        if command not in handlers:
            result = None
        elif command != EMERGENCY_STOP and _get_peer_uid(connection) not in (0, os.geteuid()):
            result = False, f"{command} is accepted only from uid {os.geteuid()} and from root."
        else:
            try:
                result = handlers[command]()
            except OSError as error:
                result = False, f"{command} failed: {error}"
        response = result.result() if isinstance(result, Future) else result
        connection.sendall(json.dumps(response).encode())


def list_endpoints() -> list[Endpoint]:
    """Return every endpoint on this machine, of all users."""
    table = Path("/proc/net/unix").read_text(errors="replace") if _IS_SUPPORTED else ""
    pattern = rf"@{_get_prefix()}/(0|[1-9]\d*)/(\w+)/([01])/(\w+)$"
    matches = set(re.findall(pattern, table, re.MULTILINE | re.ASCII))
    return [Endpoint(int(uid), graph, robot == "1", token) for uid, graph, robot, token in matches]


def send_command(
    command: str, endpoints: Sequence[Endpoint], timeout: float | None = None
) -> dict[Endpoint, TriggerResult]:
    """Send `command` to all `endpoints` at once; return the results of those that handle it.

    An endpoint that exits, or is silent for `timeout` seconds, gives a failed result.
    """
    # Daemon threads, because a pool's would keep the process waiting after Ctrl-C.
    results: dict[Endpoint, TriggerResult] = {}

    def collect_result(endpoint: Endpoint) -> None:
        if result := _send_request(command, timeout, endpoint):
            results[endpoint] = result

    threads = [threading.Thread(target=collect_result, args=[e], daemon=True) for e in endpoints]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return results


def _send_request(command: str, timeout: float | None, endpoint: Endpoint) -> TriggerResult | None:
    try:
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as reader:
            connection.settimeout(timeout)
            connection.connect(endpoint.address)
            if _get_peer_uid(connection) != endpoint.uid:
                return None
            connection.sendall(f"{command}\n".encode())
            response = json.load(reader)
    except ConnectionRefusedError:  # It has exited since it was listed.
        return None
    except (OSError, ValueError):
        return False, f"a process of uid {endpoint.uid} did not confirm {command}."
    return response and tuple(response)


def _get_peer_uid(connection: socket.socket) -> int:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return _CREDENTIALS.unpack(credentials)[1]


def _get_prefix() -> str:
    return f"ier-control-{_hash_text(os.environ.get(SCOPE_VARIABLE, ''))}"


def _hash_text(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]
