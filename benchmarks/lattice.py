"""The lattice engine against vectorised NumPy, and the Go1 on the lattice against real time.

Both engines step the same 64 six-legged robots on one core, in single precision. NumPy takes all
the robots at once, and adds up the springs' forces with a sparse matrix, and not with np.add.at.
Times are the processor's, so that other work on the machine counts little.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
from scipy import sparse

from soft_locomotion.control.controller import Controller
from soft_locomotion.evaluation import protocol
from soft_locomotion.ground.files import load_ground
from soft_locomotion.lattice.mattress import block
from soft_locomotion.lattice.model import Lattice, World
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene
from soft_locomotion.studies.soft_robots.hexapod import Genome
from soft_locomotion.studies.soft_robots.population import Population
from soft_locomotion.util.lanes import native_width

ROBOTS = 64
WORLD = World()


class NumpyPopulation:
    """Robots of one topology, in arrays of (masses or springs, 3, robots), on a plain penalty."""

    def __init__(self, lattices: list[Lattice]) -> None:
        def stacked(name: str) -> np.ndarray:
            return np.stack([getattr(each, name) for each in lattices], -1).astype(np.float32)

        present, ends = lattices[0].mass > 0.0, lattices[0].ends
        self.position = stacked("position")[present]
        self._velocity, self._steps = np.zeros_like(self.position), 0
        self._mobility = np.float32(WORLD.time_step) / stacked("mass")[present]
        self._a, self._k, self._dashpot = stacked("a"), stacked("k"), lattices[0].dashpot
        self._swing = stacked("b") * np.cos(stacked("c")), stacked("b") * np.sin(stacked("c"))
        signs, springs = np.tile(np.float32([-1, 1]), len(ends)), np.arange(ends.size) // 2
        self._difference = sparse.csr_matrix((signs, (springs, ends.ravel())))
        self._sum = -self._difference.T.tocsr()

    def run_until(self, seconds: float) -> None:
        """Advance to that time."""
        step, floor, x, v = WORLD.time_step, WORLD.ground, self.position, self._velocity
        while self._steps < round(seconds / step):
            angle = np.float32(WORLD.frequency * step * self._steps)
            span, closing = (_times(self._difference, values) for values in (x, v))
            length = np.sqrt(np.einsum("sir,sir->sr", span, span))
            rest = self._a + self._swing[0] * np.sin(angle) + self._swing[1] * np.cos(angle)
            rate = np.einsum("sir,sir->sr", span, closing) / length
            span *= ((self._k * (length - rest) + self._dashpot * rate) / length)[:, None]
            friction = np.where(v[:, :2].any(axis=1), *np.float32([floor.mu_k, floor.mu_s]))
            lift = floor.stiffness * np.maximum(-x[:, 2], 0.0) * self._mobility
            v *= WORLD.damping
            v += _times(self._sum, span) * self._mobility[:, None]
            v[:, 2] += lift - WORLD.gravity * step
            speed = np.sqrt(v[:, 0] ** 2 + v[:, 1] ** 2 + 1e-18)
            v[:, :2] *= ((speed > friction * lift) * (1.0 - floor.mu_k * lift / speed))[:, None]
            x += v * step
            self._steps += 1


def _times(matrix: sparse.csr_matrix, vectors: np.ndarray) -> np.ndarray:
    return (matrix @ vectors.reshape(len(vectors), -1)).reshape(-1, *vectors.shape[1:])


def timed(work: Callable[[], object]) -> float:
    """Return the processor seconds that it takes."""
    start = time.process_time()
    work()
    return time.process_time() - start


def spring_updates() -> None:
    """Print the medians of five interleaved runs."""
    lattices = [Genome.ancestor().lattice()] * ROBOTS
    baseline, engine = NumpyPopulation(lattices), Population(lattices, WORLD)
    baseline.run_until(0.2)
    engine.run_until(0.2)
    ours = engine.position[0, lattices[0].mass > 0.0]
    apart = np.abs(baseline.position[..., 0] - ours).max()
    moved = np.abs(ours - lattices[0].position[lattices[0].mass > 0.0]).max()
    assert apart < 0.1 * moved, "the two do not simulate the same thing"

    engines = {"NumPy": (baseline, 0.4), "engine": (engine, 8.0)}
    rates: dict[str, list[float]] = {name: [] for name in engines}
    for turn in range(1, 6):
        for name, (population, seconds) in engines.items():
            spent = timed(lambda: population.run_until(turn * seconds + 0.2))  # noqa: B023
            rates[name].append(ROBOTS * len(lattices[0].ends) * seconds / WORLD.time_step / spent)
    print(f"{ROBOTS} robots of {len(lattices[0].ends)} springs; {native_width()} in a SIMD block")
    print(
        f"After 0.2 s the masses have moved {1e3 * moved:.1f} mm, and differ by {1e3 * apart:.2f}"
    )
    for name, samples in rates.items():
        rate = statistics.median(samples)
        ratio = rate / statistics.median(rates["NumPy"])
        print(f"{name:8}{rate / 1e6:8.0f} million spring updates a second {ratio:6.1f} x")


def go1_in_real_time() -> None:
    """Print how fast an episode runs on one core, with the policy and the scoring."""
    ground, controller = load_ground("mattress_lattice"), Controller.load()
    simulator, scene = make_simulator("native", 1, controller.period), Scene.on(ground, delay=0.015)

    def episode(seconds: float = protocol.EPISODE) -> None:
        command = np.array([0.8, 0.0, 0.3])
        scores = protocol.run_episodes(controller, simulator, scene, command, seconds=seconds)
        assert not scores.fell.any(), "the Go1 fell"

    episode(0.01)
    factor = (protocol.LEAD_IN + protocol.EPISODE) / statistics.median(
        timed(episode) for _ in "123"
    )
    print(f"The Go1 on a mattress of {len(block(ground).ends)} springs: {factor:.1f} x real time")


if __name__ == "__main__":
    spring_updates()
    go1_in_real_time()
