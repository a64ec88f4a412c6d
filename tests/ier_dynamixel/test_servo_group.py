"""EEPROM writes, torque limits across reboots, and the causes of timeouts."""

import itertools
import math
import re
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from ier_dynamixel.bus import BusPreemptedError
from ier_dynamixel.commands import build_target
from ier_dynamixel.fault_detection import find_power_fault
from ier_dynamixel.faults import ServoFault, cpu_monitor
from ier_dynamixel.servo_group import ServoGroup
from ier_gripper.joints import FINGERS
from ier_twin.bus import emulator
from support.polling import wait_until


@pytest.fixture
def group(twin):
    with closing(ServoGroup(twin.bus)) as group:
        yield group


def configure_servos(twin, **settings):
    with closing(ServoGroup(replace(twin.bus, **settings))) as group:
        group.configure_servos()


def take_eeprom_writes(twin):
    with twin.lock:
        writes = {joint: device.eeprom_writes[:] for joint, device in twin.devices.items()}
        for device in twin.devices.values():
            device.eeprom_writes.clear()
    return {joint: names for joint, names in writes.items() if names}


@pytest.mark.parametrize("write_time", [0.005, 0.04])
def test_only_eeprom_registers_that_differ_are_written(twin, monkeypatch, write_time):
    monkeypatch.setattr("ier_twin.bus.device._EEPROM_WRITE_TIME", write_time)
    configure_servos(twin)
    positions = ["min_position", "max_position"]
    expected = dict.fromkeys(FINGERS, positions) | {"lift": [*positions, "max_effort"]}
    assert take_eeprom_writes(twin) == expected
    configure_servos(twin)
    assert take_eeprom_writes(twin) == {}
    twin.set_register("left_tip", "max_position", 1000)
    twin.set_register("left_tip", "torque", 1)
    configure_servos(twin)
    assert take_eeprom_writes(twin) == {"left_tip": ["max_position"]}


def test_emergency_stop_preempts_the_eeprom_delay(twin, monkeypatch):
    monkeypatch.setattr("ier_dynamixel.bus._EEPROM_DELAY", 3600)
    stop = threading.Event()
    threading.Timer(0.05, stop.set).start()
    with closing(ServoGroup(twin.bus, stop.is_set)) as group, pytest.raises(BusPreemptedError):
        group.bus.write({twin.bus.lift: {"min_position": 5}})


@pytest.mark.parametrize(
    ("stored", "setting", "expected"),
    [(1023, None, 1023), (204, None, 204), (204, 1, 1023), (1023, 0.2, 204)],
)
def test_max_torque_changes_only_on_request(twin, stored, setting, expected):
    twin.set_register("left_base", "max_effort", stored)
    configure_servos(twin, eeprom_max_torque=setting)
    assert (
        twin.get_register("left_base", "max_effort"),
        twin.get_register("left_base", "effort"),
    ) == (expected, 204)


def test_max_torque_below_the_torque_limit_names_the_setting(twin, group):
    twin.set_register("left_base", "max_effort", 100)
    with pytest.raises(ServoFault, match=r"left_base .* Max Torque 0.10 .* bus.eeprom_max_torque"):
        group.configure_servos()


@pytest.mark.parametrize("missed_packets", [0, 1])
@pytest.mark.parametrize("register", ["goal", "torque"])
def test_rebooted_xl320_keeps_its_torque_limit(twin, group, register, missed_packets):
    servo, device = twin.bus.servos[0], twin.devices["left_base"]
    receive_packet, get_motor_command = device.receive_packet, device.get_motor_command
    packet_indexes, torque_limits = itertools.count(), []

    def boot_between_packets(baud):
        device.remaining_boot_time = float(next(packet_indexes) < missed_packets)
        return receive_packet(baud)

    def record_torque_limit():
        if command := get_motor_command():
            torque_limits.append(command.torque_limit)
        return command

    with twin.lock:
        device.reboot()
        device.get_motor_command = record_torque_limit
        device.receive_packet = boot_between_packets
    group.bus.write(
        {servo: build_target(servo, servo.high) if register == "goal" else {"torque": 1}}
    )
    wait_until(lambda: len(torque_limits) > 2)
    assert max(torque_limits) <= servo.torque_limit


@pytest.mark.parametrize("starvation", ["", "CPU overrun."])
def test_timeout_message_names_cpu_starvation_after_a_broken_cable(
    twin, group, monkeypatch, starvation
):
    monkeypatch.setattr(cpu_monitor, "describe_starvation", lambda: starvation)
    registers = group.read_all()[twin.bus.lift] | {"watchdog": -1}
    for fault in (group.diagnose_timeout([]), find_power_fault(twin.bus.lift, registers)):
        assert ("CPU overrun" in str(fault)) == bool(starvation)
    twin.inject_fault("silent", "left_tip", math.inf)
    fault = group.diagnose_timeout([servo for servo in twin.bus.servos if servo.id != 3])
    assert str(fault) == f"no reply from left_tip (ID 3). Check the cable. {starvation}".strip()
    twin.inject_fault("power_cut", duration=math.inf)
    wait_until(lambda: twin.devices["lift"].remaining_boot_time)
    assert re.search(
        f"no servo answers .* {starvation}.*power and cable", str(group.diagnose_timeout([]))
    )


def test_late_reply_is_not_reported_as_a_cable_fault(twin, group, monkeypatch):
    monkeypatch.setattr("ier_dynamixel.servo_group._PROBE_TIMEOUT", 20)
    monkeypatch.setattr(emulator, "_USB_LATENCY", 0.1)
    assert "replies were late" in str(group.diagnose_timeout(twin.bus.fingers))
