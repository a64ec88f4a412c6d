"""The emulator through the unmodified SDK, or a plain serial port."""

import math
import termios
import time
from pathlib import Path

import dynamixel_sdk as sdk
import pytest
import serial

from ier_twin.bus.protocol import Packet
from support.polling import wait_until


@pytest.fixture
def port(twin):
    with serial.Serial(twin.bus.port, twin.bus.baud, timeout=20) as port:
        yield port


def test_sdk_moves_a_joint(twin):
    port, packet_handler = sdk.PortHandler(twin.bus.port), sdk.PacketHandler(2.0)
    assert port.openPort()
    wait_until(lambda: packet_handler.ping(port, 5) == (1190, sdk.COMM_SUCCESS, 0))
    wait_until(lambda: packet_handler.write1ByteTxRx(port, 5, 64, 1) == (sdk.COMM_SUCCESS, 0))
    wait_until(lambda: packet_handler.write4ByteTxRx(port, 5, 116, 900) == (sdk.COMM_SUCCESS, 0))
    wait_until(lambda: abs(packet_handler.read4ByteTxRx(port, 5, 132)[0] - 900) < 20)
    assert twin.get_angles()[4] == pytest.approx(twin.bus.lift.ticks_to_radians(900), abs=0.05)
    port.closePort()


def test_replies_take_their_transmission_time_at_the_servos_baud(twin, port):
    twin.set_register("lift", "baud", 0)
    port.write(Packet(5, 1).encode())
    wait_until(lambda: twin.packet_counts[1])
    port.baudrate, start = 9600, time.monotonic()
    port.write(Packet(5, 2, bytes([0, 0, 100, 0])).encode())
    assert port.read(111)[5] == 104  # The read's reply, with no ping's before it.
    assert time.monotonic() - start > (14 + 111) * 10 / 9600


def test_packet_sent_during_a_reply_is_lost(twin, port):
    for joint in twin.devices:
        twin.set_register(joint, "baud", 0)
    port.baudrate = 9600
    port.write(Packet(5, 2, bytes([0, 0, 140, 0])).encode() * 8)  # Over a second of replies.
    wait_until(lambda: twin.packet_counts[2])
    port.write(Packet(5, 3, bytes([65, 0, 1])).encode())
    assert len(port.read(8 * 151)) == 8 * 151 and twin.get_register("lift", "led") == 0


def test_unplugged_adapter_breaks_the_port_and_returns_at_the_same_path(twin, port):
    twin.inject_fault("unplug", duration=math.inf)
    wait_until(lambda: not Path(twin.bus.port).exists())
    with pytest.raises(termios.error):
        wait_until(port.reset_input_buffer)
    twin.clear_faults()
    wait_until(Path(twin.bus.port).exists)
