"""Constants and conversions of the step protocol, which docs/client.md describes."""

from array import array
from typing import Any

import numpy as np

from ier_core.replay.transitions import Array

RESEND_SECONDS = 0.5  # The period at which a client resends its request or renews its lease.
LEASE_SECONDS = 3.0  # The lease of a client that is silent for this long expires.
POLL_SECONDS = 0.2  # The period at which a wait checks for a shutdown request.


def get_request_key(message: Any) -> tuple[int, int]:
    """Return the key that matches a Step to its Action, and orders those of one client."""
    return message.episode, message.step


def pack_floats(values: Any) -> "array[float]":
    """Convert `values` for a float32[] field. rclpy silently corrupts some other types."""
    return array("f", np.asarray(values, np.float32).tobytes())


def unpack_floats(values: "array[float]") -> Array:
    """Copy a float32[] field into an array."""
    return np.array(values, np.float32)
