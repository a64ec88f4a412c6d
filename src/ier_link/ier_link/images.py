"""Convert between NumPy images and `sensor_msgs/Image` messages."""

from array import array
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from sensor_msgs.msg import Image as ImageMessage
from std_msgs.msg import Header

from ier_core.errors import InvalidInputError

Image = NDArray[np.uint8]


class _Layout(NamedTuple):
    channel_count: int
    conversions: tuple[int | None, int | None]  # OpenCV's codes to mono8 and to rgb8.
    sample_bytes: int = 1


_MONO = _Layout(1, (None, cv2.COLOR_GRAY2RGB))
_YUYV = _Layout(2, (cv2.COLOR_YUV2GRAY_YUY2, cv2.COLOR_YUV2RGB_YUY2))
_UYVY = _Layout(2, (cv2.COLOR_YUV2GRAY_UYVY, cv2.COLOR_YUV2RGB_UYVY))
_LAYOUTS_BY_PREFIX = {
    "mono": _MONO,
    "rgb": _Layout(3, (cv2.COLOR_RGB2GRAY, None)),
    "bgr": _Layout(3, (cv2.COLOR_BGR2GRAY, cv2.COLOR_BGR2RGB)),
    "rgba": _Layout(4, (cv2.COLOR_RGBA2GRAY, cv2.COLOR_RGBA2RGB)),
    "bgra": _Layout(4, (cv2.COLOR_BGRA2GRAY, cv2.COLOR_BGRA2RGB)),
    "bayer_rggb": _Layout(1, (cv2.COLOR_BayerRGGB2GRAY, cv2.COLOR_BayerRGGB2RGB)),
    "bayer_bggr": _Layout(1, (cv2.COLOR_BayerBGGR2GRAY, cv2.COLOR_BayerBGGR2RGB)),
    "bayer_gbrg": _Layout(1, (cv2.COLOR_BayerGBRG2GRAY, cv2.COLOR_BayerGBRG2RGB)),
    "bayer_grbg": _Layout(1, (cv2.COLOR_BayerGRBG2GRAY, cv2.COLOR_BayerGRBG2RGB)),
}
_LAYOUTS = {
    **{f"{name}8": layout for name, layout in _LAYOUTS_BY_PREFIX.items()},
    **{f"{name}16": layout._replace(sample_bytes=2) for name, layout in _LAYOUTS_BY_PREFIX.items()},
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), _YUYV),
    **dict.fromkeys(("uyvy", "yuv422"), _UYVY),
    # Semi-planar YUV. Only the luma plane, which comes first, is read.
    **dict.fromkeys(("nv12", "nv21", "nv24"), _MONO),
    "8UC1": _MONO,
    "8UC3": _LAYOUTS_BY_PREFIX["bgr"],
}


def image_to_message(image: Image, header: Header, color_encoding: str = "bgr8") -> ImageMessage:
    """Encode an image (height, width) as mono8, or (height, width, 3) as `color_encoding`."""
    return ImageMessage(
        header=header,
        height=image.shape[0],
        width=image.shape[1],
        encoding="mono8" if image.ndim == 2 else color_encoding,
        step=image[0].nbytes,
        # rclpy validates every item of any sequence but an array.
        data=array("B", image.tobytes()),
    )


def message_to_image(message: ImageMessage, encoding: Literal["mono8", "rgb8"]) -> Image:
    """Decode any common camera encoding to mono8 (height, width) or rgb8 (height, width, 3).

    cv_bridge is not used, because its Python API cannot read YUYV.
    """
    if (layout := _LAYOUTS.get(message.encoding)) is None:
        raise InvalidInputError(
            f"cannot read these {message.encoding} images: set the driver to mono8, rgb8, bgr8 "
            "or yuyv."
        )
    shape = (message.height, message.width, layout.channel_count)
    pixel_bytes = layout.channel_count * layout.sample_bytes
    # YUV 4:2:2 encodes pixels in pairs.
    has_complete_pairs = layout.channel_count != 2 or message.width % 2 == 0
    if not (
        has_complete_pairs
        and 0 < message.width * pixel_bytes <= message.step
        and 0 < message.height * message.step <= len(message.data)
    ):
        raise InvalidInputError(
            f"a {message.width} x {message.height} {message.encoding} image cannot have "
            f"step={message.step} and {len(message.data)} bytes of data. Check its driver."
        )
    high_byte_offset = 0 if message.is_bigendian else layout.sample_bytes - 1
    strides = (message.step, pixel_bytes, layout.sample_bytes)
    pixels: Image = np.ndarray(shape, np.uint8, message.data, high_byte_offset, strides)
    conversion = layout.conversions[encoding == "rgb8"]
    if conversion is not None:
        return np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)
    return np.ascontiguousarray(pixels[..., 0] if encoding == "mono8" else pixels)
