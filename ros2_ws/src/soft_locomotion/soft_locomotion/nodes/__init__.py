"""The ROS 2 nodes: thin shells, and the only importers of rclpy."""
