"""How soon the emergency stop acts, and what the driver costs."""

import math
import random
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from support.driver_process import start_active_driver
from support.polling import wait_until
from support.runs import read_csv_rows, run_ier
from support.servos import RIG
from support.twin_graph import get_stamp_seconds, start_twin_graph

RUN = Path(__file__).parents[2] / "run"
STOPS = 15
STILL = 0.05 * RIG.bus.lift.max_speed


@pytest.mark.parametrize("losing_replies", [False, True])
def test_emergency_stop(node, tmp_path, losing_replies):
    """From the service call to the simulator's true state, with the lift at full speed."""
    rng, disable_times, halt_times = random.Random(100), [], []
    with start_active_driver(node, tmp_path) as graph:
        twin = graph.twin

        def get_lift_speed():
            with twin.lock:
                twin.advance_simulation()
                return abs(twin.simulation.velocities[4])

        for _ in range(STOPS):
            pose = RIG.get_pose("open", "raised" if twin.get_angles()[4] < math.pi else "lowered")
            graph.command_until(lambda: get_lift_speed() > 0.9 * RIG.bus.lift.max_speed, pose)
            if losing_replies:
                twin.inject_fault("lost_reply", "right_tip", math.inf)
            time.sleep(rng.uniform(0.03, 0.1))
            start, future = time.monotonic(), graph.call_service_async("emergency_stop")
            powered = moving = start
            while (now := time.monotonic()) < start + 0.2:
                powered = powered if twin.are_fingers_disabled() else now
                moving = now if get_lift_speed() > STILL else moving
                time.sleep(0.002)
            disable_times.append(1000 * (powered - start + 0.002))
            halt_times.append(1000 * (moving - start + 0.002))
            twin.clear_faults()
            assert wait_until(future.result).success and graph.call_service("clear_emergency_stop")
    print(
        f"\nworst of {STOPS}: fingers disabled {max(disable_times):.0f} ms, "
        f"lift halted {max(halt_times):.0f} ms"
    )
    assert max(disable_times) < 100 and max(halt_times) < 100


@pytest.mark.timeout(600)
@pytest.mark.parametrize("busy_process_count", [0, 4])
def test_emergency_stop_command(ros, tmp_path, busy_process_count):
    """From the start of `./run emergency-stop` to disabled fingers, while the graph trains."""
    run, delays = tmp_path / "run", []
    with ExitStack() as stack:
        graph = stack.enter_context(
            start_twin_graph(f"run_dir:={run}", "warmup_steps:=1", stdout=None)
        )
        wait_until(lambda: read_csv_rows(run), 90)
        for _ in range(busy_process_count):
            process = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(process.kill)
        for _ in range(STOPS):
            wait_until(lambda: graph.truths[-1].held and not graph.are_fingers_disabled(), 60)
            first, start = len(graph.truths), time.time()
            assert run_ier("emergency-stop", program=[RUN], environment=graph.environment)[0] == 0
            wait_until(graph.are_fingers_disabled)
            disabled = next(t for t in graph.truths[first:] if math.isnan(sum(t.goals[:4])))
            delays.append(get_stamp_seconds(disabled) - start)
            assert (
                graph.run_control_command("clear-emergency-stop")[0]
                == graph.run_control_command("reset")[0]
                == 0
            )
    print(
        f"\n{busy_process_count} busy processes: median {statistics.median(delays):.2f} s, "
        f"worst of {STOPS} {max(delays):.2f} s"
    )
    assert max(delays) < 1


def test_processor_time(node, tmp_path):
    with start_active_driver(node, tmp_path) as graph:
        driver = psutil.Process(graph.process.pid)
        before, start = graph.wait_for_state("active"), time.monotonic()
        driver.cpu_percent()
        for step in range(24):
            graph.command_until(
                lambda: True, RIG.get_pose("grasp" if step % 2 else "open", "lowered")
            )
            time.sleep(RIG.step.period)
        cpu_percent, after = driver.cpu_percent(), graph.wait_for_state("active")
    print(
        f"\ndriver: {cpu_percent:.1f} % of a core; {after.overruns - before.overruns} overruns and "
        f"{after.retries - before.retries} retries in {time.monotonic() - start:.0f} s"
    )
    assert cpu_percent < 20
