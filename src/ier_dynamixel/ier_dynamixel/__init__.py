"""Dynamixel servos for any set of joints: their settings, bus, control tables and driver."""
