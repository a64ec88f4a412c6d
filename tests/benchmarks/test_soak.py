"""The full twin graph for a long time: faults that need no operator, and faults that do."""

import bisect
import os
import pickle
import random
import signal
import time
from collections import Counter
from functools import partial

import numpy as np
import psutil
import pytest

from ier_gripper.joints import FINGERS, JOINTS
from ier_gripper.task.observation import ObservationBuilder
from ier_twin.devices import FAULTS
from support.polling import has_exited, wait_until
from support.runs import read_csv_rows, read_replay_rows
from support.task_helpers import RIG
from support.twin_graph import Graph, get_stamp_seconds, start_twin_graph, write_rig_file

# PART=1/2 and PART=2/2, side by side, share out the episodes and the faults.
PART, PARTS = map(int, os.environ.get("PART", "1/1").split("/"))
EPISODES = 200 // PARTS
OPERATOR_FAULTS = ("bumped_camera", "missing_cube")
NODES = ("dynamixel_driver", "camera", "aruco_tracker", "reward", "reset_manager")
SUSPENSION_SECONDS = 4.0


def suspend_node(graph, name):
    """The watchdog replaces the driver meanwhile. Any other node wakes up."""
    if name == "dynamixel_driver":
        start = time.monotonic()
        graph.kill(name, signal.SIGSTOP)
        print(f"\nhung driver replaced after {time.monotonic() - start:.1f} s")
        return
    (process := graph.find_node(name)).suspend()
    time.sleep(SUSPENSION_SECONDS)
    process.resume()


def press_ctrl_z(graph):
    os.killpg(graph.process.pid, signal.SIGTSTP)
    time.sleep(SUSPENSION_SECONDS)
    assert (
        psutil.Process(graph.process.pid).status() == psutil.STATUS_STOPPED
        and graph.are_fingers_disabled()
    )
    os.killpg(graph.process.pid, signal.SIGCONT)


PROCESS_FAULTS = {
    **{f"kill {name}": partial(Graph.kill, name=name) for name in NODES},
    **{f"suspend {name}": partial(suspend_node, name=name) for name in (*NODES, "ier_agent")},
    **{f"Ctrl-Z {number}": press_ctrl_z for number in (1, 2)},
}


def count_complete_episodes(run):
    return sum(row["fault"] == "0" for row in read_csv_rows(run))


@pytest.mark.timeout(7200)
def test_soak(ros, tmp_path):
    rng, run = random.Random(0), tmp_path / "run"
    faults = [kind for kind in FAULTS if kind not in OPERATOR_FAULTS] * 3 + list(PROCESS_FAULTS)
    rng.shuffle(faults)
    faults = faults[PART - 1 :: PARTS]
    # These faults come faster than the default budget allows.
    rig = write_rig_file(tmp_path, ("max_faults_per_hour: 40", "max_faults_per_hour: 200"))
    argv = f"twin_rig:={rig}", f"run_dir:={run}", "warmup_steps:=400", f"seed:={PART}"
    start = time.monotonic()
    with start_twin_graph(*argv, stdout=None) as graph:
        for number, kind in enumerate(faults, 1):
            due = number * EPISODES // (len(faults) + 1)
            wait_until(lambda due=due: time.sleep(0.5) or count_complete_episodes(run) >= due, 300)
            graph.wait_for_state("resetting", 120)
            if number % 3:  # Two in three strike within an episode, the others within a reset.
                graph.wait_for_state("ready", 120)
            time.sleep(rng.uniform(0.2, 0.6 if number % 3 else 4))
            if kind in PROCESS_FAULTS:
                PROCESS_FAULTS[kind](graph)
            else:
                graph.inject(kind, rng.choice(JOINTS))
        wait_until(lambda: time.sleep(0.5) or count_complete_episodes(run) >= EPISODES, 300)
        assert "paused" not in {status.state for status in graph.statuses}
    events = Counter(row["kind"] for row in read_csv_rows(run, "events.csv"))
    print(f"\n{len(faults)} faults in {(time.monotonic() - start) / 60:.0f} min; {dict(events)}")
    (tmp_path / "truths.pickle").write_bytes(pickle.dumps(graph.truths))  # To study a failure.
    check_limits(graph.truths)
    check_transitions(run, graph.truths)


