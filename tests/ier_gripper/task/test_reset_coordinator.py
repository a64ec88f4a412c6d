"""ResetCoordinator on the simulated rig, in simulated time."""

from dataclasses import replace
from itertools import groupby, repeat

import pytest

from ier_core.errors import StepFault
from ier_core.system.latch import Latch
from ier_dynamixel.ownership import parse_lease
from ier_gripper.task.faults import EmergencyStopFault, InterruptionFault
from ier_gripper.task.reset_coordinator import (
    TASK_REQUEST_TIMEOUT,
    ResetCoordinator,
    ResetState,
    format_task_owner,
)
from ier_gripper.task.settings import RecoverySettings
from support.task_helpers import RIG, FaultInjectingRig, hide_markers


class CoordinatedRig(FaultInjectingRig):
    """A RecoverableRig with its coordinator, and a task that renews its request.

    `start_monitoring` raises the next of `faults`, and `on_paused` is called throughout a pause.
    """

    def __init__(self, pause_latch, **recovery):
        super().__init__()
        self.faults, self.recovery_times, self.move_owners, self.published = [], [], [], []
        self.is_task_alive, self._owner = True, None
        self.on_paused = lambda: pytest.fail(self.coordinator.status.message)
        settings = replace(RIG, recovery=RecoverySettings(**recovery))
        self.coordinator = ResetCoordinator(self, settings, self.published.append, pause_latch)

    @property
    def statuses(self):
        """The published statuses, without the repeats that confirm a renewal."""
        return [status for status, _ in groupby(self.published)]

    @property
    def pause_messages(self):
        return [status.message for status in self.statuses if status.state is ResetState.PAUSED]

    def start_monitoring(self):
        self._owner = None
        if self.faults:
            raise self.faults.pop(0)

    def set_command_owner(self, owner):
        self._owner = owner

    def move_joints(self, angles):
        assert self._owner == self.coordinator.status.command_owner
        self.move_owners.append(self._owner)
        super().move_joints(angles)

    def read_sensors(self, after):
        self._send_heartbeat()
        return super().read_sensors(after)

    def wait_idle(self, seconds):
        for interval in [1] * int(seconds) + [seconds % 1]:
            self.wait(interval)
            self._send_heartbeat()
        if self.coordinator.status.state is ResetState.PAUSED:
            self.on_paused()

    def recover_servos(self):
        self.recovery_times.append(self.now())

    def run_task_reset(self, fault=""):
        """Return the kinds of the reset's events."""
        request = self.coordinator.request_task_reset(fault)
        assert not request.done()
        self.coordinator.process_requests()
        assert self.simulation.is_cube_held
        return [kind for kind, _ in request.result(0).events]

    def request_operator_reset_after_a_minute(self):
        if self.now() > 60:
            self.coordinator.request_operator_reset()

    def _send_heartbeat(self):
        if self.is_task_alive:
            self.coordinator.renew_task_request()


@pytest.fixture
def latch(tmp_path):
    return Latch(tmp_path / "pause")


@pytest.fixture
def rig(latch):
    return CoordinatedRig(latch)


def test_request_is_served_once_and_a_later_heartbeat_is_not_confirmed(rig):
    assert rig.run_task_reset() == []
    counts = len(rig.move_owners), len(rig.published)
    rig.coordinator.process_requests()
    assert (len(rig.move_owners), len(rig.published)) == counts


def test_repeated_request_replaces_the_pending_one_and_its_fault_counts_once(rig):
    replaced = rig.coordinator.request_task_reset("dark")
    assert rig.run_task_reset("dark") == ["recovered"]
    assert replaced.result(0) is None
    assert rig.coordinator.count_recent_faults() == 1


def test_operator_and_task_share_one_reset(rig):
    request = rig.coordinator.request_operator_reset()
    rig.run_task_reset()
    assert request.result(0) == (True, "the cube is held.")
    assert [status.state.name for status in rig.statuses] == ["READY", "RESETTING", "READY"]


def test_ownership_alternates_and_leases_rise_across_a_restart(latch):
    owners = []
    for _ in range(2):
        rig = CoordinatedRig(latch)
        for _ in range(2):
            request = rig.coordinator.request_task_reset()
            rig.coordinator.process_requests()
            reset_id, status = request.result(0).reset_id, rig.published[-1]
            assert (status.state, status.reset_id) == (ResetState.READY, reset_id)
            assert status.command_owner == format_task_owner(reset_id)
            owners += [rig.move_owners[-1], status.command_owner]
    assert [owner.partition("/")[0] for owner in owners] == ["reset_manager", "reward"] * 4
    leases = list(map(parse_lease, owners))
    assert leases == sorted(set(leases))


def test_recovery_uses_exponential_backoff(rig):
    rig.faults = [StepFault("no reply")] * 4
    assert rig.run_task_reset() == ["fault", "recovered"]
    assert rig.recovery_times == [0, 1, 3, 7]
    assert rig.coordinator.count_recent_faults() == 1


