"""The gripper task, independent of ROS: it uses only the `Rig` protocol of `interfaces`."""
