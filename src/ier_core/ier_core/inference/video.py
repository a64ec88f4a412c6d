"""Write RGB frames to an MP4 file."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ier_core.errors import Failure
from ier_core.system.console import get_logger

logger = get_logger(__name__)


class VideoWriter:
    """Creates the file at `path` with the first frame, whose size all later frames must have."""

    def __init__(self, path: str, fps: float) -> None:
        self._path, self._fps = path, fps
        self._writer: cv2.VideoWriter | None = None

    def add(self, frame: NDArray[np.uint8]) -> None:
        """Append an RGB `frame` of shape (height, width, 3)."""
        if self._writer is None:
            codec, size = cv2.VideoWriter.fourcc(*"mp4v"), frame.shape[1::-1]
            self._writer = cv2.VideoWriter(self._path, codec, self._fps, size)
        if not self._writer.isOpened():
            raise Failure(f"cannot write the video {self._path}.")
        self._writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self._writer:
            self._writer.release()
            logger.info("Wrote %s.", self._path)
