"""The gripper in MuJoCo, with an emulated servo bus and camera."""
