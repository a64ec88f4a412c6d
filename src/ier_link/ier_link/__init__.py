"""The step protocol's server and client, and the ROS utilities that all nodes share."""
