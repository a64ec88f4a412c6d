"""Train on a simulated task: ros2 launch ier_bringup sim.launch.py env:=cheetah-run"""

from launch import LaunchDescription

from ier_bringup.processes.ros_launch import build_launch_description


def generate_launch_description() -> LaunchDescription:
    return build_launch_description("sim")
