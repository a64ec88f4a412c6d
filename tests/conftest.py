import gc
import os
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from ier_core.system import control
from ier_core.system.console import log_to_console
from ier_link import discovery

os.environ |= discovery.environment("localhost")
os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)
# No test may stop a real robot on this machine, or touch the stop and pauses of this user's.
os.environ[control.SCOPE_VARIABLE] = uuid.uuid4().hex
os.environ["XDG_STATE_HOME"] = (_STATE_DIRECTORY := tempfile.TemporaryDirectory()).name
os.environ.pop("IER_PROGRAM", None)
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each child compiles the project anew.
# Child processes load the Envs in support/ by name.
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # A full collection over the imported libraries would stall the emulated devices.


@pytest.fixture(autouse=True)
def console_logging():
    """Code that is called in this process logs as it does under `ier`."""
    with log_to_console():
        yield


@pytest.fixture(scope="session")
def ros():
    rclpy = pytest.importorskip("rclpy")
    rclpy.init(signal_handler_options=rclpy.signals.SignalHandlerOptions.NO)
    yield rclpy
    rclpy.shutdown()


@pytest.fixture
def node(ros):
    """A node in a namespace of its own."""
    node = ros.create_node("test", namespace=f"/test_{uuid.uuid4().hex[:8]}")
    yield node
    node.destroy_node()
