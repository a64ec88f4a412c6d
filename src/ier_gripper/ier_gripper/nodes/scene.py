"""The `scene` node: rviz markers for the cube, its trails, the work area and the mode."""

import sys
from collections import deque
from collections.abc import Iterable

from geometry_msgs.msg import Point, Vector3
from ier_interfaces.msg import AgentStatus, Episode, Markers, RigStatus
from rclpy.node import Node
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from ier_core.storage.log_records import BEST_RETURN_COLOR, MODE_COLORS
from ier_gripper.description import BASE_LINK, MM, get_marker_plane_offset
from ier_gripper.nodes.parameters import RigParameters
from ier_gripper.rig import RigSettings, read_rig
from ier_link import diagnostics, parameters, qos
from ier_link.node import run_node, spin_node
from ier_vision.marker_conversions import build_pose_message

_PUBLISH_PERIOD = 0.1  # Seconds.
_MAX_TRAIL_LENGTH = 2000  # Points.
_DEFAULT_COLOR = "#eeeeee"


class ScenePublisher:
    """Publishes `scene` on `node`, in the frame of the URDF's base link."""

    def __init__(self, node: Node, rig: RigSettings) -> None:
        self._rig = rig
        self._markers, self._agent_status, self._rig_status = Markers(), AgentStatus(), RigStatus()
        self._trail: deque[Point] = deque(maxlen=_MAX_TRAIL_LENGTH)
        self._best_trail: list[Point] = []
        self._publisher = node.create_publisher(MarkerArray, "scene", qos.LATCHED)
        node.create_subscription(Markers, "markers", self._on_markers, qos.NEWEST)
        node.create_subscription(RigStatus, "rig_status", self._on_rig_status, qos.LATCHED)
        node.create_subscription(AgentStatus, "agent_status", self._on_agent_status, qos.LATCHED)
        node.create_subscription(Episode, "episode", self._on_episode, qos.RELIABLE)
        node.create_timer(_PUBLISH_PERIOD, self._publish_scene)
        diagnostics.publish_diagnostics(node, lambda: (diagnostics.OK, "drawing", {}))

    def _on_markers(self, markers: Markers) -> None:
        self._markers = markers
        if markers.cube_seen and self._rig_status.state == RigStatus.READY:
            self._trail.append(self._build_point(*markers.cube_point.tolist()))

    def _on_rig_status(self, status: RigStatus) -> None:
        self._rig_status = status
        if status.state == RigStatus.READY:  # An episode starts.
            self._trail.clear()

    def _on_agent_status(self, status: AgentStatus) -> None:
        self._agent_status = status

    def _on_episode(self, episode: Episode) -> None:
        if not episode.fault and episode.episode_return == episode.record:
            self._best_trail = list(self._trail)

    def _publish_scene(self) -> None:
        mode_color = MODE_COLORS.get(self._agent_status.mode, _DEFAULT_COLOR)
        corners = [self._build_point(*corner) for corner in self._rig.markers.work_area_corners]
        markers = [
            self._build_cube(),
            _build_line("trail", mode_color, self._trail),
            _build_line("best trail", BEST_RETURN_COLOR, self._best_trail),
            _build_line("work area", _DEFAULT_COLOR, [*corners, corners[0]]),
            self._build_caption(mode_color),
        ]
        self._publisher.publish(MarkerArray(markers=markers))

    def _build_cube(self) -> Marker:
        markers, size = self._markers, self._rig.markers.cube_size * MM
        cube = _build_marker("cube", Marker.CUBE, _DEFAULT_COLOR, size, markers.cube_seen)
        cube.pose = build_pose_message(tuple(markers.cube_point.tolist()), markers.cube_angle)
        return cube

    def _build_caption(self, color: str) -> Marker:
        caption = _build_marker("mode", Marker.TEXT_VIEW_FACING, color, 15 * MM)
        caption.pose.position = self._build_point(0.0, -45.0)
        agent, rig_state = self._agent_status, self._rig_status.state
        agent_state = agent.mode if agent.state == "training" else agent.state
        caption.text = (agent_state if rig_state == RigStatus.READY else rig_state) or "idle"
        return caption

    def _build_point(self, x: float, y: float) -> Point:
        """Convert the tracker's mm to a point in the marker plane, in front of the cube."""
        point = build_pose_message((x, y)).position
        point.y = get_marker_plane_offset(self._rig)
        return point


def _build_line(name: str, color: str, points: Iterable[Point]) -> Marker:
    points = list(points)
    line = _build_marker(name, Marker.LINE_STRIP, color, MM, is_visible=len(points) > 1)
    line.points = points
    return line


def _build_marker(
    name: str, marker_type: int, color: str, size: float, is_visible: bool = True
) -> Marker:
    """`color` is "#rrggbb", and `size` is in meters."""
    red, green, blue = (value / 255 for value in bytes.fromhex(color[1:]))
    marker = Marker(ns=name, type=marker_type, action=Marker.ADD if is_visible else Marker.DELETE)
    marker.header.frame_id, marker.scale = BASE_LINK, Vector3(x=size, y=size, z=size)
    marker.color = ColorRGBA(r=red, g=green, b=blue, a=1.0)
    return marker


def run_scene(node: Node) -> None:
    """Publish the scene until shutdown."""
    ScenePublisher(node, read_rig(parameters.read_parameters(node, RigParameters).rig))
    spin_node(node)


def main() -> int:
    return run_node("scene", run_scene)


if __name__ == "__main__":
    sys.exit(main())
