"""Train on the gripper: ros2 launch ier_bringup gripper.launch.py rig:=twin"""

from launch import LaunchDescription

from ier_bringup.processes.ros_launch import build_launch_description


def generate_launch_description() -> LaunchDescription:
    return build_launch_description("gripper")
