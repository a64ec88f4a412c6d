"""Read an OpenCV FileStorage calibration (YAML, XML or JSON) as a camera_info mapping."""

import re
from typing import Any

import cv2

from ier_core.errors import InvalidInputError

_PREAMBLE = re.compile(r"(?:[\s\ufeff]|#.*)*+")  # OpenCV needs its signature at byte 0.
_SIGNATURE = re.compile(r'%YAML:|<\?xml|\{.*"opencv-matrix"', re.DOTALL)
_MAX_NESTING_TOKENS = 2000  # OpenCV's parsers recurse without a limit, and overflow the stack.
_NESTING_TOKEN = re.compile(r"[\[{:]|<\w|-[^\d.]")
# The keys of OpenCV's samples and of its interactive calibration, lowercase, without underscores.
_KEYS = {
    "imagewidth": "image_width",
    "imageheight": "image_height",
    "cameraresolution": "resolution",
    "cameramatrix": "camera_matrix",
    "distortioncoefficients": "distortion_coefficients",
    "distcoeffs": "distortion_coefficients",
}


def parse_file_storage(text: str) -> dict[str, Any] | None:
    """Return the top-level entries under camera_info's keys, or None for another format."""
    text = _PREAMBLE.sub("", "\n".join(text.splitlines()), count=1)
    if not _SIGNATURE.match(text):
        return None
    if len(_NESTING_TOKEN.findall(text)) > _MAX_NESTING_TOKENS:
        raise InvalidInputError(
            f"over the limit of {_MAX_NESTING_TOKENS} FileStorage keys and lists."
        )
    storage = cv2.FileStorage()
    try:
        storage.open(f"{text}\n", cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        keys = storage.root().keys()
        entries = {
            _KEYS.get(key.lower().replace("_", ""), key): _convert_node(storage.getNode(key))
            for key in keys
        }
    except cv2.error as error:
        raise InvalidInputError(
            f"OpenCV cannot read this FileStorage: {error.func} {error.err}."
        ) from None
    except RecursionError:
        raise InvalidInputError("this FileStorage is nested too deeply.") from None
    if len(entries) < len(keys):
        raise InvalidInputError(f"a value is set twice among the keys {', '.join(keys)}.")
    if isinstance(resolution := entries.pop("resolution", None), list):
        entries |= zip(("image_width", "image_height"), resolution, strict=False)
    return entries


def _convert_node(node: cv2.FileNode) -> Any:
    if node.isMap():
        return {key: _convert_node(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [_convert_node(node.at(index)) for index in range(node.size())]
    return node.string() if node.isString() else node.real()
