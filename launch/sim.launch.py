"""A simulated Go1 on soft ground, and its controller."""

from launch import LaunchDescription
from soft_locomotion.graph.ros_launch import launch_description


def generate_launch_description() -> LaunchDescription:
    """Return the graph that `soft-locomotion launch sim` also starts."""
    return launch_description("sim")
