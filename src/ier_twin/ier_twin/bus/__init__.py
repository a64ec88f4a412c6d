"""Emulated Dynamixel servos behind a pseudo-terminal, at the byte level of Protocol 2.0."""
