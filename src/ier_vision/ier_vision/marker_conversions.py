"""Convert between `Detections` and ROS messages."""

import math
from collections.abc import Sequence

from geometry_msgs.msg import Pose
from ier_interfaces.msg import Markers
from std_msgs.msg import Header

from ier_vision.detections import CubePose, Detections, Point


def detections_to_message(detections: Detections, header: Header) -> Markers:
    """Return a message whose markers are sorted by ID."""
    ids = sorted(detections.pixels)
    message = Markers(
        header=header,
        ids=ids,
        pixels=_flatten_points(detections.pixels, ids),
        points=_flatten_points(detections.points, ids if detections.points else []),
        ambiguous=list(detections.ambiguous),
    )
    if cube := detections.cube:
        message.cube_seen, message.cube_turned = True, cube.turned
        message.cube_pixel[:], message.cube_point[:] = cube.pixel, cube.point
        message.cube_angle, message.cube_face = cube.angle, cube.face
    return message


def message_to_detections(message: Markers) -> Detections:
    """Return empty detections if the array lengths disagree or a value is not finite."""
    values = [*message.pixels, *message.points, *message.cube_point, message.cube_angle]
    lengths = {len(message.pixels), len(message.points) or len(message.pixels)}
    if lengths != {2 * len(message.ids)} or not all(map(math.isfinite, values)):
        return Detections({}, {}, None)
    cube = CubePose(
        tuple(message.cube_pixel.tolist()),
        tuple(message.cube_point.tolist()),
        message.cube_angle,
        message.cube_face,
        message.cube_turned,
    )
    return Detections(
        _unflatten_points(message.ids, message.pixels),
        _unflatten_points(message.ids, message.points),
        cube if message.cube_seen else None,
        tuple(message.ambiguous),
    )


def build_pose_message(point: Point, angle: float = 0.0) -> Pose:
    """Convert a `point` in mm and an `angle` in radians from the reference frame to REP-103.

    The result is in meters, on right-handed axes: x right, y away from the camera, z up. It lies in
    the plane y = 0, and is rotated about y.
    """
    pose = Pose()
    pose.position.x, pose.position.z = point[0] / 1000, -point[1] / 1000
    pose.orientation.y, pose.orientation.w = math.sin(angle / 2), math.cos(angle / 2)
    return pose


def _flatten_points(points: dict[int, Point], ids: list[int]) -> list[float]:
    return [float(value) for marker_id in ids for value in points[marker_id]]


def _unflatten_points(ids: Sequence[int], values: Sequence[float]) -> dict[int, Point]:
    return dict(zip(ids, zip(values[::2], values[1::2], strict=True), strict=False))
