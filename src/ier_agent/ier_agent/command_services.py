"""The agent's control services, and its writable parameter rn."""

import dataclasses
from functools import partial
from pathlib import Path

from rcl_interfaces.msg import SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from ier_core.callbacks.base import Callback
from ier_core.config import schema
from ier_core.config.settings import Settings
from ier_core.errors import InvalidInputError
from ier_core.training.command_queue import TRIGGER_COMMANDS, CommandQueue
from ier_link import parameters, services


class CommandServices(Callback):
    """Forwards service calls on `node`, and changes of rn, to the run's command queue."""

    def __init__(self, node: Node) -> None:
        self._node, self.command_queue = node, CommandQueue(node.get_namespace())
        for command in TRIGGER_COMMANDS:
            services.create_trigger_service(
                node, command, partial(self.command_queue.submit_command, command)
            )

    def on_training_start(self, settings: Settings, run_directory: Path, step: int) -> None:
        # Any node may read a parameter, and the command may hold a secret.
        public_settings = dataclasses.replace(settings, notify="")
        parameters.declare_parameters(
            self._node, public_settings, ["rn"] * (settings.repetition != "none")
        )
        self._node.add_on_set_parameters_callback(self._on_set_parameters)

    def _on_set_parameters(self, changes: list[Parameter]) -> SetParametersResult:
        try:
            for change in changes:
                if change.name == "rn":
                    self.command_queue.submit_command(
                        "rn", schema.convert_values(Settings, {"rn": change.value})["rn"]
                    )
        except InvalidInputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
