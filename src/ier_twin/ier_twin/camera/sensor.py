"""A webcam's image degradation: Gaussian blur and Gaussian noise."""

import cv2
import numpy as np

from ier_vision.detections import Image

DEFAULT_BLUR = 0.8  # Standard deviation in pixels.
DEFAULT_NOISE = 3.0  # Standard deviation in gray levels, out of 255.


class Sensor:
    """`blur` is a standard deviation in pixels, and `noise` one in gray levels."""

    def __init__(
        self,
        width: int,
        height: int,
        seed: int = 0,
        blur: float = DEFAULT_BLUR,
        noise: float = DEFAULT_NOISE,
    ) -> None:
        self._rng, self._blur = np.random.default_rng(seed), blur
        # Sampling noise for each frame would dominate the cost, so frames use slices of this pool.
        self._noise_pool = np.rint(self._rng.normal(0, noise, 2 * width * height)).astype(np.int8)

    def degrade_image(self, image: Image) -> Image:
        """Return a blurred, noisy copy of a grayscale `image` (height, width)."""
        offset = self._rng.integers(image.size)
        noise = self._noise_pool[offset : offset + image.size].reshape(image.shape)
        blurred = cv2.GaussianBlur(image, (0, 0), self._blur)
        return np.asarray(cv2.add(blurred, noise, dtype=cv2.CV_8U), np.uint8)
