"""Files, signals, the console and the control sockets."""
