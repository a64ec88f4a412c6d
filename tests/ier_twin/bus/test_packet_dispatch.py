"""The emulated firmware, by the manual's literal addresses, independent of the driver's tables."""

import random
import struct

import pytest

from ier_core.errors import InvalidInputError
from ier_twin.bus.device import EmulatedServo
from ier_twin.bus.faults import FaultInjector
from ier_twin.bus.packet_dispatch import dispatch_packet
from ier_twin.bus.protocol import Instruction, Packet, take_packets
from support.servos import RIG

FINGER, LIFT, BAUD = 1, 5, 1_000_000


class SynchronousBus:
    """The gripper's servos without a serial port or a clock."""

    def __init__(self):
        self.devices = [EmulatedServo(servo, BAUD, 0.0) for servo in RIG.bus.servos]
        self.faults = FaultInjector(RIG.bus.joints)
        self.advance_time(0)

    def advance_time(self, seconds, angle=0.0, velocity=0.0, load=0.0):
        for device in self.devices:
            device.update_motion(angle, velocity, load, seconds)
            device.update_health(device.temperature, device.servo.specs.voltage)

    def send_packet(self, servo_id, instruction, parameters=b"", baud=BAUD, is_valid=True):
        packet = Packet(servo_id, instruction, parameters, is_valid)
        replies, self.reply_duration = dispatch_packet(packet, baud, self.devices, self.faults)
        valid_replies = [packet for packet in take_packets(bytearray(replies)) if packet.is_valid]
        return [(reply.id, reply.parameters[0], reply.parameters[1:]) for reply in valid_replies]

    def write(self, servo_id, address, struct_format, *values):
        parameters = struct.pack(f"<H{struct_format}", address, *values)
        ((_, error, _),) = self.send_packet(servo_id, 3, parameters)
        if address < (24 if servo_id == FINGER else 64):
            self.advance_time(0.01)  # For the EEPROM.
        return error

    def read(self, servo_id, address, struct_format):
        parameters = struct.pack("<HH", address, struct.calcsize(struct_format))
        ((_, _, data),) = self.send_packet(servo_id, 2, parameters)
        return struct.unpack(f"<{struct_format}", data)[0]


@pytest.fixture
def bus():
    return SynchronousBus()


def test_broadcast_ping_returns_each_model_in_order(bus):
    models = [
        (servo_id, struct.unpack("<HB", data)[0]) for servo_id, _, data in bus.send_packet(254, 1)
    ]
    assert models == [(1, 350), (2, 350), (3, 350), (4, 350), (5, 1190)]


def test_readings_have_the_manuals_addresses_and_signs(bus):
    bus.advance_time(0, angle=0.5, velocity=-1.0, load=-0.1)
    finger = [
        bus.read(FINGER, *register) for register in [(37, "H"), (39, "H"), (41, "H"), (45, "B")]
    ]
    lift = [
        bus.read(LIFT, *register) for register in [(132, "i"), (128, "i"), (126, "h"), (144, "H")]
    ]
    assert finger == [512 + 98, 1024 + 86, 1024 + 102, 74]
    assert lift == [RIG.bus.lift.zero_position + 326, -42, -147, 50]
    assert bus.read(FINGER, 46, "B") == bus.read(LIFT, 146, "B") == 25


@pytest.mark.parametrize(
    ("write", "error"),
    [
        ((FINGER, 11, "B", 3), 4),  # A mode that an XL-320 lacks.
        ((LIFT, 65, "B", 5), 4),  # An LED with one colour.
        ((LIFT, 116, "H", 100), 5),  # Half a register.
        ((LIFT, 116, "i", 4096), 6),
        ((FINGER, 37, "H", 1), 7),  # Read-only.
        ((FINGER, 34, "B", 1), 7),  # Undefined.
        ((LIFT, 117, "B", 1), 7),
        ((FINGER, 30, "HH", 600, 100), 0),
        ((LIFT, 112, "Ii", 50, 1000), 0),
    ],
)
def test_writes_are_validated(bus, write, error):
    assert bus.write(*write) == error


@pytest.mark.parametrize(("servo_id", "torque", "limit"), [(FINGER, 24, 15), (LIFT, 64, 36)])
def test_torque_locks_the_eeprom_and_reboot_resets_only_ram(bus, servo_id, torque, limit):
    assert bus.write(servo_id, limit, "H", 200) == bus.write(servo_id, torque, "B", 1) == 0
    assert bus.write(servo_id, limit, "H", 300) == 7
    assert bus.send_packet(servo_id, 8) and not bus.send_packet(servo_id, 1)
    bus.advance_time(1)
    effort = bus.read(servo_id, 35 if servo_id == FINGER else 100, "H")
    assert (bus.read(servo_id, torque, "B"), bus.read(servo_id, limit, "H"), effort) == (
        0,
        200,
        200,
    )


@pytest.mark.parametrize(("servo_id", "led", "limit"), [(FINGER, 25, 15), (LIFT, 65, 36)])
def test_servo_ignores_packets_after_an_eeprom_write_but_not_a_ram_write(bus, servo_id, led, limit):
    assert bus.send_packet(servo_id, 3, struct.pack("<HB", led, 1)) and bus.send_packet(servo_id, 1)
    assert bus.send_packet(servo_id, 3, struct.pack("<HH", limit, 200))
    bus.advance_time(0.002)
    assert not bus.send_packet(servo_id, 1) and bus.send_packet(2, 1)
    bus.advance_time(0.008)
    assert bus.read(servo_id, limit, "H") == 200


