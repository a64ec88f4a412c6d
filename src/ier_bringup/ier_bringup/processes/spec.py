"""One node of a graph, as both `ier` and the launch files start it."""

import json
import signal
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ier_core.config import schema
from ier_core.errors import InvalidInputError
from ier_core.system.notify_command import run_notify_command


@dataclass(frozen=True)
class ProcessSpec:
    """A node's `module`, whose first part is its ROS package and whose last is its name.

    A node that `respawns` is restarted when it exits. The graph outlives an `optional` one.
    """

    module: str
    parameters: Mapping[str, Any]
    respawns: bool = False
    optional: bool = False

    @property
    def package(self) -> str:
        return self.module.partition(".")[0]

    @property
    def name(self) -> str:
        return self.module.rpartition(".")[2]

    def ros_arguments(self, namespace: str) -> list[str]:
        """Return what follows --ros-args. Values are strings, which the node's schema parses."""
        arguments = ["-r", f"__ns:={namespace}"]
        for name, value in self.parameters.items():
            text = json.dumps(schema.format_value(value), ensure_ascii=False)
            arguments += ["-p", f"{name}:={text}"]
        return arguments

    def ends_graph(self, exit_code: int) -> bool:
        """Return whether this node's exit with `exit_code` shuts the graph down."""
        return not self.optional and (not self.respawns or exit_code == InvalidInputError.exit_code)

    def notify_if_killed(self, exit_code: int) -> None:
        """Run the notify command of an agent that was killed, and so could not run it."""
        command = self.parameters.get("notify")
        if command and exit_code < 0 and -exit_code not in (signal.SIGINT, signal.SIGTERM):
            detail = f"{self.name} was killed by {signal.Signals(-exit_code).name}."
            run_notify_command(command, "failed", detail, self.parameters.get("run_dir", ""))
