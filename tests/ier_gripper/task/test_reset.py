"""reset_grasp on the simulated rig."""

import numpy as np
import pytest

from ier_gripper.task.faults import GraspFailedFault, JointBlockedFault
from ier_gripper.task.reset import reset_grasp
from support.task_helpers import RIG, FaultInjectingRig


class DroppingRig(FaultInjectingRig):
    """Opens the fingers as the lift descends, the first `drop_count` times."""

    def __init__(self, drop_count):
        super().__init__()
        self.drop_count = drop_count

    def move_joints(self, angles):
        if angles == RIG.get_pose("grasp", "lowered") and self.drop_count:
            self.drop_count -= 1
            angles = RIG.get_pose("open", "lowered")
        super().move_joints(angles)


@pytest.mark.parametrize("seed", range(8))
def test_cube_is_grasped_after_falling_from_a_random_pose(seed):
    rig, rng = FaultInjectingRig(), np.random.default_rng(seed)
    rig.simulation.place_cube(rng.uniform(-50, 50), 130, rng.normal(size=3))
    reset_grasp(rig, RIG)
    assert rig.simulation.is_cube_held
    assert rig.simulation.cube_point == pytest.approx((0, 93), abs=3)
    assert rig.simulation.positions[-1] == pytest.approx(0, abs=0.05)


def test_reset_succeeds_when_the_cube_is_already_held():
    rig = FaultInjectingRig()
    assert reset_grasp(rig, RIG) == reset_grasp(rig, RIG) == []
    assert rig.simulation.is_cube_held


def test_failed_grasp_is_detected_and_retried():
    rig = DroppingRig(drop_count=2)
    assert reset_grasp(rig, RIG) == [("regrasp", "the cube was dropped")] * 2
    assert rig.simulation.is_cube_held


def test_missing_cube_raises_with_instructions_and_leaves_the_fingers_open():
    rig = FaultInjectingRig()
    rig.simulation.place_cube(300, 100)
    with pytest.raises(GraspFailedFault, match=r"4 grasps failed.*Put the cube on the lift"):
        reset_grasp(rig, RIG)
    assert rig.simulation.positions == pytest.approx(RIG.get_pose("open", "lowered"), abs=0.05)


def test_fault_names_a_jammed_lift():
    rig = FaultInjectingRig()
    rig.simulation.set_jammed(4)
    with pytest.raises(JointBlockedFault, match=r"lift \(ID 5\) stopped .* 'raised'"):
        reset_grasp(rig, RIG)


def test_lift_stays_lowered_if_a_finger_fails_to_open():
    rig = FaultInjectingRig()
    rig.simulation.set_joint_angle(0, 0.1)
    rig.simulation.set_jammed(0)
    with pytest.raises(JointBlockedFault, match=r"left_base \(ID 1\)"):
        reset_grasp(rig, RIG)
    assert rig.simulation.positions[-1] < 0.05
