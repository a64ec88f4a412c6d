"""The driver and the emulator on an arm, which has none of the gripper's joints."""

import math
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from ier_core.errors import InvalidInputError
from ier_dynamixel.servo_group import ServoGroup
from ier_dynamixel.settings import BusSettings, Servo
from support.polling import wait_until
from support.servos import start_driver, start_servos

LIMITS = {"limits": (-60, 60), "max_velocity": 200, "torque_limit": 0.5}
ARM = BusSettings(
    servos=(
        Servo("shoulder", 20, "XM430-W350", 2048, **LIMITS, hold_on_halt=True, check_range=True),
        Servo("wrist", 3, "XL-320", 512, **LIMITS, reversed=True),
        Servo("elbow", 11, "XL430-W250", 2048, **LIMITS, hold_on_halt=True),
    )
)
POSE = [0.3, -0.2, 0.1]


class KinematicJoints:
    """A JointSimulation without inertia or load."""

    def __init__(self, joint_count):
        self.positions, self.velocities, self.loads = np.zeros((3, joint_count))
        self._goals, self._speeds = np.zeros((2, joint_count))

    def drive_joint(self, index, goal, speed_limit, torque_limit):
        self._goals[index], self._speeds[index] = goal, min(speed_limit, 100)

    def disable_torque(self, index):
        self._speeds[index] = 0

    def step(self, duration):
        max_travel = self._speeds * duration
        self.positions += (self._goals - self.positions).clip(-max_travel, max_travel)


@pytest.fixture
def twin(tmp_path):
    with start_servos(tmp_path, ARM, KinematicJoints(3)) as twin:
        yield twin


def test_halt_holds_the_configured_joints_and_disables_the_others(twin, tmp_path):
    with start_driver(twin.bus, tmp_path) as driver:
        status = driver.activate_servos(POSE)
        assert [reading.joint for reading in status.servos] == ["shoulder", "wrist", "elbow"]
        wait_until(lambda: twin.is_near(POSE))
        driver.submit_command(["elbow", "shoulder"], [1, -1], [0.2, 0.2])
        wait_until(lambda: twin.get_angles()[2] > POSE[2] + 0.02)
        assert driver.request_stop()[0] and twin.get_enabled_joints() == ["shoulder", "elbow"]
        for joint in ("shoulder", "elbow"):
            assert abs(twin.get_register(joint, "goal") - twin.get_register(joint, "position")) < 5


def test_one_lost_reply_does_not_disable_another_holding_joint(twin, monkeypatch):
    # A halt reads each servo once, so a scheduling delay must not count as a second lost reply.
    monkeypatch.setattr("dynamixel_sdk.port_handler.LATENCY_TIMER", 200)
    with closing(ServoGroup(twin.bus)) as group:
        group.enable_torque()
        twin.inject_fault("lost_reply", "shoulder", math.inf)
        assert [servo.joint for servo in group.halt_servos()] == ["elbow"]
    assert twin.get_enabled_joints() == ["elbow"]


def test_only_a_joint_with_check_range_must_start_near_its_limits(twin, tmp_path):
    twin.simulation.positions[2] = math.radians(80)
    with start_driver(twin.bus, tmp_path) as driver:
        driver.wait_for_state("relaxed", complete=True)
        with twin.lock:
            twin.simulation.positions[0] = math.radians(80)
            twin.advance_simulation()
        driver.submit_command(ARM.joints, POSE)
        assert "shoulder (ID 20) is at 80°" in driver.wait_for_state("fault").message
        assert not twin.get_enabled_joints()


def test_single_servo_that_does_not_hold(tmp_path):
    settings = replace(ARM, servos=ARM.servos[1:2])
    with start_servos(tmp_path, settings, KinematicJoints(1)) as twin:
        with start_driver(twin.bus, tmp_path) as driver:
            driver.activate_servos([0.2])
            wait_until(lambda: twin.is_near([0.2]))
        assert not twin.get_enabled_joints()


@pytest.mark.parametrize(
    ("servos", "message"),
    [
        ((), "at least one servo"),
        ((ARM.servos[0], replace(ARM.servos[1], joint="shoulder")), "its own joint name"),
        ((replace(ARM.servos[0], joint=""),), "its own joint name"),
        ((ARM.servos[0], replace(ARM.servos[1], id=20)), r"IDs \[20, 20\]"),
    ],
)
def test_invalid_servo_list_is_rejected(servos, message):
    with pytest.raises(InvalidInputError, match=message):
        BusSettings(servos)
