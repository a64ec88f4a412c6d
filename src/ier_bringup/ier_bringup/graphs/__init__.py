"""The nodes of each graph, defined once for the `ier` command and for the launch files."""

from ier_bringup.graphs.agent import AgentGraph
from ier_bringup.graphs.base import Graph
from ier_bringup.graphs.gripper import GripperGraph
from ier_bringup.graphs.sim import SimGraph

GRAPHS: dict[str, Graph] = {
    graph.name: graph for graph in (SimGraph(), GripperGraph(), AgentGraph())
}
