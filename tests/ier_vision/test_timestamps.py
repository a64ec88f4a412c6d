from unittest.mock import Mock

import numpy as np
import pytest

from ier_vision.timestamps import TimestampValidator
from support.camera_helpers import RIG

ARRIVALS = 1.8e9 + np.arange(40) / 20


def make_validator(starvation=""):
    return TimestampValidator(RIG.camera, Mock(describe_starvation=lambda: starvation))


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        (ARRIVALS - 0.2, "offset: 0.20 s before"),
        (ARRIVALS - 0.95, "offset: 0.95 s before"),
        (ARRIVALS + 0.05, "offset: 0.05 s in the future"),
        (ARRIVALS + 37, "offset: 37.00 s in the future"),
        (ARRIVALS * 0, "are zero"),
    ],
)
def test_offset_stamps_are_rejected_from_the_first_image_until_corrected(stamps, expected):
    validator = make_validator()
    assert not any(map(validator.validate_stamp, stamps, ARRIVALS))
    assert expected in validator.fault
    assert validator.validate_stamp(ARRIVALS[-1], ARRIVALS[-1] + 0.04)
    assert not validator.fault


def test_bursts_of_late_images_are_not_a_fault():
    validator = make_validator()
    for arrival, delay in zip(ARRIVALS, np.tile([0.04, 0.6, 0.5, 0.4, 0.3], 8), strict=True):
        assert validator.validate_stamp(arrival - delay, arrival) == (delay == 0.04)
        assert not validator.fault


def test_late_images_on_a_starved_cpu_are_not_reported_as_an_offset():
    validator = make_validator("CPU overrun")
    assert not any(map(validator.validate_stamp, ARRIVALS - 0.3, ARRIVALS))
    assert "CPU overrun" in validator.fault
    assert "offset" not in validator.fault
