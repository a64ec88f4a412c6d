import threading
from contextlib import ExitStack

import pytest

from ier_core.system import shutdown


@pytest.fixture
def serve(node, monkeypatch):
    """Serves an Env in the node's namespace until the test ends."""
    from ier_link.server import EnvServer

    monkeypatch.setattr(shutdown, "requested", threading.Event())
    with ExitStack() as cleanup:

        def start_server(env):
            server = EnvServer(node)
            thread = threading.Thread(target=server.serve, args=[env])
            thread.start()
            cleanup.callback(thread.join)
            cleanup.callback(shutdown.requested.set)
            return server

        yield start_server
