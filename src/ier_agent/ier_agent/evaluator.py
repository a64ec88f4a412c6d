"""The evaluator node: `ier eval` on an Env that is served as topics."""

import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from rclpy.node import Node
from sensor_msgs.msg import Image

from ier_core.config.schema import setting
from ier_core.inference.evaluate import evaluate_policy
from ier_core.inference.settings import EvalSettings
from ier_core.inference.video import VideoWriter
from ier_link import parameters
from ier_link.client import RosEnv
from ier_link.images import message_to_image
from ier_link.node import run_node, spinning

_DEFAULT_FPS = 30.0


@dataclass(frozen=True)
class EvaluatorParameters(EvalSettings):
    """The parameters of the evaluator node."""

    run: str = setting("", "The run directory.", path=True)


def run_evaluator(node: Node) -> None:
    """Evaluate the policy of the parameter `run` on the Env in the node's namespace."""
    settings = parameters.read_parameters(node, EvaluatorParameters)
    with ExitStack() as stack:
        env = stack.enter_context(RosEnv(node=node))
        if settings.video:
            video = stack.enter_context(
                closing(VideoWriter(settings.video, env.env_metadata.render_fps or _DEFAULT_FPS))
            )
            node.create_subscription(
                Image, "overlay", lambda image: video.add(message_to_image(image, "rgb8")), 10
            )
        with spinning(node):
            evaluate_policy(Path(settings.run), settings, env)


def main() -> int:
    return run_node("evaluator", run_evaluator)


if __name__ == "__main__":
    sys.exit(main())
