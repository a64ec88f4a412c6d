"""The two-finger gripper: its task, rig file, nodes and tools."""
