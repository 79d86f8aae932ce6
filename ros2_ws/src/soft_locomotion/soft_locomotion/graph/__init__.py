"""The launch graphs, defined once for `ros2 launch` and `soft-locomotion launch`."""
