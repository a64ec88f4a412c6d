"""The driver as a process, over DDS and a serial port."""

import math
import signal

import psutil
import pytest

pytest.importorskip("rclpy")

from std_msgs.msg import Header

from ier_core.system.emergency_stop import stop_all_robots
from ier_dynamixel.driver import STOP_RESULTS
from ier_dynamixel.ownership import format_owner
from ier_gripper.joints import JOINTS
from support.driver_process import start_active_driver
from support.polling import has_exited, wait_until
from support.servos import GRASP, OPEN


@pytest.fixture
def driver(node, tmp_path):
    with start_active_driver(node, tmp_path) as driver:
        yield driver


def test_topics_and_services(driver):
    twin = driver.twin
    driver.command_until(lambda: twin.is_near(GRASP) and "joint_states" in driver.latest)
    driver.command_until(lambda: math.dist(driver.latest["joint_states"].position, GRASP) < 0.1)
    assert driver.latest["joint_states"].name == list(JOINTS)
    driver.command_until(lambda: driver.latest["servo_states"].refusals, [math.nan] * 5)

    stamps = []

    def send_owned_command():
        stamps.append(driver.node.get_clock().now().to_msg())
        driver.publish_command(OPEN, Header(frame_id=format_owner("client", 1), stamp=stamps[-1]))
        states = driver.latest["servo_states"]
        return states if states.command_owner and states.servos else None

    states = wait_until(send_owned_command)
    assert states.command_owner == "client/1" and states.command_stamp in stamps
    assert [servo.goal for servo in states.servos] == pytest.approx(OPEN, abs=0.01)

    twin.inject_fault("overload", "left_base")
    assert driver.wait_for_state("fault").servos[0].errors == ["overload"]
    wait_until(lambda: "diagnostics" in driver.latest)
    wait_until(lambda: "(ID 1) reports overload" in driver.latest["diagnostics"].status[0].message)
    assert driver.call_service("recover_servos").success

    twin.inject_fault("unplug", duration=math.inf)
    recovery = driver.call_service_async("recover_servos")
    driver.wait_for_state("recovering")
    driver.call_service("emergency_stop")
    assert not wait_until(recovery.result).success and driver.wait_for_state("stopped")
    twin.clear_faults()

    driver.kill()
    driver.start()
    wait_until(lambda: driver.wait_for_state("stopped").servos)
    assert driver.call_service("clear_emergency_stop").success
    driver.command_until(twin.are_all_enabled)


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGSTOP])
def test_watchdog_halts_the_servos_of_a_dead_or_hung_driver(driver, signal_number):
    (watchdog,) = psutil.Process(driver.process.pid).children()
    assert (driver.directory / "torque").exists()
    driver.process.send_signal(signal_number)
    assert driver.process.wait(30) == -signal.SIGKILL
    wait_until(lambda: has_exited(watchdog))
    assert driver.twin.are_fingers_disabled() and not (driver.directory / "torque").exists()


def test_emergency_stop_is_confirmed_and_stored_although_the_driver_hangs(driver):
    driver.process.send_signal(signal.SIGSTOP)
    assert stop_all_robots() == [STOP_RESULTS[True]]
    assert driver.twin.are_fingers_disabled() and (driver.directory / "stop").exists()


def test_driver_answers_a_stop_in_the_root_namespace_after_ctrl_z(driver):
    driver.process.send_signal(signal.SIGTSTP)
    assert driver.call_service("/emergency_stop").success and driver.twin.are_fingers_disabled()
    assert driver.process.poll() is None and (driver.directory / "pause").exists()
    # Another user could not write to shared memory, so their calls would get no response.
    mapped_files = [mapping.path for mapping in psutil.Process(driver.process.pid).memory_maps()]
    assert not [path for path in mapped_files if path.startswith("/dev/shm/fast")]


def test_exit_code_is_1_if_the_halt_is_not_confirmed(driver):
    driver.twin.inject_fault("silent", "left_tip", math.inf)
    driver.process.terminate()
    assert driver.process.wait(30) == 1 and (driver.directory / "torque").exists()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_signal_during_a_pending_reply_disables_every_finger(driver, signal_number):
    driver.twin.inject_fault("stall", duration=0.2)
    driver.command_until(lambda: driver.twin._pending_replies)
    driver.process.send_signal(signal_number)
    assert driver.process.wait(30) == 0 and driver.twin.are_fingers_disabled()
