"""The tracking protocol, and the standard grid of grounds that it is run on."""

from collections.abc import Iterator

import numpy as np

from soft_locomotion.control.controller import Controller
from soft_locomotion.evaluation.metrics import Scorer, Scores
from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.robot.description import Robot
from soft_locomotion.sim.interface import MAX_DELAY, Scene, Simulator, Snapshot, Start, steps_in
from soft_locomotion.util.arrays import Array, Numeric

PAPER_TRACKING_ERROR = 0.2259
LEAD_IN = 1.0  # s at zero command
EPISODE = 5.0  # s at the drawn command
DELAY = (0.01, 0.02)  # s

_GRID_K_MIN = (1000.0, 2000.0, 5000.0, 10000.0, 20000.0)
_GRID_C_DOWN = (20.0, 50.0, 100.0, 200.0, 400.0)


def grid_law(k_min: Numeric, c_down: Numeric) -> SoftLaw:
    """Return the standard grid's ground for that stiffness and damping."""
    return SoftLaw(k_min, 2.0 * k_min, 0.05, c_down, 0.5 * c_down, 0.7, 0.9, 0.02, 0.1)


def standard_grid() -> dict[str, SoftLaw]:
    """Return rigid ground and the 25 soft cells, by name."""
    cells = {
        f"k_min {k_min:g}, c_down {c_down:g}": grid_law(k_min, c_down)
        for k_min in _GRID_K_MIN
        for c_down in _GRID_C_DOWN
    }
    return {"rigid": RigidLaw(0.7), **cells}


def delays_of(robot: Robot) -> tuple[float, float]:
    """Return the protocol's delays, s, or as wide a range about the delay in a robot's file."""
    if robot.delay is None:
        return DELAY
    width = DELAY[1] - DELAY[0]
    low = min(max(robot.delay - 0.5 * width, 0.0), MAX_DELAY - width)
    return low, min(low + width, MAX_DELAY)


def sample_period(control_period: float) -> float:
    """Return the s between the samples that are scored: an even part of the period, up to 10 ms.

    Torque jumps with each new target and then fades. The protocol's delays span 10 ms, so only
    at this rate do the samples meet every part of that cycle, and give the true mean power.
    """
    return control_period / steps_in(control_period, DELAY[1] - DELAY[0])


def episode_steps(
    controller: Controller, simulator: Simulator, commands: Array, seconds: float
) -> Iterator[Snapshot]:
    """Run placed robots at their (n, 3) commands, and yield the state after each simulator step.

    The simulator's period is the controller's, or its `sample_period`.
    """
    snapshot = simulator.read()
    for _ in range(max(1, round(seconds / controller.period))):
        command = controller.step(snapshot.state, commands)
        for _ in range(round(controller.period / simulator.period)):
            simulator.step(command)
            snapshot = simulator.read()
            yield snapshot


def run_episodes(
    controller: Controller,
    simulator: Simulator,
    scene: Scene,
    commands: Array,
    headings: Numeric = 0.0,
    seconds: float = EPISODE,
) -> Scores:
    """Place each robot in the stand pose, run the lead-in, then score it at its command."""
    controller.reset()
    simulator.place(scene, Start.resting(controller.stand_pose, headings))
    scorer = Scorer(simulator.count)
    for snapshot in episode_steps(controller, simulator, np.zeros(3), LEAD_IN):
        scorer.watch(snapshot)
    for snapshot in episode_steps(controller, simulator, commands, seconds):
        scorer.score(snapshot, commands)
    return scorer.scores()
