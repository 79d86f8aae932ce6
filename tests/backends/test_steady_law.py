"""The cure for chatter, on point masses, against the plain law and its closed forms."""

import math

import numpy as np
import pytest

from physics import plain_force
from soft_locomotion.evaluation.protocol import grid_law
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.robot.description import go1
from soft_locomotion.sim.explicit.simulator import foot_mobility
from soft_locomotion.sim.explicit.steady_law import MEMORY_ROWS, SteadyLaw

STEP = 0.0002
MASSES = np.array([0.17, 0.4, 2.0])  # kg; a Go1's foot appears as 0.17 at the least
STIFFEST_CELL = grid_law(20000.0, 400.0)


def steady(law, time_step=STEP):
    cured = SteadyLaw(law, foot_mobility(go1()), time_step)
    memory = np.zeros((MEMORY_ROWS, len(MASSES)))
    return lambda depth, velocity: cured.force(depth, velocity, memory)


def plain(law):
    return lambda depth, velocity: plain_force(law, depth, velocity)


def press(ground, load, seconds, time_step=STEP):
    """Return forces, positions and velocities, each (samples, 3, masses), one every 0.2 ms."""
    position, velocity, samples = np.zeros((3, len(MASSES))), np.zeros((3, len(MASSES))), []
    for step in range(round(seconds / time_step)):
        force = ground(-position[2], velocity)
        if step % round(STEP / time_step) == 0:
            samples.append((force, position, velocity))
        velocity = velocity + time_step * (force + np.c_[load(step * time_step)]) / MASSES
        position = position + time_step * velocity
    return np.swapaxes(samples, 0, 1)


def stance(time):
    """A trotting foot's load in 0.2 s, pushed sideways far enough to slip, one way and back."""
    turn = math.pi * time / 0.2
    down = 120.0 * math.sin(turn) + 5.0
    return np.array([down * math.sin(2.0 * turn) ** 3, 0.2 * down, -down])


def test_under_trotting_loads_it_converges_on_the_plain_law_which_chatters_at_5_khz():
    true_force, true_position, _ = press(plain(STIFFEST_CELL), stance, 0.2, 2e-5)

    def errors(ground, time_step):
        force, position, _ = press(ground, stance, 0.2, time_step)
        rms = np.sqrt(np.square(force - true_force).sum(axis=1).mean(axis=0))
        off = np.abs(position - true_position).max(axis=(0, 1))
        return rms.max(), (off / np.abs(true_position).max(axis=(0, 1))).max()

    assert errors(plain(STIFFEST_CELL), STEP)[0] > 40.0
    force_error, slip_error = errors(steady(STIFFEST_CELL), STEP)
    assert force_error < 3.0
    assert slip_error < 0.05
    finer = errors(steady(STIFFEST_CELL, STEP / 2), STEP / 2)
    assert finer[0] < force_error / 2
    assert finer[1] < slip_error / 3


@pytest.mark.parametrize("speed", [0.001, 0.02, 0.07, 1.5])
def test_in_steady_motion_the_force_is_exactly_the_laws(speed):
    ground, depth = steady(STIFFEST_CELL), np.array([0.001, 0.004, 0.02])
    velocity = np.outer([0.6 * speed, -0.8 * speed, -0.05], np.ones(3))
    for _ in range(2000):
        force = ground(depth, velocity)
    np.testing.assert_allclose(force, plain(STIFFEST_CELL)(depth, velocity), rtol=1e-8)


@pytest.mark.parametrize("name", ["soil_concrete", "soil_peat"])
def test_soil_holds_below_the_friction_limit_and_drags_its_anchor_above_it(name):
    law = load_ground(name).contact_law()

    def load(time):
        pull = 0.0 if time < 0.15 else min(300.0 * (time - 0.15), 45.0) if time < 0.6 else 52.0
        return np.array([pull if time < 0.7 else 0.0, 0.0, -100.0])

    force, position, velocity = press(steady(law), load, 0.9)
    held, sliding = round(0.59 / STEP), round(0.69 / STEP)
    np.testing.assert_allclose(-position[held, 2], 100.0 / min(law.k_normal, 2e6), rtol=1e-3)
    np.testing.assert_allclose(position[held, 0], 45.0 / min(law.k_tangent, 2e6), rtol=2e-3)
    assert np.abs(velocity[held]).max() < 1e-5
    np.testing.assert_allclose(force[sliding, 0], -50.0, rtol=1e-3)
    assert (position[-1, 0] > position[sliding, 0] - 50.0 / law.k_tangent).all(), "it sprang back"
    assert np.abs(velocity[-1]).max() < 1e-4


def test_soil_saturates():
    law = SoilLaw(5e4, 700.0, 4e4, 600.0, max_normal=80.0, max_tangent=10.0)
    force, *_ = press(steady(law), lambda time: np.array([30.0, 0.0, -100.0]), 0.05)
    np.testing.assert_allclose(force[-1].T, [[-10.0, 0.0, 80.0]] * 3)
