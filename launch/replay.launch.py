"""A bag played into the live controller, in a namespace that no robot listens in."""

from launch import LaunchDescription
from soft_locomotion.graph.ros_launch import launch_description


def generate_launch_description() -> LaunchDescription:
    """Return the graph that `soft-locomotion launch replay` also starts."""
    return launch_description("replay")
