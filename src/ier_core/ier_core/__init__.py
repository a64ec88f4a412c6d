"""Learners, replay, repetition, the training loop and the run directory. No ROS."""

__version__ = "0.1.0"
