"""The camera and tracker nodes, as classes that an executable attaches to its rclpy node."""
