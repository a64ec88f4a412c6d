"""The compiled backend on the CPU: trace an update once, then replay its operations on threads.

For networks this small, Python and autograd cost as much as the arithmetic, and they hold the GIL.
This is the only package that may use private or deprecated PyTorch APIs.
"""
