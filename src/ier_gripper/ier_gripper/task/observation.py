"""Convert snapshots to observations, and actions to target angles."""

import numpy as np
from numpy.typing import NDArray

from ier_gripper.rig import RigSettings
from ier_gripper.task.interfaces import SensorSnapshot
from ier_vision.detections import FloatArray

OBSERVATION_BOUND = 10.0


class ObservationBuilder:
    """Scales every value to about ±1 by the rig file alone, so that no learner has to.

    `low` and `high` are the fingers' joint limits in radians, of shape (4,).
    """

    def __init__(self, rig: RigSettings) -> None:
        self.low = np.array([servo.low for servo in rig.bus.fingers])
        self.high = np.array([servo.high for servo in rig.bus.fingers])
        self._markers, geometry = rig.markers, rig.geometry
        self._length_scale = rig.markers.cube_size / 2
        self._base_spacing = geometry.spacing
        # Points are relative to these origins: their positions when the fingers are straight.
        half_spacing, tip_joint = geometry.spacing / 2, 1j * geometry.proximal
        self._cube_origin = tip_joint + 1j * geometry.distal
        origins = [
            midpoint + side * half_spacing
            for midpoint in (tip_joint, self._cube_origin)
            for side in (-1, 1)
        ]
        finger_ids = rig.markers.finger_ids  # The tip joints' markers are optional.
        self._marker_origins = dict(zip(finger_ids, origins[-len(finger_ids) :], strict=True))

    def get_size(self, has_goal: bool) -> int:
        """Return the length of an observation."""
        return len(self.low) + 2 * (len(self._markers.finger_ids) + 2 + has_goal)

    def build_observation(
        self, snapshot: SensorSnapshot, previous_cube: complex, goal: complex | None
    ) -> NDArray[np.float32]:
        """Return the finger angles, then x and y of each finger marker, the cube,
        `previous_cube` and any `goal`. The arguments are x + iy in mm.

        After a drop, which ends the episode, the coordinates of anything undetected are 0.
        """
        cube = snapshot.detections.cube
        cube_points = [complex(*cube.point) if cube else self._cube_origin, previous_cube]
        cube_points += [] if goal is None else [goal]
        offsets = self._compute_marker_offsets(snapshot)
        offsets += [point - self._cube_origin for point in cube_points]
        angles = self._normalize_angles(np.array(snapshot.angles[:4]))
        coordinates = (np.array(offsets) / self._length_scale).view(np.float64)
        observation = np.concatenate([angles, coordinates])
        return observation.clip(-OBSERVATION_BOUND, OBSERVATION_BOUND).astype(np.float32)

    def action_to_targets(self, action: FloatArray) -> FloatArray:
        """Map `action`, of shape (..., 4), to radians: -1 is the open limit, 1 the closed one."""
        return self.low + (action.clip(-1, 1) + 1) / 2 * (self.high - self.low)

    def targets_to_action(self, targets: FloatArray) -> FloatArray:
        """Invert `action_to_targets`."""
        return self._normalize_angles(targets).clip(-1, 1)

    def _normalize_angles(self, angles: FloatArray) -> FloatArray:
        return 2 * (angles - self.low) / (self.high - self.low) - 1

    def _compute_marker_offsets(self, snapshot: SensorSnapshot) -> list[complex]:
        """Image coordinates along the base markers' axes, so a remounted camera changes little."""
        pixels = {
            marker_id: complex(*pixel) for marker_id, pixel in snapshot.detections.pixels.items()
        }
        left, right = (pixels[marker_id] for marker_id in self._markers.base_ids)
        midpoint, scale = (left + right) / 2, self._base_spacing / (right - left)
        return [
            (pixels[marker_id] - midpoint) * scale - origin if marker_id in pixels else 0j
            for marker_id, origin in self._marker_origins.items()
        ]
