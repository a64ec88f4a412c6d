"""Sweeps, statistics and reports. No ROS."""
