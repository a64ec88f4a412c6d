"""The driver's state machine, on the gripper's emulated servos."""

import math
import threading
from dataclasses import replace

import pytest

from ier_core.errors import InvalidInputError
from ier_dynamixel.driver import Driver
from ier_gripper.joints import JOINTS
from ier_twin.bus.protocol import Instruction
from support.polling import wait_until
from support.servos import GRASP, OPEN, RAISED, RIG, start_driver, start_twin_servos


@pytest.fixture
def driver(twin, tmp_path):
    with start_driver(twin.bus, tmp_path) as driver:
        driver.activate_servos()
        yield driver
        twin.clear_faults()


def are_limits_set(twin):
    return all(
        0 < twin.get_register(servo.joint, "speed") * servo.table.speed_unit <= servo.max_speed
        and 0
        < twin.get_register(servo.joint, "effort")
        <= servo.torque_limit * servo.table.full_effort
        for servo in twin.bus.servos
    )


def is_lift_held(twin):
    is_at_goal = abs(twin.get_register("lift", "goal") - twin.get_register("lift", "position")) < 20
    return (
        twin.get_register("lift", "torque")
        and is_at_goal
        and abs(twin.get_register("lift", "velocity")) < 2
    )


def get_readings(driver):
    return [reading for status in driver.history for reading in status.servos]


def test_commands_are_clamped_to_the_limits(twin, driver):
    driver.submit_command(JOINTS[:4], [-1e300, -9, 9, 1e300], [1e9] * 4)
    servos = twin.bus.servos
    wait_until(
        lambda: twin.is_near([servos[0].low, servos[1].low, servos[2].high, servos[3].high, 0])
    )
    assert are_limits_set(twin)
    for reading in get_readings(driver):
        servo = twin.bus.get_servo(reading.joint)
        assert abs(reading.load) <= servo.torque_limit + 0.01
        assert abs(reading.velocity) <= 1.3 * servo.max_speed


def test_command_with_one_invalid_value_moves_no_servo(twin, driver):
    with pytest.raises(InvalidInputError):
        driver.submit_command(JOINTS, [*GRASP[:4], math.nan])
    status = driver.wait_for_state("active", complete=True)
    assert driver.counters.rejections == 1
    assert [reading.goal for reading in status.servos] == pytest.approx(OPEN, abs=0.01)


def test_command_timeout_halts_the_servos(twin, tmp_path):
    with start_driver(replace(twin.bus, command_timeout=0.3), tmp_path) as driver:
        driver.activate_servos(RAISED)
        assert driver.wait_for_state("relaxed").counters.interruptions == 1
        wait_until(lambda: twin.are_fingers_disabled() and is_lift_held(twin))
        assert not twin.is_near(RAISED)


def test_exception_in_the_bus_thread_halts_the_servos(twin, tmp_path):
    def publish_status(status):
        driver.submit_command(JOINTS, OPEN)
        if status.state == "active":
            assert twin.are_all_enabled()
            raise ZeroDivisionError

    driver = Driver(twin.bus, tmp_path / "stop", publish_status)
    with pytest.raises(ZeroDivisionError):
        driver.run(threading.Event())
    assert twin.are_fingers_disabled()


def test_startup_disables_torque_that_was_left_enabled(twin, tmp_path):
    for joint in JOINTS[:4]:
        twin.set_register(joint, "torque", 1)
    twin.set_register("lift", "mode", 1)  # Also if the setup check then fails.
    with start_driver(twin.bus, tmp_path) as driver:
        status = driver.wait_for_state("fault")
        assert (status.fault_type, status.fault_joint) == ("setup", "lift")
        assert "mode 1" in status.message and twin.are_fingers_disabled()


def test_torque_is_enabled_at_the_present_position(twin, driver):
    driver.request_stop()
    driver.clear_stop()
    twin.set_angle("left_tip", math.radians(55))
    wait_until(lambda: abs(twin.get_register("left_tip", "velocity")) < 2)
    angle, commands, device = twin.get_angles()[2], [], twin.devices["left_tip"]
    get_motor_command = device.get_motor_command
    device.get_motor_command = lambda: commands.append(get_motor_command()) or commands[-1]
    driver.submit_command(["lift"], [0.1])
    wait_until(lambda: sum(map(bool, commands)) > 10)
    for goal, speed, torque in filter(None, commands):
        assert goal == pytest.approx(angle, abs=0.05)
        assert speed <= device.servo.max_speed and torque <= device.servo.torque_limit


