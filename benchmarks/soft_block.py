"""A soft block beside the lattice mattress that it was fitted to.

The block is made as a user would make it: press one ball into the lattice, and fit the readings
with the mattress's thickness. Then both bear other loads. A block gives each touch point a spring
of its own, so this shows what is lost where points share one dent.
"""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np

from soft_locomotion.cli.main import main
from soft_locomotion.ground.files import Ground, LatticeGround, load_ground
from soft_locomotion.ground.fitting.crush import CrushedLaw
from soft_locomotion.lattice.mattress import Mattresses
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY, go1, symmetric_pose
from soft_locomotion.robot.state import JointCommand
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start

LATTICE = "mattress_lattice"
WEIGHT = go1().mass * GRAVITY

_STEP, _SECONDS = 0.0025, 4.0  # s
_MASS, _DRAG = 10.0, 500.0  # kg and N s/m of what presses, so that it sinks gently
_SPOT = 0.25  # cells from a mass, as for `ground press`


def fitted(lattice: LatticeGround) -> Ground:
    """Return the ground that `ground press` and `ground fit` make of the lattice."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        loads, drop, out = (str(Path(folder, n)) for n in ("loads.csv", "drop.csv", "block.yaml"))
        assert main(["ground", "press", LATTICE, "--out", folder]) == 0
        block = ["--thickness", str(lattice.thickness), "--size", "2", "2", "--out", out]
        assert main(["ground", "fit", loads, "--drop", drop, "--drop-mass", "3", *block]) == 0
        return load_ground(out)


def sinkage_in_lattice(lattice: LatticeGround, points: np.ndarray, load: float) -> float:
    """Return the m at which (n, 2) points, m, that are fixed together come to rest under N."""
    mattress, (position, velocity, force) = (
        Mattresses(lattice, 1, len(points)),
        np.zeros((3, len(points), 3, 1)),
    )
    position[:, :2, 0] = points + _SPOT * lattice.spacing
    for _ in range(round(_SECONDS / _STEP)):
        mattress.press(position, velocity, force, _STEP)
        momentum = _MASS * velocity[:, 2] + (force[:, 2].sum() - load) * _STEP
        velocity[:, 2] = momentum / (_MASS + _DRAG * _STEP)
        position += velocity * _STEP
    assert abs(velocity).max() < 1e-3, "it has not come to rest"
    return -float(position[0, 2, 0])


def sinkage_of_robot(ground: Ground, x: float, on_back: bool) -> float:
    """Return the m by which the trunk or the mean foot of a Go1 at rest at that x is sunk."""
    pose, simulator = symmetric_pose((0.0, 0.8, -1.5)), make_simulator("native", 1, 0.01)
    turn = rotations.about_axis(0, np.pi * on_back)
    simulator.place(Scene.on(ground), Start(0.06 if on_back else None, turn, pose, position=(x, 0)))
    for _ in range(round(_SECONDS / simulator.period)):
        simulator.step(JointCommand(pose, np.full(12, 60.0), np.full(12, 2.0)))
    rest = simulator.read()
    return -float((rest.trunk_clearance if on_back else rest.foot_clearance).mean())


def compare() -> None:
    """Print both sinkages for each load."""
    lattice = load_ground(LATTICE)
    assert isinstance(lattice, LatticeGround)
    ground = fitted(lattice)
    terrain = ground.terrain()
    assert terrain is not None
    (block,) = terrain.blocks
    law = CrushedLaw(block.law, block.crush_depth)

    # A level belly touches a block at the ends of its two capsules, and a lattice all along them.
    front_right, front_left, rear_right, rear_left = (s.centre[:2] for s in go1().spheres[12:])
    belly = np.vstack(
        [np.linspace(front_right, rear_right, 6), np.linspace(front_left, rear_left, 6)]
    )
    presses = [
        *((f"one foot, {load} N", np.zeros((1, 2)), 1, load) for load in (30, 60, 120, 240, 480)),
        *(
            (f"two feet {gap} cm apart, 120 N", np.array([[0, 0], [0.01 * gap, 0]]), 2, 120)
            for gap in (5, 10, 25)
        ),
        *((f"the belly, {n} x the weight", belly, 4, n * WEIGHT) for n in (1, 3)),
    ]
    rows = {
        name: (sinkage_in_lattice(lattice, points, load), law.resting_depth(load / touching))
        for name, points, touching, load in presses
    }
    for name, on_back in (("a Go1 that stands", False), ("a Go1 on its back", True)):
        rows[name] = (
            sinkage_of_robot(lattice, 0.0, on_back),
            sinkage_of_robot(ground, block.centre[0], on_back),
        )
    print(f"{'Sinkage, mm':32}{'lattice':>8}{'block':>8}")
    for name, (expected, depth) in rows.items():
        print(f"{name:32}{1e3 * expected:8.1f}{1e3 * depth:8.1f}{depth / expected - 1:+8.0%}")


if __name__ == "__main__":
    compare()
