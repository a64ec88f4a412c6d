from dataclasses import replace

import pytest

from ier_core.errors import InvalidInputError
from ier_gripper.rig import read_rig

BUS = read_rig().bus


def test_only_the_lift_holds_and_checks_its_range_by_default():
    assert [servo.joint for servo in BUS.servos if servo.hold_on_halt] == ["lift"]
    assert [servo.joint for servo in BUS.servos if servo.check_range] == ["lift"]
    lift = replace(BUS.lift, hold_on_halt=False, check_range=None)
    lift = replace(BUS, servos=(*BUS.fingers, lift)).lift
    assert (lift.hold_on_halt, lift.check_range) == (False, True)


@pytest.mark.parametrize(
    ("servos", "message"),
    [
        (BUS.fingers, "must list left_base, .* in that order"),
        (BUS.servos[::-1], "in that order"),
        ((replace(BUS.servos[0], hold_on_halt=True), *BUS.servos[1:]), "cannot have hold_on_halt"),
    ],
)
def test_invalid_gripper_servos_are_rejected(servos, message):
    with pytest.raises(InvalidInputError, match=message):
        replace(BUS, servos=servos)
