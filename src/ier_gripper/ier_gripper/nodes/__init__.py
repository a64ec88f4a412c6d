"""The gripper's ROS nodes."""
