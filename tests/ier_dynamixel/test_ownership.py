"""One command owner at a time."""

import math
from dataclasses import replace

import pytest

from ier_core.errors import InvalidInputError
from ier_dynamixel.ownership import NO_COMMAND_ID, CommandId, format_owner, parse_lease
from ier_gripper.joints import JOINTS
from support.polling import wait_until
from support.servos import GRASP, OPEN, start_driver

FIRST_ID = CommandId(format_owner("first", 5), 100)


@pytest.fixture
def driver(twin, tmp_path):
    with start_driver(twin.bus, tmp_path) as driver:
        driver.wait_for_state("relaxed", complete=True)
        submit_and_confirm(driver, OPEN, FIRST_ID)
        yield driver


def submit_and_confirm(driver, pose, command_id):
    driver.submit_command(JOINTS, pose, command_id=command_id)
    return driver.wait_for_status(lambda status: status.servos and status.command_id == command_id)


def get_goals(status):
    return pytest.approx([reading.goal for reading in status.servos], abs=0.01)


@pytest.mark.parametrize(
    ("owner", "lease"),
    [
        ("reward/7", 7),
        ("/rig/reward/1800000000000000000", 1_800_000_000_000_000_000),
        ("reward/-1", -1),
        ("", 0),
        ("7", 0),
        ("reward/", 0),
        ("reward/1.5", 0),
        pytest.param("reward/" + "9" * 5000, 0, id="too long"),
    ],
)
def test_parse_lease(owner, lease):
    assert parse_lease(owner) == lease


def test_only_a_higher_lease_preempts_the_owner(driver):
    for owner in ("", "second/5", "second/4", "first/4"):
        with pytest.raises(InvalidInputError, match=r"higher lease .* 'first/5'"):
            driver.submit_command(JOINTS, GRASP, command_id=CommandId(owner, 101))
    status = driver.wait_for_state("active", complete=True)
    assert (status.command_id, status.counters.rejections) == (FIRST_ID, 4)
    assert get_goals(status) == OPEN
    assert get_goals(submit_and_confirm(driver, GRASP, CommandId("second/6", 102))) == GRASP
    with pytest.raises(InvalidInputError, match="'second/6'"):
        driver.submit_command(JOINTS, OPEN, command_id=FIRST_ID)


def test_halt_releases_ownership(driver):
    driver.request_stop()
    assert driver.wait_for_state("stopped").command_id == NO_COMMAND_ID
    driver.submit_command(JOINTS, OPEN, command_id=CommandId("ignored/9", 101))
    driver.clear_stop()
    assert driver.wait_for_state("relaxed").command_id == NO_COMMAND_ID
    assert get_goals(submit_and_confirm(driver, GRASP, CommandId("second", 102))) == GRASP


def test_rejected_commands_do_not_postpone_the_command_timeout(twin, tmp_path):
    def try_to_take_over():
        try:
            driver.submit_command(JOINTS, GRASP, command_id=CommandId("second", 101))
        except InvalidInputError:
            return False
        return True

    with start_driver(replace(twin.bus, command_timeout=0.3), tmp_path) as driver:
        driver.wait_for_state("relaxed", complete=True)
        driver.submit_command(JOINTS, OPEN, command_id=FIRST_ID)
        wait_until(try_to_take_over)
        assert driver.counters.rejections and driver.counters.interruptions


@pytest.mark.parametrize(
    ("owner", "interim_id"), [("first/5", FIRST_ID), ("second/6", NO_COMMAND_ID)]
)
def test_command_is_reported_only_once_every_servo_has_its_goal(twin, driver, owner, interim_id):
    twin.set_register("left_tip", "max_position", twin.get_register("left_tip", "goal"))
    twin.set_register("left_tip", "min_position", twin.get_register("left_tip", "goal"))
    command_id = CommandId(owner, 101)
    driver.submit_command(JOINTS, GRASP, command_id=command_id)  # left_tip rejects its goal.
    status = driver.wait_for_status(
        lambda status: status.servos and math.isclose(status.servos[0].goal, GRASP[0], abs_tol=0.01)
    )
    assert (status.state, status.command_id) == ("active", interim_id)
    twin.set_register("left_tip", "min_position", 0)
    status = driver.wait_for_status(lambda status: status.command_id == command_id)
    assert get_goals(status) == GRASP
