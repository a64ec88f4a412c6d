"""The inputs of rviz and robot_state_publisher: the URDF, the layout and its topics."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import yaml

pytest.importorskip("rclpy")

from sensor_msgs.msg import JointState
from visualization_msgs.msg import Marker, MarkerArray

from ier_bringup.processes.spec import ProcessSpec
from ier_bringup.viewers import robot_description
from ier_bringup.viewers.rviz import LAYOUT
from ier_gripper.rig import read_rig
from ier_gripper.urdf import build_urdf
from ier_link import qos
from ier_link.inbox import Inbox
from support.polling import wait_until
from support.runs import read_csv_rows, run_ier, start_ier
from support.twin_graph import start_twin_graph, write_rig_file

RVIZ_CONFIG = yaml.safe_load(LAYOUT.read_text())["Visualization Manager"]
TOPIC_TYPES = {
    "MarkerArray": "visualization_msgs/msg/MarkerArray",
    "Image": "sensor_msgs/msg/Image",
}


@pytest.mark.skipif(not shutil.which("check_urdf"), reason="needs urdfdom's check_urdf")
def test_urdfdom_accepts_the_description(tmp_path):
    (tmp_path / "gripper.urdf").write_text(build_urdf(read_rig()))
    report = subprocess.check_output(["check_urdf", tmp_path / "gripper.urdf"], text=True)
    assert f"root Link: {RVIZ_CONFIG['Global Options']['Fixed Frame']} " in report


def test_the_urdf_of_the_runs_rig_is_passed_as_a_ros_parameter(ros, tmp_path, monkeypatch):
    rig, exec_arguments = write_rig_file(tmp_path, ("distal: 35", "distal: 36")), []
    process = ProcessSpec("ier_bringup.viewers.robot_description", {"rig": str(rig)})
    monkeypatch.setattr(sys, "argv", ["", "--ros-args", *process.ros_arguments("/run2")])
    monkeypatch.setattr(
        robot_description, "exec_program", lambda _, *argv: exec_arguments.extend(argv)
    )
    robot_description.main()
    reader = ros.create_node("reader", cli_args=exec_arguments + sys.argv[1:])
    assert reader.declare_parameter("robot_description", "").value == build_urdf(read_rig(rig))
    assert reader.resolve_topic_name("/tf") == "/run2/tf"
    reader.destroy_node()


def test_every_topic_of_the_layout_is_published_and_the_run_can_be_evaluated(ros, tmp_path):
    run = tmp_path / "run"
    rig = write_rig_file(tmp_path, ("max_episode_steps: 20", "max_episode_steps: 3"))
    arguments = f"twin_rig:={rig}", f"run_dir:={run}", "initial_record:=-1"
    scene_program = [sys.executable, "-m", "ier_gripper.nodes.scene", "--ros-args", "-r"]
    with (
        start_twin_graph(*arguments, state_directory=os.environ["XDG_STATE_HOME"]) as graph,
        start_ier(f"__ns:={graph.node.get_namespace()}", program=scene_program),
    ):
        node = graph.node
        scenes = Inbox(node, MarkerArray, "scene", qos.LATCHED)
        joints = Inbox(node, JointState, "joint_states", qos.NEWEST).take(60)
        wait_until(lambda: read_csv_rows(run), 60)

        def take_complete_scene():
            markers = scenes.take(5).markers
            return all(marker.action == Marker.ADD for marker in markers) and markers

        scene = {marker.ns: marker for marker in wait_until(take_complete_scene, 60)}
        for display in RVIZ_CONFIG["Displays"][1:]:
            topic = display["Topic"]
            (publisher,) = node.get_publishers_info_by_topic(
                f"{node.get_namespace()}/{topic['Value']}"
            )
            assert publisher.topic_type == TOPIC_TYPES[display["Class"].rpartition("/")[2]]
            assert publisher.qos_profile.reliability.name == "RELIABLE"
            assert publisher.qos_profile.durability.name == topic[
                "Durability Policy"
            ].upper().replace(" ", "_")

    assert set(scene) == {"cube", "trail", "best trail", "work area", "mode"}
    assert {marker.header.frame_id for marker in scene.values()} == {
        RVIZ_CONFIG["Global Options"]["Fixed Frame"]
    }
    assert -0.17 < scene["cube"].pose.position.z < -0.08
    revolute_joints = ElementTree.fromstring(build_urdf(read_rig())).findall(
        "joint[@type='revolute']"
    )
    assert {joint.get("name") for joint in revolute_joints} == set(joints.name)

    code, output = run_ier("eval", run, "episodes:=1", f"video:={tmp_path / 'video.mp4'}")
    assert (code, "The final policy" in output, "Notice" in output) == (0, True, False), output
    assert (tmp_path / "video.mp4").stat().st_size > 50_000
