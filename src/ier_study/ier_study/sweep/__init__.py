"""Expand a sweep file into runs, and execute them."""
