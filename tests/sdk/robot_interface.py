"""Puts a third party's build of Unitree's library under the name that Unitree's own has."""

from unitree_legged_sdk.robot_interface import *  # noqa: F403