def test_wrapped_position_prevents_enabling_torque(twin, tmp_path):
    twin.devices["lift"].servo = replace(twin.bus.lift, zero_position=4090, limits=(-300, 0))
    with start_driver(twin.bus, tmp_path) as driver:
        assert "Move it back by hand" in driver.wait_for_state("fault").message
        driver.submit_command(JOINTS, OPEN)
        driver.wait_for_state("fault")
        assert not twin.get_register("lift", "torque")


def test_lost_reply_is_retried_and_silent_servo_is_named(twin, driver):
    retries = driver.counters.retries
    twin.inject_fault("lost_reply", "right_base")
    wait_until(lambda: driver.counters.retries > retries)
    assert driver.wait_for_state("active", complete=True).counters.interruptions == 0
    twin.inject_fault("lost_reply", "right_base", math.inf)
    status = driver.wait_for_state("fault")
    assert (status.fault_type, status.fault_joint) == ("silent", "right_base")
    assert "ID 2" in status.message and "ID 3" not in status.message and twin.are_fingers_disabled()
    for reading in get_readings(driver):
        assert reading.position == pytest.approx(OPEN[reading.id - 1], abs=0.3)


def test_stall_counts_as_overrun_and_each_cycle_reads_once(twin, driver):
    def get_counts():
        return (
            twin.packet_counts[Instruction.SYNC_READ],
            len(driver.history),
            driver.counters.retries,
        )

    overruns, before = driver.counters.overruns, get_counts()
    twin.inject_fault("stall", duration=0.02)
    wait_until(lambda: driver.counters.overruns > overruns and len(driver.history) > before[1] + 20)
    reads, cycles, retries = (end - start for end, start in zip(get_counts(), before, strict=True))
    assert reads <= 2 * (cycles + 1 + retries) + 2  # One for each control table.
    assert driver.history[-1].state == "active"


@pytest.mark.parametrize(
    ("injected", "joint", "expected_types"),
    [
        ("overload", "left_tip", {"overload"}),
        ("overload", "lift", {"overload"}),
        ("voltage", "lift", {"voltage"}),
        ("brown_out", "right_base", {"power", "silent"}),
        ("brown_out", "lift", {"power", "silent"}),
        ("silent", "left_base", {"silent"}),
        ("unplug", "", {"disconnected"}),
        ("power_cut", "", {"silent"}),
    ],
)
def test_fault_is_named_and_recovery_restores_the_limits(
    twin, driver, injected, joint, expected_types
):
    driver.submit_command(JOINTS, RAISED)
    twin.inject_fault(injected, joint, 0 if injected in ("overload", "brown_out") else math.inf)
    status = driver.wait_for_state("fault")
    assert status.fault_type in expected_types and status.fault_joint in (
        joint,
        "" if len(expected_types) > 1 else joint,
    )
    twin.clear_faults()
    wait_until(twin.are_fingers_disabled)
    driver.submit_command(JOINTS, OPEN)
    assert driver.wait_for_state("fault") and twin.are_fingers_disabled()
    assert (
        driver.request_recovery().result()[0]
        and are_limits_set(twin)
        and twin.are_fingers_disabled()
    )
    driver.activate_servos()
    for status in driver.history:
        if status.state == "active":
            assert all(
                reading.is_torque_enabled and not reading.errors for reading in status.servos
            )


def test_brown_out_is_detected_although_a_goal_write_reenables_an_xl320(twin, driver):
    with twin.lock:
        device = twin.devices["left_tip"]
        target = {name: device.memory[name] for name in ("goal", "speed")}
        device.reboot()
        device.remaining_boot_time = 0
        device.write_registers(target)
    status = driver.wait_for_state("fault")
    assert (status.fault_type, status.fault_joint) == ("power", "left_tip")