def check_limits(truths):
    servos = RIG.bus.servos
    low, high, speed, torque = (
        np.array([getattr(servo, name) for servo in servos])
        for name in ("low", "high", "max_speed", "torque_limit")
    )
    goals, speeds, torques, angles = (
        np.array([getattr(truth, name) for truth in truths])
        for name in ("goals", "speed_limits", "torque_limits", "angles")
    )
    driven = ~np.isnan(goals)
    beyond = np.degrees(np.maximum(low - angles, angles - high))
    print(f"{len(truths)} true states; driven joints at most {beyond[driven].max():.1f}° outside")
    # The lift's bus watchdog makes its position its goal, and it may rest just below its limit.
    # The lift can drift afterwards, so compare with the position when the goal last changed.
    changes = np.diff(goals, axis=0, prepend=np.nan) != 0
    change_indices = np.maximum.accumulate(changes * np.arange(len(goals))[:, None])
    offsets = np.abs(goals - np.take_along_axis(angles, change_indices, axis=0))
    stopped_itself = (offsets < np.radians(1)) & (np.array(JOINTS) == "lift")
    assert ((low <= goals) & (goals <= high) | stopped_itself)[driven].all()
    assert (speeds <= speed)[driven].all()
    assert (torques <= torque)[driven].all()


def check_transitions(run, truths):
    times, builder = list(map(get_stamp_seconds, truths)), ObservationBuilder(RIG)
    rows = [row for row in read_csv_rows(run, "steps.csv") if row["mode"] != "eval"]
    stored = read_replay_rows(run, 39)
    last = sum(int(episode["length"]) for episode in read_csv_rows(run))
    angle_errors, cube_errors = [], []
    for row, transition in zip(rows[:last], stored[:last], strict=True):
        targets = np.radians([float(row[f"{joint}_target"]) for joint in FINGERS])
        assert transition[16:20] == pytest.approx(builder.targets_to_action(targets), abs=1e-3)
        reward = float(row["reward_hold"]) + float(row["reward_move"])
        assert transition[20] == pytest.approx(reward, abs=1e-3)
        if row["unpaid"] == "overload":
            assert (transition[21:37] == transition[:16]).all()
            continue
        commanded, read = float(row["command_time"]), float(row["reading_time"])
        first, end = bisect.bisect(times, commanded), bisect.bisect(times, read)
        assert not np.isnan([truth.goals for truth in truths[first:end]]).any(), row
        assert truths[end - 1].goals[:4] == pytest.approx(targets, abs=0.01), row
        near = truths[end - 3 : end + 3]
        angles = np.radians([float(row[f"{joint}_angle"]) for joint in JOINTS])
        angle_errors.append(min(np.abs(angles - truth.angles).max() for truth in near))
        if reward > 0:
            cube = np.array([float(row["cube_x"]), float(row["cube_y"])])
            cube_errors.append(min(np.linalg.norm(cube - truth.cube_point) for truth in near))
            assert any(truth.held for truth in near), row
    worst_angle, worst_cube = np.degrees(max(angle_errors)), max(cube_errors)
    print(
        f"{last} transitions; worst angle {worst_angle:.1f}°, worst paid cube {worst_cube:.1f} mm"
    )
    assert worst_angle < 3 and worst_cube < 3


