"""Observe the grasp from two consistent frames, because any single frame may be wrong."""

from dataclasses import dataclass

from ier_gripper.rig import RigSettings
from ier_gripper.task.faults import CameraMovedFault, TrackingLostFault
from ier_gripper.task.grasp_detection import GraspLost, GraspState, classify_grasp
from ier_gripper.task.interfaces import Rig, SensorSnapshot
from ier_vision.detections import Detections


@dataclass(frozen=True)
class GraspObservation:
    """A snapshot that an earlier frame confirms, and its classification."""

    snapshot: SensorSnapshot
    grasp: GraspState | GraspLost
    invalid_reason: str = ""  # "hidden" or "unsteady", if the frames before it were.


class GraspObserver:
    """Reads frames from `rig`. Its first valid frame is the reference for detecting a moved camera.

    After step.frame_timeout without a result, it raises TrackingLostFault or CameraMovedFault.
    """

    def __init__(self, rig: Rig, settings: RigSettings) -> None:
        self._rig, self._settings = rig, settings
        self._reference: Detections | None = None

    def accept_camera_pose(self) -> None:
        """Make the next valid frame the new reference."""
        self._reference = None

    def wait_for_base_markers(self) -> None:
        """Wait for two consecutive frames that show both base markers at their reference pixels."""
        base_ids, time = set(self._settings.markers.base_ids), self._rig.now()
        deadline = time + self._settings.step.frame_timeout
        valid_count = shifted_count = 0
        while time < deadline:
            snapshot = self._rig.read_sensors(time)
            time, detections = snapshot.time, snapshot.detections
            is_shifted = self._is_base_shifted(detections, self._reference)
            is_valid = base_ids <= set(detections.pixels) and not is_shifted
            shifted_count = shifted_count + 1 if is_shifted else 0
            valid_count = valid_count + 1 if is_valid else 0
            if valid_count > 1:
                self._reference = self._reference or detections
                return
        raise self._build_fault(detections, shifted_count > 1)

    def observe_grasp(self, after: float) -> GraspObservation:
        """Return the first snapshot later than the time `after` that an earlier frame confirms.

        A consistent offset of the cube in the fingers excludes both a glitch and a falling cube.
        The first frame to compare with is the one just before `after`, so it adds no latency.
        """
        time = after - 1 / self._settings.camera.fps
        history: list[tuple[Detections, GraspState | GraspLost]] = []
        unusable_count = shifted_count = 0
        while time < after + self._settings.step.frame_timeout:
            snapshot = self._rig.read_sensors(time)
            time, detections = max(snapshot.time, after), snapshot.detections
            is_shifted = self._is_base_shifted(detections, self._reference)
            shifted_count = shifted_count + 1 if is_shifted else 0
            grasp = None if is_shifted else classify_grasp(snapshot, self._settings)
            if grasp is None:
                unusable_count += 1
                continue
            matches = [
                self._is_consistent(grasp, earlier_grasp)
                and not self._is_base_shifted(detections, earlier_detections)
                for earlier_detections, earlier_grasp in history
            ]
            if any(matches):
                self._reference = self._reference or detections
                reason = "hidden" if unusable_count > 1 else "" if all(matches) else "unsteady"
                return GraspObservation(snapshot, grasp, reason)
            history.append((detections, grasp))
        raise self._build_fault(detections, shifted_count > 1)

    def _is_consistent(self, first: GraspState | GraspLost, second: GraspState | GraspLost) -> bool:
        if isinstance(first, GraspState) and isinstance(second, GraspState):
            return abs(first.offset - second.offset) <= self._settings.grip.max_frame_slip
        return isinstance(first, GraspLost) and isinstance(second, GraspLost)

    def _is_base_shifted(self, detections: Detections, reference: Detections | None) -> bool:
        markers = self._settings.markers
        return (
            reference is not None
            and detections.compute_max_shift(reference, markers.base_ids) > markers.max_base_shift
        )

    def _build_fault(
        self, detections: Detections, has_camera_moved: bool
    ) -> TrackingLostFault | CameraMovedFault:
        markers, timeout = self._settings.markers, self._settings.step.frame_timeout
        if has_camera_moved and self._reference:
            shift = detections.compute_max_shift(self._reference, markers.base_ids)
            return CameraMovedFault(
                f"the camera has moved: the base markers have shifted by {shift:.0f} pixels. "
                "Fix it square to the fingers again."
            )
        missing = [
            f"marker {marker_id}"
            for marker_id in markers.tracked_ids
            if marker_id not in detections.pixels
        ]
        if detections.points and not detections.cube:
            missing.append("the cube")
        if missing:
            return TrackingLostFault(
                f"cannot see {', '.join(missing)} after {timeout:g} s. "
                "Check the lighting and the camera's view."
            )
        return TrackingLostFault(
            f"no two frames agreed on the cube's position within {timeout:g} s. "
            "Check the lighting and the focus."
        )
