"""Execution of a learner's update: eager, traced on the CPU, or as a CUDA graph."""
