"""The example in docs/own-robot.md, on a simulated joint."""

import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import JointState
from std_msgs.msg import Float64

from ier_link.node import spinning
from support.runs import read_csv_rows, run_ier, start_ier

PAGE = Path(__file__).parents[2] / "docs/own-robot.md"


def test_the_example_trains_and_is_evaluated(node, tmp_path):
    example = PAGE.read_text().split("```python\n")[1].split("```")[0]
    assert len(example.splitlines()) < 50
    (tmp_path / "arm.py").write_text(example)
    joint, states = (
        {"angle": 0.3, "speed": 0.0},
        node.create_publisher(JointState, "joint_states", 1),
    )

    def step_joint():
        joint["angle"] += 0.01 * joint["speed"]
        states.publish(JointState(position=[joint["angle"]]))

    node.create_subscription(Float64, "speed", lambda speed: joint.update(speed=speed.data), 1)
    node.create_timer(0.01, step_joint)
    run, ros = tmp_path / "run", ["--ros-args", "-r", f"__ns:={node.get_namespace()}"]
    with spinning(node), start_ier(tmp_path / "arm.py", *ros, program=[sys.executable]):
        argv = f"namespace:={node.get_namespace()}", f"run_dir:={run}", "steps:=40"
        code, output = run_ier("agent", *argv, "warmup_steps:=10")
        assert code == 0, output
        evaluator = [sys.executable, "-m", "ier_agent.evaluator", *ros]
        code, output = run_ier("-p", f"run:={run}", "-p", "episodes:=1", program=evaluator)
    assert (code, "The final policy, as of step 40" in output) == (0, True), output
    assert [row["length"] for row in read_csv_rows(run) if row["fault"] == "0"] == ["20", "20"]
