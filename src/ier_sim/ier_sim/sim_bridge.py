"""The sim_bridge node, which serves a simulated task as topics."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import closing

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ier_core.envs.flat_box_env import FlatBoxEnv
from ier_core.errors import Failure
from ier_core.system import control
from ier_link import parameters, services
from ier_link.node import run_node, spinning
from ier_link.server import EnvServer
from ier_sim import env_factory
from ier_sim.renderer import RgbImage, create_renderer
from ier_sim.settings import EnvSettings

_IMAGE_SIZE = 320, 240
_MIN_IMAGE_PERIOD = 0.05  # Seconds.
_MAX_RENDER_FRACTION = 0.01  # Of the wall-clock time, which rendering takes from training.


class ImagePublisher:
    """Publishes rendered images on `image` while that topic has a subscriber."""

    def __init__(self, node: Node, env: FlatBoxEnv) -> None:
        self._node, self._env = node, env
        self._publisher = node.create_publisher(Image, "image", 1)
        self._render: Callable[[], RgbImage] | None = None
        self._next_image_time = 0.0

    def publish_if_due(self) -> None:
        """Publish an image if the rate limits allow. A rendering failure disables publishing."""
        if time.monotonic() < self._next_image_time:
            return
        duration = 0.0
        if self._publisher.get_subscription_count() and self._env.has_reset:
            try:
                duration = self._publish_image()
            except Failure as failure:
                self._node.get_logger().warning(str(failure))
                duration = math.inf
        period = max(_MIN_IMAGE_PERIOD, duration / _MAX_RENDER_FRACTION)
        self._next_image_time = time.monotonic() + period

    def _publish_image(self) -> float:
        """Return the seconds that rendering and publishing took, without one-time setup."""
        from ier_link.images import image_to_message  # Imports OpenCV.

        if not self._render:
            self._render = create_renderer(self._env, *_IMAGE_SIZE)
            self._render()  # The first image is much slower than later ones.
        start_time, header = time.monotonic(), Header(stamp=self._node.get_clock().now().to_msg())
        self._publisher.publish(image_to_message(self._render(), header, "rgb8"))
        return time.monotonic() - start_time


def serve_task(node: Node) -> None:
    """Serve the task that the node's parameters name, until a shutdown is requested."""
    with closing(env_factory.make_env(parameters.read_parameters(node, EnvSettings))) as env:
        server, image_publisher = EnvServer(node), ImagePublisher(node, env)
        services.create_trigger_service(node, "reset_episode", server.reset_episode)
        handlers = {"reset": server.reset_episode}
        with spinning(node), control.serve_commands(node.get_namespace(), handlers):
            server.serve(env, image_publisher.publish_if_due)


def main() -> int:
    return run_node("sim_bridge", serve_task)


if __name__ == "__main__":
    sys.exit(main())
