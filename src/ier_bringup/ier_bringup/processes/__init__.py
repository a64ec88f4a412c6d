"""Start and supervise a graph's processes, under `ier` or `ros2 launch`."""