@pytest.mark.parametrize(("max_torque", "error"), [(1023, 0), (204, 1)])
def test_xl320_detects_overload_relative_to_max_torque(bus, max_torque, error):
    bus.write(FINGER, 15, "H", max_torque)
    bus.write(FINGER, 35, "H", 204)
    bus.write(FINGER, 24, "B", 1)
    bus.advance_time(3, load=0.199)
    assert bus.read(FINGER, 50, "B") == error


def test_bad_crc_unknown_instruction_and_read_past_the_end_are_errors(bus):
    assert bus.send_packet(FINGER, 1, is_valid=False) == [(FINGER, 3, b"")]
    assert bus.send_packet(FINGER, 0x42) == [(FINGER, 2, b"")]
    assert bus.send_packet(FINGER, 2, struct.pack("<HH", 132, 4)) == [(FINGER, 7, b"")]


def test_servo_ignores_packets_at_another_baud(bus):
    bus.write(LIFT, 8, "B", 1)
    assert not bus.send_packet(LIFT, 1) and bus.send_packet(LIFT, 1, baud=57600)
    assert bus.reply_duration == pytest.approx(500e-6 + 14 * 10 / 57600)


def test_sync_write_is_rejected_without_a_reply(bus):
    assert bus.send_packet(254, 0x83, struct.pack("<HHBHBH", 30, 2, 1, 600, 2, 2000)) == []
    assert (bus.read(1, 30, "H"), bus.read(2, 30, "H")) == (600, 512)


def test_silent_servo_blocks_the_replies_after_it(bus):
    bus.faults.inject_fault("silent", "right_base", 60)
    replies = bus.send_packet(254, 0x82, struct.pack("<HH4B", 37, 2, 4, 1, 2, 3))
    assert [servo_id for servo_id, *_ in replies] == [4, 1]


def test_only_the_x_series_has_bulk_instructions(bus):
    bus.send_packet(254, 0x93, struct.pack("<BHHBBHHB", LIFT, 65, 1, 1, FINGER, 25, 1, 1))
    replies = bus.send_packet(254, 0x92, struct.pack("<BHHBHH", LIFT, 65, 1, FINGER, 25, 1))
    assert replies == [(LIFT, 0, b"\1")] and bus.read(FINGER, 25, "B") == 0


def test_registered_write_waits_for_action(bus):
    bus.send_packet(LIFT, 4, struct.pack("<HB", 65, 1))
    assert bus.read(LIFT, 65, "B") == 0 and bus.send_packet(254, 5) == []
    assert bus.read(LIFT, 65, "B") == 1


def test_return_level_suppresses_replies(bus):
    bus.write(LIFT, 68, "B", 1)
    assert bus.read(LIFT, 68, "B") == 1 and not bus.send_packet(LIFT, 3, struct.pack("<HB", 68, 0))
    assert bus.send_packet(LIFT, 1) and not bus.send_packet(LIFT, 2, struct.pack("<HH", 68, 1))


def test_watchdog_stops_the_servo_until_it_is_cleared(bus):
    bus.write(LIFT, 98, "B", 5)
    bus.write(LIFT, 64, "B", 1)
    bus.write(LIFT, 116, "i", 3000)
    for _ in range(3):
        bus.advance_time(0.09)
        bus.send_packet(FINGER, 1)
    assert bus.read(LIFT, 98, "B") == 5
    bus.advance_time(0.11)
    assert bus.read(LIFT, 98, "B") == 255 and bus.write(LIFT, 116, "i", 3000) == 4
    assert bus.devices[4].get_motor_command().goal == 0
    assert bus.write(LIFT, 98, "B", 0) == bus.write(LIFT, 116, "i", 3000) == 0


@pytest.mark.parametrize(
    ("servo_id", "torque", "error", "bit"), [(FINGER, 24, 50, 1), (LIFT, 64, 70, 32)]
)
def test_overload_sets_the_alert_bit_until_a_reboot(bus, servo_id, torque, error, bit):
    bus.write(servo_id, torque, "B", 1)
    bus.advance_time(3, load=0.9)
    assert bus.write(servo_id, torque, "B", 1) == 0x80
    assert (bus.read(servo_id, torque, "B"), bus.read(servo_id, error, "B")) == (0, bit)
    bus.send_packet(servo_id, 8)
    bus.advance_time(1)
    assert bus.write(servo_id, torque, "B", 1) == 0 and bus.read(servo_id, torque, "B") == 1


@pytest.mark.parametrize(("load", "error"), [(0.2, 0), (0.5, 2)])
def test_xl320_overheats_at_half_of_stall_torque_but_not_at_a_fifth(bus, load, error):
    for _ in range(200):
        bus.advance_time(5, load=load)
    assert bus.read(FINGER, 50, "B") == error


def test_enabling_torque_wraps_the_position_into_one_turn(bus):
    bus.advance_time(0, angle=RIG.bus.lift.ticks_to_radians(-5))
    assert bus.read(LIFT, 132, "i") == -5
    bus.write(LIFT, 64, "B", 1)
    assert bus.read(LIFT, 132, "i") == 4091


def test_random_instructions_get_only_valid_replies(bus):
    rng = random.Random(0)
    errors = set()
    for _ in range(5000):
        parameters = bytes(rng.choices([0, 0, 0, 1, 2, 5, 24, 30, 64, 255], k=rng.randrange(9)))
        replies = bus.send_packet(rng.choice([1, 5, 254]), rng.choice([*Instruction]), parameters)
        errors |= {error & 0x7F for _, error, _ in replies}
        bus.advance_time(0.2)
    assert {0, 2, 4, 5, 7} <= errors <= set(range(8))


@pytest.mark.parametrize(
    "fault", [("overlode", "lift", 0), ("overload", "", 0), ("stall", "", float("nan"))]
)
def test_invalid_fault_is_rejected(bus, fault):
    with pytest.raises(InvalidInputError):
        bus.faults.inject_fault(*fault)
