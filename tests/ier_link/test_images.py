from array import array

import numpy as np
import pytest

from ier_core.errors import InvalidInputError

pytest.importorskip("rclpy")
from sensor_msgs.msg import Image

from ier_link.images import message_to_image

RED, GREEN, BLUE, LUMA = 200, 100, 30, 122
# One tile of a uniformly colored image. The YUV values are BT.601's.
TILES = {
    "rgb8": [[RED, GREEN, BLUE] * 2],
    "bgr8": [[BLUE, GREEN, RED] * 2],
    "rgba8": [[RED, GREEN, BLUE, 255] * 2],
    "bgra8": [[BLUE, GREEN, RED, 255] * 2],
    "rgb16": [[7, RED, 7, GREEN, 7, BLUE] * 2],
    "yuv422_yuy2": [[121, 82, 121, 177]],
    "yuyv": [[121, 82, 121, 177]],
    "yuv422": [[82, 121, 177, 121]],
    "bayer_rggb8": [[RED, GREEN], [GREEN, BLUE]],
    "bayer_bggr8": [[BLUE, GREEN], [GREEN, RED]],
    "bayer_grbg8": [[GREEN, RED], [BLUE, GREEN]],
    "bayer_gbrg8": [[GREEN, BLUE], [RED, GREEN]],
}


def make_message(rows, encoding, padding=0, **fields):
    rows = np.pad(np.asarray(rows, np.uint8), ((0, 0), (0, padding)), constant_values=255)
    defaults = {"width": 8, "height": 6, "step": rows.shape[1], "data": array("B", rows.tobytes())}
    return Image(encoding=encoding, **defaults | fields)


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", TILES)
def test_color_encodings_are_decoded(encoding, padding):
    rows = np.tile(TILES[encoding], (6 // len(TILES[encoding]), 4))
    message = make_message(rows, encoding, padding)
    assert message_to_image(message, "mono8") == pytest.approx(np.full((6, 8), LUMA), abs=1)
    assert message_to_image(message, "rgb8") == pytest.approx(
        np.full((6, 8, 3), (RED, GREEN, BLUE)), abs=2
    )


def test_luma_is_read_from_mono_and_planar_encodings():
    luma = np.arange(48).reshape(6, 8)
    for message in (
        make_message(luma, "mono8", padding=3),
        make_message((luma * 256 + 9).astype("<u2").view(np.uint8), "mono16"),
        make_message((luma * 256 + 9).astype(">u2").view(np.uint8), "mono16", is_bigendian=1),
        make_message([*luma, *np.full((3, 8), 128)], "nv21"),
    ):
        assert message_to_image(message, "mono8").tolist() == luma.tolist()


@pytest.mark.parametrize("fields", [{"step": 8}, {"height": 7}, {"width": 7}, {"width": 0}])
def test_inconsistent_dimensions_are_rejected(fields):
    with pytest.raises(InvalidInputError, match="cannot have step="):
        message_to_image(make_message(np.zeros((6, 16)), "yuyv", **fields), "mono8")