def test_persistent_fault_pauses_until_an_operator_reset(latch):
    rig = CoordinatedRig(latch, max_attempts=2)
    rig.faults = [StepFault("no reply from lift (ID 5). Check the cable.")] * 3
    first_request = rig.coordinator.request_operator_reset()
    rig.on_paused = rig.request_operator_reset_after_a_minute
    assert rig.run_task_reset() == ["reset", "fault", "reset", "resumed", "recovered"]
    expected = "no reply from lift (ID 5). Check the cable. Then run `ier reset` to go on."
    assert first_request.result(0) == (False, expected)
    assert rig.pause_messages == [expected]
    assert [status.message for status in rig.statuses if status.needs_operator] == [expected]
    assert rig.recovery_times[-1] > 60


def test_faults_reported_by_the_task_count_towards_the_limit_for_an_hour(latch):
    rig = CoordinatedRig(latch, max_faults_per_hour=2)
    for fault in ("dark", "dark"):
        rig.run_task_reset(fault)
    rig._time = rig.simulation.data.time = rig.now() + 3600
    for fault in ("dark", "", "dark"):
        rig.run_task_reset(fault)
    rig.on_paused = rig.coordinator.request_operator_reset
    assert "resumed" in rig.run_task_reset("dark")
    assert "over 2 faults in an hour, the last: dark" in rig.pause_messages[0]


def test_cooling_delays_the_reset_and_counts_as_no_fault(latch):
    rig = CoordinatedRig(latch, max_faults_per_hour=0, max_attempts=0)
    rig.faults = [InterruptionFault("lift is at 60 °C")] * 100
    assert rig.run_task_reset() == []
    assert rig.statuses[1][:3] == (ResetState.WAITING, "lift is at 60 °C", False)


def test_reset_under_the_emergency_stop_is_rejected_and_clearing_it_moves_nothing(rig):
    rig.faults = [EmergencyStopFault("emergency stop.")] * 10
    rejected = rig.coordinator.request_operator_reset()

    def on_paused():
        assert not rig.move_owners
        rig.request_operator_reset_after_a_minute()

    rig.on_paused = on_paused
    rig.run_task_reset()
    assert rejected.result(0) == (False, "emergency stop.")
    states = [(status.state.name, status.needs_operator) for status in rig.statuses]
    assert states[:3] == [("READY", False), ("WAITING", True), ("PAUSED", True)]


def test_stored_pause_holds_a_new_coordinator_until_an_operator_reset(rig, latch):
    rig.run_task_reset()
    task_lease = parse_lease(rig.coordinator.status.command_owner)
    latch.set("the camera has moved.")
    restarted = CoordinatedRig(latch)

    def on_paused():
        assert not restarted.move_owners
        restarted.request_operator_reset_after_a_minute()

    restarted.on_paused = on_paused
    assert restarted.run_task_reset() == ["reset", "resumed"]
    message = "the camera has moved. Then run `ier reset` to go on."
    assert restarted.statuses[0][:3] == (ResetState.PAUSED, message, True)
    assert restarted.now() > 60 and not latch.is_set
    assert parse_lease(restarted.move_owners[0]) > task_lease


def test_every_operator_reset_is_reported_with_the_next_task_reset(rig):
    rig.run_task_reset()
    for _ in range(2):
        rig.coordinator.request_operator_reset()
        rig.coordinator.process_requests()
    rig.coordinator.request_operator_reset()
    assert rig.run_task_reset() == ["reset"] * 3


def test_nothing_moves_for_a_task_without_a_heartbeat(rig):
    rig.faults, rig.is_task_alive = [InterruptionFault("hot")] * 100, False
    rig.coordinator.request_task_reset()
    for _ in range(100):
        rig.coordinator.process_requests()
    assert (rig.move_owners, rig.coordinator.status.state) == ([], ResetState.READY)


def test_expired_request_is_not_revived_and_gets_neither_lease_nor_events(rig):
    expired = rig.coordinator.request_task_reset()
    rig.wait(TASK_REQUEST_TIMEOUT)
    rig.coordinator.request_operator_reset()
    rig.coordinator.process_requests()
    assert not expired.done()
    assert rig.coordinator.status.command_owner == rig.move_owners[-1]
    assert rig.run_task_reset() == ["reset"]


def test_nothing_moves_while_a_base_marker_is_hidden(latch):
    rig = CoordinatedRig(latch, max_attempts=1)
    rig.frame_filters = repeat(hide_markers(1))

    def uncover_marker():
        assert not rig.move_owners
        rig.frame_filters = iter(())
        rig.coordinator.request_operator_reset()

    rig.on_paused = uncover_marker
    rig.run_task_reset()
    assert "cannot see marker 1" in rig.pause_messages[0]


def test_moved_camera_pauses_at_once_and_an_operator_reset_accepts_it(rig):
    rig.run_task_reset()
    rig.simulation.model.cam_pos[0, 0] += 0.01
    rig.on_paused = rig.coordinator.request_operator_reset
    assert rig.run_task_reset() == ["fault", "reset", "resumed", "recovered"]
    assert rig.run_task_reset() == []
    (message,) = rig.pause_messages
    assert "the camera has moved" in message
