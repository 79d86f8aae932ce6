"""Starting a simulated robot as a real one starts: limp, on its belly."""

import numpy as np

from soft_locomotion.robot.description import go1
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.interface import Scene, Simulator, Start
from soft_locomotion.util.arrays import Numeric

_SETTLING = 1.0  # s


def place_lying(simulator: Simulator, scene: Scene, heading: Numeric = 0.0) -> None:
    """Put the robots down folded, and let them sink in."""
    pose = go1().folded_pose
    simulator.place(scene, Start.resting(pose, heading))
    for _ in range(round(_SETTLING / simulator.period)):
        simulator.step(JointCommand(pose, np.zeros(12), np.ones(12)))