def test_failed_recovery_names_the_servo(twin, driver, monkeypatch):
    monkeypatch.setattr("ier_dynamixel.driver.RECOVERY_TIMEOUT", 0)
    twin.inject_fault("silent", "lift", math.inf)
    is_recovered, message = driver.request_recovery().result()
    assert not is_recovered and "lift (ID 5)" in message and driver.wait_for_state("fault")


def test_fault_that_survives_a_reboot_keeps_its_message(twin, driver, monkeypatch):
    monkeypatch.setattr("ier_dynamixel.driver.RECOVERY_TIMEOUT", 0)
    twin.inject_fault("voltage", "lift", math.inf)
    driver.wait_for_state("fault")
    assert "reports voltage" in driver.request_recovery().result()[1]


def test_expired_bus_watchdog_is_a_fault(twin, driver):
    twin.set_register("lift", "watchdog", -1)
    assert driver.wait_for_state("fault").fault_type == "watchdog"
    assert driver.request_recovery().result()[0] and twin.get_register("lift", "watchdog") == 25


def test_cooling_lasts_until_the_resume_temperature(twin, driver):
    twin.devices["right_tip"].temperature = 60
    assert "right_tip (ID 4)" in driver.wait_for_state("cooling").message
    twin.devices["right_tip"].temperature = 53
    wait_until(lambda: "60 °C" not in driver.get_state()[1])
    driver.submit_command(JOINTS, OPEN)
    assert driver.wait_for_state("cooling") and twin.are_fingers_disabled()
    twin.devices["right_tip"].temperature = 40
    driver.activate_servos()


def test_heat_shutdown_cools_before_recovery(twin, driver):
    twin.inject_fault("overheat", "lift", math.inf)
    assert driver.wait_for_state("cooling").fault_type == "heat"
    twin.clear_faults()
    assert driver.wait_for_state("fault") and driver.request_recovery().result()[0]


def test_emergency_stop_lasts_until_it_is_cleared(twin, tmp_path):
    with start_driver(twin.bus, tmp_path) as driver:
        driver.activate_servos(RAISED)
        wait_until(lambda: twin.get_angles()[4] > 0.5)
        assert driver.request_stop()[0] and twin.are_fingers_disabled()
        wait_until(lambda: is_lift_held(twin))
        driver.submit_command(JOINTS, RAISED)
        assert not driver.request_recovery().result()[0]
        assert (
            driver.wait_for_state("stopped")
            and twin.are_fingers_disabled()
            and not twin.is_near(RAISED)
        )
    with start_driver(twin.bus, tmp_path) as driver:
        driver.wait_for_state("stopped", complete=True)
        driver.submit_command(JOINTS, RAISED)
        assert driver.clear_stop()[0]
        assert driver.wait_for_state("relaxed", complete=True) and twin.are_fingers_disabled()
        assert "active" not in {status.state for status in driver.history}
        driver.activate_servos()
    with start_driver(twin.bus, tmp_path) as driver:
        assert driver.wait_for_state("relaxed")


def test_stop_preempts_recovery_and_reports_an_unconfirmed_halt(twin, driver, monkeypatch):
    monkeypatch.setattr("ier_dynamixel.driver.RECOVERY_TIMEOUT", 600)
    monkeypatch.setattr("ier_dynamixel.driver._CONFIRMATION_TIMEOUT", 0.2)
    twin.inject_fault("silent", "left_tip", math.inf)
    recovery = driver.request_recovery()
    is_confirmed, message = driver.request_stop()
    assert not is_confirmed and "Cut the power" in message and not recovery.result(30)[0]
    assert twin.get_register("left_tip", "torque")
    twin.clear_faults()
    wait_until(twin.are_fingers_disabled)


def test_x_series_fingers_share_the_bus_with_xl320s(tmp_path):
    servos = list(RIG.bus.servos)
    servos[1] = replace(servos[1], model="XC330-T288", zero_position=2048)
    servos[2] = replace(servos[2], model="XL430-W250", zero_position=2048)
    rig = replace(RIG, bus=replace(RIG.bus, servos=tuple(servos)))
    with start_twin_servos(tmp_path, rig) as twin, start_driver(twin.bus, tmp_path) as driver:
        driver.activate_servos(GRASP)
        wait_until(lambda: twin.is_near(GRASP))
        assert are_limits_set(twin)
    assert twin.are_fingers_disabled()
