"""The settings that apply to a whole graph."""

from dataclasses import dataclass
from typing import Literal

from ier_core.config.schema import setting


@dataclass(frozen=True)
class DiscoverySettings:
    """The namespace of a graph, and the range of its ROS discovery."""

    namespace: str = setting("", "The ROS namespace; by default the first free of /, /run2, ...")
    discovery: Literal["localhost", "subnet"] = setting(
        "localhost", "The DDS discovery range: which hosts may join the graph."
    )


@dataclass(frozen=True)
class BringupSettings:
    """The settings that every graph shares."""

    params_file: str = setting("", "A ROS parameter file; arguments override it.", path=True)
    agent: bool = setting(True, "With false, the Env is served for a client of your own.")
    rqt: bool = setting(False, "Open the rqt panel.")
