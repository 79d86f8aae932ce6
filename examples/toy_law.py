"""Adding a contact law from outside the package: memory foam, which goes on sinking under a load.

Run it with `python examples/toy_law.py`.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from soft_locomotion import JointCommand
from soft_locomotion.ground.files import add_law, parse_ground
from soft_locomotion.ground.laws import ContactLaw, Normal
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.util.arrays import Array, Numeric


@dataclass(frozen=True)
class MemoryFoam(ContactLaw):
    """A spring on top of a dent. The dent slowly follows the load, and fades without it."""

    # The parameters. Each is one number, or one for each robot.
    stiffness: Numeric  # N/m
    dent_stiffness: Numeric  # N/m: the load over the dent that it makes in the end
    dent_time: Annotated[Numeric, Field(ge=0.01)]  # s
    damping: Numeric  # N s/m
    friction: Numeric

    # These tell training and the viewer which parameters to vary.
    STIFFNESSES, DAMPINGS, FRICTIONS = ("stiffness", "dent_stiffness"), ("damping",), ("friction",)
    STATE_SIZE = 1  # each touch point remembers the depth of its dent, m

    def normal(self, depth: Numeric, velocity: Numeric, state: Array) -> Normal:
        """The spring begins at the bottom of the dent. Friction is left at its default."""
        return Normal(depth - state[0], self.stiffness, self.damping, self.damping)

    def next_state(
        self, state: Array, depth: Numeric, velocity: Array, load: Numeric, time_step: Numeric
    ) -> Array:
        """Move the dent toward its final depth."""
        dent, final = state[0], load / self.dent_stiffness
        return np.array([dent + (final - dent) * time_step / self.dent_time])


# From here on, a ground file or a patch may say `law: memory_foam`.
add_law("memory_foam", MemoryFoam)

GROUND = {
    "law": "memory_foam",
    "stiffness": 8000,
    "dent_stiffness": 4000,
    "dent_time": 1.0,
    "damping": 150,
    "friction": 0.8,
}


def sinkage(backend: str, seconds: int) -> list[float]:
    """Let the robot stand on the foam, and return its feet's mean depth, m, after each second."""
    pose = np.tile([0.0, 0.8, -1.5], 4)  # rad: hip, thigh and calf of each leg
    stand = JointCommand(pose, kp=np.full(12, 100.0), kd=np.full(12, 3.0))
    simulator = make_simulator(backend, count=1, period=0.01, body_contact=False)
    simulator.place(Scene.on(parse_ground(GROUND, "GROUND")), Start.resting(pose))
    depths = []
    for _ in range(seconds):
        for _ in range(100):
            simulator.step(stand)
        depths.append(-float(simulator.read().foot_clearance.mean()))
    return depths


if __name__ == "__main__":
    for backend in ("native", "mujoco"):
        print(f"{backend}:", ", ".join(f"{1000 * depth:.1f} mm" for depth in sinkage(backend, 3)))
