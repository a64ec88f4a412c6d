"""Camera capture, calibration and ArUco tracking. Only `nodes` imports rclpy."""
