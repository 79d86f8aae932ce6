"""The motion of a zoo's robots, as the animation and the browser view both draw it."""

import math
from dataclasses import dataclass

import numpy as np

from soft_locomotion.studies.soft_robots.robot_file import Zoo
from soft_locomotion.studies.soft_robots.trial import trajectories, world_on
from soft_locomotion.util.arrays import Array

FRAME_PERIOD = 0.04  # s
# Four muscles, soft tissue and support, in Okabe and Ito's colours.
TISSUE_COLOURS = np.array(
    [(213, 94, 0), (0, 114, 178), (0, 158, 115), (204, 121, 167), (230, 190, 90), (70, 76, 88)],
    np.uint8,
)


@dataclass(frozen=True)
class Track:
    """One robot's trial, turned so that it goes from the origin along x."""

    position: Array  # (frames, masses, 3) m
    centre: Array  # (frames, 3) m
    ends: Array  # (springs, 2) indices of masses
    tissues: Array  # (springs,) indices of `TISSUE_COLOURS`

    def distance(self, frame: int) -> float:
        """Return its distance from the start, m."""
        return math.hypot(*self.centre[frame, :2])


def run_tracks(zoo: Zoo) -> list[Track]:
    """Run the zoo's trial again."""
    lattices = [robot.genome.lattice() for robot in zoo.robots]
    seen, result = trajectories(lattices, world_on(zoo.ground), zoo.seconds, FRAME_PERIOD), []
    for index, (robot, lattice) in enumerate(zip(zoo.robots, lattices, strict=True)):
        start, present = seen.centre[0, index] * (1.0, 1.0, 0.0), lattice.mass > 0.0
        x, y, _ = seen.centre[-1, index] - start
        cos, sin = math.cos(math.atan2(y, x)), math.sin(math.atan2(y, x))
        turn = np.array([[cos, -sin, 0.0], [sin, cos, 0.0], [0.0, 0.0, 1.0]])
        result.append(
            Track(
                (seen.position[:, index, present] - start) @ turn,
                (seen.centre[:, index] - start) @ turn,
                (np.cumsum(present) - 1)[lattice.ends],
                robot.genome.tissue_of_springs,
            )
        )
    return result
