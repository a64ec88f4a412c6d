import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ier_core.errors import InvalidInputError
from ier_dynamixel.commands import parse_command
from ier_gripper.joints import JOINTS
from support.servos import RIG


@pytest.mark.parametrize(
    "command",
    [
        ([], [], [], 0),
        (["thumb"], [0], [], 0),
        (["lift", "lift"], [0, 1], [], 0),
        (["lift"], [], [], 0),
        (["lift"], [0, 1], [], 0),
        (["lift"], [0], [1, 1], 0),
        (["lift", "left_tip"], [0, math.nan], [], 0),
        (["lift"], [math.inf], [], 0),
        (["lift"], [0], [-1], 0),
        (["lift"], [0], [math.nan], 0),
        (["lift"], [0], [], 3),
        (["lift"], [0], [], -3),
    ],
)
def test_invalid_command_is_rejected(command):
    with pytest.raises(InvalidInputError):
        parse_command(RIG.bus, *command)


@settings(max_examples=300)
@given(st.sampled_from(JOINTS), st.floats(), st.floats())
def test_accepted_command_is_within_the_limits(joint, angle, speed):
    if not (math.isfinite(angle) and 0 <= speed < math.inf):
        with pytest.raises(InvalidInputError):
            parse_command(RIG.bus, [joint], [angle], [speed], 0)
        return
    ((servo, target),) = parse_command(RIG.bus, [joint], [angle], [speed], 0).items()
    assert servo.low - 1e-9 <= servo.ticks_to_radians(target["goal"]) <= servo.high + 1e-9
    assert 0 < target["speed"] * servo.table.speed_unit <= servo.max_speed
