"""Robots among blocks: putting them anywhere, and measuring them without the engine's geometry."""

import dataclasses

import numpy as np

from physics import FRICTIONLESS
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.ground.terrain import Terrain
from soft_locomotion.robot.collision import placed_centres
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene

FRICTION = 0.7
RIGID = RigidLaw(FRICTION)


def among(blocks, start, count, period, time_step=0.0025, floor=RIGID, robot=None):
    """Return robots without joint friction. The start's height counts from the floor."""
    simulator = make_simulator("native", count, period, time_step=time_step, robot=robot)
    ideal = dataclasses.replace(FRICTIONLESS, motors=simulator.robot.motors.ideal())
    scene = Scene(floor, variation=ideal)
    simulator.place(scene, start)
    simulator.change(dataclasses.replace(scene, terrain=Terrain.of_blocks(blocks)))
    return simulator


def centres(snapshots, robot):
    """Return (times, robots, spheres, 3) m."""
    poses = ((s.position, s.state.quaternion, s.state.joint_position) for s in snapshots)
    return np.array([placed_centres(*pose, robot) for pose in poses])


def distance(block, points):
    """Return the signed m from (..., 3) points to a rounded box whose sides go on downwards."""
    flat = (points[..., 0] + 1j * points[..., 1] - complex(*block.centre)) * np.exp(-1j * block.yaw)
    length, width, _ = block.size
    faces = abs(flat.real) - length / 2, abs(flat.imag) - width / 2, points[..., 2] - block.top
    beyond = np.array(faces) + block.edge_radius
    outside = np.linalg.norm(np.maximum(beyond, 0.0), axis=0)
    return outside + np.minimum(beyond.max(axis=0), 0.0) - block.edge_radius
