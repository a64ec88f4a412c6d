"""The physics of the twin, and its agreement with the URDF."""

from dataclasses import replace
from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from ier_gripper.urdf import build_urdf
from ier_twin.simulation import Simulation
from support.task_helpers import FINGERTIP_BODIES, RIG, start_episode

POSE = [0.2, -0.3, 0.9, 0.5, 2.0]


def squeeze_cube(simulation, torque_limit):
    for index, angle in enumerate(RIG.get_pose("grasp", "lowered")[:4]):
        simulation.drive_joint(index, angle, 2, torque_limit)


def test_squeezed_cube_stays_held_for_a_minute_without_creeping():
    simulation = start_episode().rig.simulation
    start = simulation.cube_point
    simulation.step(60)
    assert simulation.get_cube_contacts() == FINGERTIP_BODIES
    assert simulation.cube_point == pytest.approx(start, abs=1.5)


@pytest.mark.parametrize(
    "weaken_grasp",
    [
        lambda simulation: [simulation.disable_torque(index) for index in range(4)],
        lambda simulation: squeeze_cube(simulation, 0.01),
        lambda simulation: simulation.model.geom_friction[:, 0].fill(0.1),
    ],
    ids=["torque disabled", "low torque", "low friction"],
)
def test_cube_falls_without_enough_friction(weaken_grasp):
    simulation = start_episode().rig.simulation
    weaken_grasp(simulation)
    simulation.step(2)
    assert simulation.get_cube_contacts() <= {"lift_column", "world"}
    assert simulation.cube_point[1] == pytest.approx(165, abs=1)


@pytest.mark.parametrize(
    ("speed", "torque", "expected_degrees_per_second"),
    [(np.radians(40), 1, 40), (np.inf, 1, 114 * 6), (np.inf, 0.5, 57 * 6)],
)
def test_finger_moves_at_its_velocity_limit_or_the_xl320_maximum(
    speed, torque, expected_degrees_per_second
):
    simulation = Simulation(RIG)
    simulation.drive_joint(2, -9, speed, torque)
    simulation.step(0.2)
    assert np.degrees(-simulation.velocities[2]) == pytest.approx(
        expected_degrees_per_second, rel=0.08
    )


def test_blocked_finger_pushes_with_its_torque_limit():
    simulation = Simulation(RIG)
    simulation.set_jammed(0)
    simulation.drive_joint(0, 1, 2, 0.2)
    simulation.step(1)
    assert simulation.data.actuator_force[0] == pytest.approx(0.2 * 0.39)
    assert simulation.loads[0] == pytest.approx(0.2)


def test_lift_holds_the_cube_with_torque_disabled():
    simulation = Simulation(RIG)
    simulation.drive_joint(4, 3, 5, 0.4)
    simulation.step(1.5)
    simulation.disable_torque(4)
    simulation.step(10)
    assert simulation.get_cube_contacts() == {"lift_column"}
    assert simulation.positions[4] == pytest.approx(3, abs=0.05)


def test_time_accumulates_over_steps_shorter_than_the_timestep():
    simulation = Simulation(RIG)
    for _ in range(1000):
        simulation.step(0.0013)
    assert simulation.time == pytest.approx(1.3)
    assert simulation.data.time == pytest.approx(1.3, abs=0.0041)


@pytest.mark.parametrize("geometry", [{}, {"spacing": 80, "proximal": 50, "pinion_radius": 10}])
def test_model_urdf_and_forward_kinematics_agree(geometry):
    rig = replace(RIG, geometry=replace(RIG.geometry, **geometry))
    simulation = Simulation(rig)
    simulation.reset_state(POSE)
    for marker_id, (x, y) in zip(
        rig.tip_ids, rig.geometry.compute_fingertip_positions(POSE[:4]), strict=True
    ):
        assert simulation.data.site(f"marker_{marker_id}").xpos[::2] * 1000 == pytest.approx(
            (x, -y)
        )

    spec = mujoco.MjSpec.from_string(build_urdf(rig))
    spec.compiler.boundmass = spec.compiler.boundinertia = 1e-3
    model = spec.compile()
    data = mujoco.MjData(model)
    for servo, angle in zip(rig.bus.servos, POSE, strict=True):
        data.joint(servo.joint).qpos = angle
    mimic = ElementTree.fromstring(build_urdf(rig)).find("joint[@name='lift_rack']/mimic")
    data.joint("lift_rack").qpos = data.joint(mimic.get("joint")).qpos * float(
        mimic.get("multiplier")
    )
    mujoco.mj_kinematics(model, data)
    for name in ("left_distal", "right_distal", "lift_column"):
        assert data.body(name).xpos == pytest.approx(simulation.data.body(name).xpos, abs=1e-6)
        assert data.body(name).xmat == pytest.approx(simulation.data.body(name).xmat, abs=1e-6)
