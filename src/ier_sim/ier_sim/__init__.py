"""Simulated tasks by name, and the sim_bridge node."""
