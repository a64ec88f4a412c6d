"""The ier_agent node: trains on whichever Env is served in its namespace."""

import os
import sys
from contextlib import closing

from rclpy.node import Node

from ier_agent.command_services import CommandServices
from ier_agent.publisher import PublisherCallback
from ier_core.config import stored_keys
from ier_core.config.run_config import RunConfig
from ier_core.config.stored_run import EnvType
from ier_core.system import shutdown
from ier_link import parameters, services
from ier_link.client import RosEnv
from ier_link.node import run_node, spinning


def run_agent(node: Node) -> None:
    """Train with the parameters of `node`, on the Env served in its namespace."""
    with shutdown.exit_on_shutdown():  # An outside class may be slow to import.
        config = RunConfig.resolve(parameters.get_overrides(node))
    config.validate()
    publisher, command_services = PublisherCallback(node), CommandServices(node)
    command_queue = command_services.command_queue
    with shutdown.exit_on_shutdown():  # Loads torch, which no node's error should wait for.
        from ier_core.training.session import train

    with closing(RosEnv(node=node, timeout=config.settings.step_timeout)) as env, spinning(node):
        # A rig's driver handles the emergency stop itself, and a simulator needs none.
        if EnvType.classify(env.env_metadata.settings) is EnvType.SERVED:
            command_queue.obeys_emergency_stop = True
            services.create_emergency_stop_services(node, command_queue.trigger_emergency_stop)
        train(config, env, [publisher, command_services], _get_context(node), command_queue)


def _get_context(node: Node) -> dict[str, str]:
    is_subnet = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET") == "SUBNET"
    return {
        stored_keys.TRANSPORT_KEY: "topics",
        stored_keys.NAMESPACE_KEY: node.get_namespace(),
        stored_keys.DISCOVERY_KEY: "subnet" if is_subnet else "localhost",
    }


def main() -> int:
    return run_node("ier_agent", run_agent)


if __name__ == "__main__":
    sys.exit(main())
