import pytest
from hypothesis import given
from hypothesis import strategies as st

from ier_twin.bus.protocol import HEADER, Packet, compute_crc, take_packets

# The examples of the ROBOTIS e-Manual, after the header.
VECTORS = [
    ("01 03 00 01 19 4E", Packet(1, 0x01)),
    ("01 07 00 55 00 06 04 26 65 5D", Packet(1, 0x55, bytes.fromhex("00 06 04 26"))),
    ("01 07 00 02 84 00 04 00 1D 15", Packet(1, 0x02, bytes.fromhex("84 00 04 00"))),
    ("01 08 00 55 00 A6 00 00 00 8C C0", Packet(1, 0x55, bytes.fromhex("00 A6 00 00 00"))),
    ("01 04 00 55 00 A1 0C", Packet(1, 0x55, b"\0")),
    ("FE 09 00 82 84 00 04 00 01 02 CE FA", Packet(254, 0x82, bytes.fromhex("84 00 04 00 01 02"))),
]


def test_crc_has_the_standard_check_value():
    assert compute_crc(b"123456789") == 0xFEE8


@pytest.mark.parametrize(("frame", "packet"), VECTORS)
def test_frames_from_the_manual(frame, packet):
    assert packet.encode() == HEADER + bytes.fromhex(frame)
    assert list(take_packets(bytearray(HEADER + bytes.fromhex(frame)))) == [packet]


def test_header_in_the_data_is_stuffed_and_counted():
    assert Packet(1, 3, b"\xff\xff\xfd\x07").encode()[5:-2] == bytes.fromhex("0800 03 FFFFFDFD 07")


def test_frame_without_stuffing_is_invalid():
    frame = HEADER + bytes.fromhex("01 0700 03 FFFFFD07")
    (packet,) = take_packets(bytearray(frame + compute_crc(frame).to_bytes(2, "little")))
    assert not packet.is_valid


@given(st.lists(st.sampled_from([0, 0xFD, 0xFF]), max_size=30).map(bytes), st.integers(0, 40))
def test_packet_survives_leading_noise_and_fragmentation(data, split_index):
    stream = b"\xff\x00\xff" + Packet(7, 3, data).encode()
    buffer, packets = bytearray(), []
    for fragment in (stream[:split_index], stream[split_index:]):
        buffer += fragment
        packets += take_packets(buffer)
    assert packets == [Packet(7, 3, data)]
