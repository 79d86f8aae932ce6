"""Recording runs as rosbag2, and judging them from their bags. Nothing here needs ROS."""
