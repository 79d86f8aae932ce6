"""A real Go1, or the virtual one, and its controller. It stays passive until told to stand."""

from launch import LaunchDescription
from soft_locomotion.graph.ros_launch import launch_description


def generate_launch_description() -> LaunchDescription:
    """Return the graph that `soft-locomotion launch go1_real` also starts."""
    return launch_description("go1_real")