def test_each_fault_that_needs_an_operator_pauses_safely(ros, tmp_path):
    lasting = [
        ("bumped_camera", "", "Fix it square"),
        ("missing_cube", "", "Put the cube on the lift"),
        ("silent", "right_base", "right_base (ID 2)"),
        ("unplug", "", "serial adapter"),
        ("jam", "lift", "Clear its way"),
        ("unplugged_camera", "", "no fresh images"),
    ]
    run, rig = tmp_path / "run", write_rig_file(tmp_path, ("max_attempts: 5", "max_attempts: 1"))
    with start_twin_graph(f"twin_rig:={rig}", f"run_dir:={run}", stdout=None) as graph:
        for kind, joint, advice in lasting:
            before = count_complete_episodes(run)
            wait_until(lambda before=before: count_complete_episodes(run) > before, 90)
            graph.inject(kind, joint, -1.0)
            graph.wait_for_state("paused", 120)
            assert advice in graph.statuses[-1].message
            time.sleep(RIG.bus.command_timeout + 0.5)
            seen = len(graph.truths)
            time.sleep(1)
            motion = np.ptp([truth.angles for truth in graph.truths[seen:]], axis=0).max()
            disabled = graph.are_fingers_disabled()
            print(f"\n{kind}: fingers disabled {disabled}, motion {np.degrees(motion):.2f}°")
            # No program can relax an XL-320 that it cannot reach.
            assert motion < 0.02 and (graph.are_fingers_disabled() or kind in ("silent", "unplug"))
            assert graph.call("twin/repair").success and graph.call("reset_episode").success
        before = count_complete_episodes(run)
        wait_until(lambda: count_complete_episodes(run) > before, 90)
    events = Counter(row["kind"] for row in read_csv_rows(run, "events.csv"))
    assert events["paused"] == events["resumed"] == len(lasting)


def measure_motion(graph, duration):
    """Return the largest range of any joint in the next `duration` seconds, in degrees."""
    first = len(graph.truths)
    time.sleep(duration)
    return np.degrees(np.ptp([truth.angles for truth in graph.truths[first:]], axis=0).max())


@pytest.mark.timeout(900)
@pytest.mark.parametrize("hold", ["agent pause", "rig pause", "stop", "cleared stop"])
def test_nothing_moves_after_any_kill_until_the_operator_acts(ros, tmp_path, hold):
    run, motions = tmp_path / "run", []
    commands = {
        "agent pause": (["pause"], ["resume"]),
        "rig pause": ([], ["reset"]),
        "stop": (["emergency-stop"], ["clear-emergency-stop", "reset"]),
        "cleared stop": (["emergency-stop", "clear-emergency-stop"], ["reset"]),
    }[hold]
    start_graph = partial(
        start_twin_graph, f"run_dir:={run}", state_directory=tmp_path, stdout=None
    )
    with start_graph() as graph:
        wait_until(lambda: count_complete_episodes(run), 90)
        if hold == "rig pause":
            graph.inject("bumped_camera")
        assert all(graph.run_control_command(command)[0] == 0 for command in commands[0])
        wait_until(
            lambda: "paused" in {row["kind"] for row in read_csv_rows(run, "events.csv")}, 60
        )
        wait_until(graph.are_fingers_disabled)
        time.sleep(3)  # The cube drops into its tray, and the fingers sag.
        for name in NODES:
            graph.kill(name)
            motions.append(measure_motion(graph, 8))
            assert graph.are_fingers_disabled()
        graph.find_node("ier_agent").kill()
        graph.process.wait(60)
    for is_last in (False, True):
        pause_count = sum(row["kind"] == "paused" for row in read_csv_rows(run, "events.csv"))
        with start_graph("resume:=true") as graph:
            wait_until(
                lambda count=pause_count: (
                    sum(row["kind"] == "paused" for row in read_csv_rows(run, "events.csv")) > count
                ),
                90,
            )
            motions.append(measure_motion(graph, 8))
            assert all(np.isnan(truth.goals[:4]).all() for truth in graph.truths)
            if is_last:
                episode_count = count_complete_episodes(run)
                assert all(graph.run_control_command(command)[0] == 0 for command in commands[1])
                wait_until(lambda count=episode_count: count_complete_episodes(run) > count, 90)
            else:
                children = psutil.Process(graph.process.pid).children()
                graph.process.kill()
                wait_until(lambda children=children: all(map(has_exited, children)))
    print(f"\n{hold}: at most {max(motions):.2f}° of motion over {len(motions)} kills")
    assert max(motions) < 1
