"""The workarounds for dynamixel-sdk, over a real pseudo-terminal."""

import math
import os
import random
import select
import time
from contextlib import closing

import pytest

from ier_dynamixel.bus import Bus
from ier_dynamixel.control_tables import X_SERIES, XL320, Encoding, Register
from ier_dynamixel.faults import ServoFault
from ier_dynamixel.port import Port
from ier_dynamixel.servo_state import decode_registers
from ier_twin.bus.protocol import (
    HEADER,
    Instruction,
    compute_crc,
    encode_status,
    read_uint16,
    take_packets,
)
from ier_twin.bus.virtual_serial_port import VirtualSerialPort
from support.polling import wait_until
from support.servos import RIG, run_in_thread

SERVOS = RIG.bus.servos
LIFT = RIG.bus.lift


@pytest.fixture
def bus(twin):
    with closing(Bus(twin.bus.port, twin.bus.baud)) as bus:
        read_all(bus)
        yield bus


def read_all(bus):
    return wait_until(lambda: len(snapshot := bus.read(SERVOS)) == 5 and snapshot)


def test_two_series_are_read_together(twin, bus):
    snapshot = read_all(bus)
    angles = [decode_registers(servo, snapshot[servo]).position for servo in SERVOS]
    assert angles == pytest.approx(twin.get_angles(), abs=0.03)


def test_negative_values_are_decoded():
    assert X_SERIES.registers["load"].decode((65536 - 9).to_bytes(2, "little")) == -9
    assert XL320.registers["load"].decode((1033).to_bytes(2, "little")) == -9
    assert XL320.registers["load"].decode((1024).to_bytes(2, "little")) == 0


@pytest.mark.parametrize("fault", ["lost_reply", "corrupt_reply", "empty_reply"])
def test_invalid_reply_drops_only_that_reading(twin, bus, fault):
    twin.inject_fault(fault, "right_tip", math.inf)
    for _ in range(3):
        assert SERVOS[3] not in bus.read(SERVOS)
    wait_until(lambda: set(bus.read(SERVOS)) == set(SERVOS) - {SERVOS[3]})


def test_reply_with_the_alert_bit_is_accepted(twin, bus):
    twin.inject_fault("overload", "lift")
    wait_until(lambda: decode_registers(LIFT, read_all(bus)[LIFT]).errors == ("overload",))


def test_late_reply_is_not_mistaken_for_the_next(twin, bus):
    twin.inject_fault("stall", duration=math.inf)
    read_count = twin.packet_counts[Instruction.SYNC_READ]
    assert not bus.read([LIFT])
    wait_until(lambda: twin.packet_counts[Instruction.SYNC_READ] > read_count)
    twin.set_register("lift", "led", 1)
    write_port = bus._port.writePort

    def write_and_end_stall(packet):  # The late reply then arrives just after the input flush.
        byte_count = write_port(packet)
        twin.clear_faults()
        return byte_count

    bus._port.writePort = write_and_end_stall
    assert wait_until(lambda: bus.read([LIFT]))[LIFT]["led"] == 1


def test_header_in_the_data_is_stuffed_in_both_directions(twin, bus):
    offset = Register(20, 4, Encoding.TWOS_COMPLEMENT).decode(b"\xff\xff\xfd\xff")
    bus.write({LIFT: {"homing_offset": offset}})
    assert wait_until(lambda: bus.read([LIFT], "model"))[LIFT]["homing_offset"] == offset


def test_interrupt_during_a_read_does_not_block_the_next_write(twin, bus):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    bus._port.readPort = raise_interrupt
    with pytest.raises(KeyboardInterrupt):
        bus.read(SERVOS)
    bus.write({servo: {"led": 1} for servo in SERVOS})
    wait_until(lambda: all(twin.get_register(servo.joint, "led") for servo in SERVOS))


def test_read_does_not_busy_wait(twin, bus):
    twin.inject_fault("power_cut", duration=math.inf)
    wait_until(lambda: not bus.read(SERVOS))
    start, start_cpu_time = time.monotonic(), time.thread_time()
    for _ in range(4):
        bus.read(SERVOS)
    assert time.thread_time() - start_cpu_time < 0.1 * (time.monotonic() - start)


def test_port_is_exclusive(twin, bus):
    with pytest.raises(ServoFault, match="another program"):
        Port(twin.bus.port, 2_000_000)
    assert read_all(bus)


def test_missing_port_and_regular_file_have_clear_errors(tmp_path):
    with pytest.raises(ServoFault, match="no serial adapter at"):
        Port(str(tmp_path / "none"), 1_000_000)
    (tmp_path / "file").touch()
    with pytest.raises(ServoFault, match="not a working serial port"):
        Port(str(tmp_path / "file"), 1_000_000)


def test_unplugged_adapter_is_a_fault(twin, bus):
    twin.inject_fault("unplug", duration=math.inf)
    with pytest.raises(ServoFault, match="lost the serial adapter"):
        wait_until(lambda: bus.read(SERVOS) is None)


def append_crc(frame):
    return frame + compute_crc(frame).to_bytes(2, "little")


def build_malformed_reply(rng, length):
    """Return a corruption of a reply from ID 5 with `length` bytes of data."""
    reply = encode_status(5, 0, b"\x66" * length)
    index = rng.randrange(len(reply))
    return rng.choice(
        [
            reply[:index],
            reply[:index] + bytes([reply[index] ^ 1 << rng.randrange(8)]) + reply[index + 1 :],
            encode_status(5, 0, b"\x66" * rng.choice([0, 1, length - 1, length + 1, 900])),
            encode_status(5, rng.randrange(1, 8), b"\x66" * length),
            encode_status(rng.choice([0, 4, 253, 254]), 0, b"\x66" * length),
            append_crc(HEADER + bytes([5, rng.randrange(4), 0, 0x55])) + bytes(4),
            append_crc(reply[:7] + b"\x02" + reply[8:-2]),
            rng.randbytes(rng.choice([5, 200, 3000])),
            HEADER * 50,
        ]
    )


def test_malformed_replies_never_become_readings(tmp_path, monkeypatch):
    rng, requests = random.Random(0), []

    def serve_requests(done):
        while not done.is_set():
            select.select([adapter], [], [], 0.05)
            for packet in take_packets(bytearray(adapter.read())):
                requests.append(packet)
                length = read_uint16(packet.parameters, 2)
                is_valid = read_uint16(packet.parameters, 0) == 0 or rng.random() < 0.2
                adapter.write(
                    encode_status(5, 0, bytes(length))
                    if is_valid
                    else build_malformed_reply(rng, length)
                )

    monkeypatch.setattr("dynamixel_sdk.port_handler.LATENCY_TIMER", 0.5)
    with (
        closing(VirtualSerialPort(tmp_path / "port")) as adapter,
        closing(Bus(str(tmp_path / "port"), 1_000_000)) as bus,
        run_in_thread(serve_requests),
    ):
        snapshots = [bus.read([LIFT]) for _ in range(400)]
    values = {value for snapshot in snapshots for value in snapshot.get(LIFT, {}).values()}
    assert values == {0} and len(requests) >= 400


def test_continuous_noise_ends_the_read(tmp_path):
    def send_noise(done):
        while not done.is_set():
            if select.select([], [adapter], [], 0.05)[1]:
                adapter.write(os.urandom(512))

    with (
        closing(VirtualSerialPort(tmp_path / "port")) as adapter,
        closing(Bus(str(tmp_path / "port"), 1_000_000)) as bus,
        run_in_thread(send_noise),
    ):
        assert bus.read(SERVOS) == {}
