import math
from dataclasses import replace

import numpy as np
import pytest

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.files import load_ground
from soft_locomotion.lattice.model import Floor, Lattice, World, lengths, neighbour_pairs
from soft_locomotion.robot import rotations
from soft_locomotion.studies.soft_robots.hexapod import Genome
from soft_locomotion.studies.soft_robots.population import Population
from soft_locomotion.studies.soft_robots.trial import distances, trajectories

VOID = World(gravity=0.0, damping=1.0, ground=None)
CORNERS, EDGES = 0.1 * np.indices((2, 2, 2)).reshape(3, -1).T, neighbour_pairs((2, 2, 2))
LEVEL = np.array([1.0, 0.0, 0.0, 0.0])


def cube(height, quaternion=LEVEL, **springs):
    corners = CORNERS @ rotations.matrix(quaternion / np.linalg.norm(quaternion)).T
    return Lattice(
        corners + np.array([0, 0, height]),
        np.full(8, 0.1),
        EDGES,
        lengths(CORNERS, EDGES),
        **springs,
    )


def pair(length, masses, **spring):
    position = np.array([[0.0, 0.0, 0.0], np.array([2.0, 3.0, 6.0]) * length / 7])
    return Lattice(position, np.array(masses), np.array([[0, 1]]), **spring)


def spring_length(lattice, world, seconds):
    population, times = Population([lattice], world), np.arange(0, seconds, world.time_step)
    ends = [population.run_until(time) or population.position[0] for time in times]
    return times, np.linalg.norm(np.diff(ends, axis=1)[:, 0], axis=1)


def test_the_defaults_are_the_published_constants():
    assert World() == World(9.81, 0.9999, 0.0008, 10.0, Floor(200_000.0, 1.0, 0.8))
    assert cube(0.0).k == 2000.0


def test_one_spring_has_its_analytic_period():
    time, length = spring_length(pair(0.11, [0.1, 0.3], a=0.1), VOID, 1.0)
    rising = np.flatnonzero((length[:-1] < 0.1) & (length[1:] >= 0.1))
    crossings = [np.interp(0.1, length[i : i + 2], time[i : i + 2]) for i in rising]
    reduced_mass = 0.1 * 0.3 / 0.4
    expected = math.tau * math.sqrt(reduced_mass / 2000.0)
    assert np.diff(crossings).mean() == pytest.approx(expected, rel=1e-3)


def test_a_muscle_moves_a_mass_as_a_driven_oscillator_does():
    muscle = pair(0.1, [math.inf, 0.5], a=0.1, b=0.02, c=1.0, k=200.0, dashpot=12.0)
    time, length = spring_length(muscle, VOID, 1.5)
    response = 200.0 / (200.0 - 0.5 * 10.0**2 + 12.0 * 10.0j)
    expected = 0.1 + np.imag(0.02 * response * np.exp(1j * (10.0 * time + 1.0)))
    np.testing.assert_allclose(length[time > 0.8], expected[time > 0.8], atol=1e-4)


@pytest.mark.parametrize("time_step", [0.0008, 0.0002])
def test_damping_takes_the_same_share_in_a_second_at_any_time_step(time_step):
    population = Population([cube(100.0)], World(time_step=time_step))
    population.run_until(2.0)
    rate = -math.log(0.9999) / 0.0008
    expected = -9.81 / rate * (1.0 - math.exp(-2.0 * rate))
    assert population.velocity[0, :, 2].mean() == pytest.approx(expected, rel=1e-3)


def undamped_cubes():
    tilted = np.array([0.9, 0.3, 0.2, 0.1])
    cubes = [cube(0.2), cube(0.2, tilted), cube(0.5, tilted)]
    return cubes, Population(cubes, World(damping=1.0, ground=Floor(mu_s=0.0, mu_k=0.0)))


def test_an_undamped_bouncing_cube_keeps_its_energy_within_a_hundredth_for_ten_seconds():
    cubes, population = undamped_cubes()
    energies, rising = [], []
    for time in np.arange(0.0008, 10.0, 0.02):
        population.run_until(time)
        # The velocity belongs to the middle of the last step, so the rest is taken there too.
        velocity, after = population.velocity, population.position
        places = np.array([after - 0.0008 * velocity, after])
        spans = places[:, :, EDGES[:, 0]] - places[:, :, EDGES[:, 1]]
        stretches = np.linalg.norm(spans, axis=-1) - cubes[0].a
        of_height = 0.1 * 9.81 * places[..., 2] + 1e5 * np.minimum(places[..., 2], 0.0) ** 2
        kinetic = 0.05 * np.square(velocity).sum(axis=(1, 2))
        energies.append(kinetic + of_height.mean(0).sum(1) + 1000.0 * stretches.prod(0).sum(1))
        rising.append(velocity[..., 2].mean(axis=1) > 0.0)
    assert np.diff(rising, axis=0).sum(axis=0).min() > 20
    np.testing.assert_allclose(np.divide(energies, energies[0]), 1.0, atol=0.01)


def test_the_textbook_energy_of_the_cubes_tenth_second_is_that_of_their_start():
    cubes, population = undamped_cubes()
    start = 0.1 * 9.81 * population.position[..., 2].sum(axis=1)
    times = np.arange(9.0, 10.0, 0.0008)
    track = np.array([population.run_until(time) or population.position for time in times])
    places, velocity = track[1:-1], (track[2:] - track[:-2]) / 0.0016
    spans = places[:, :, EDGES[:, 0]] - places[:, :, EDGES[:, 1]]
    of_springs = 1000.0 * (np.linalg.norm(spans, axis=-1) - cubes[0].a) ** 2
    of_height = 0.1 * 9.81 * places[..., 2] + 1e5 * np.minimum(places[..., 2], 0.0) ** 2
    energy = 0.05 * np.square(velocity).sum(axis=(2, 3)) + of_springs.sum(2) + of_height.sum(2)
    np.testing.assert_allclose(energy.mean(axis=0), start, rtol=0.01)


def dragged(force, ground, seconds):
    """Pull a resting 1 kg with a long soft spring from afar, and return how far it went."""
    depth = 9.81 / 200_000.0 if isinstance(ground, Floor) else ground.resting_depth(9.81)
    position = np.array([[0.0, 0.0, -depth], [1000.0, 0.0, 0.0]])
    rope = Lattice(position, np.array([1.0, math.inf]), np.array([[0, 1]]), 0.0, k=force / 1000.0)
    population = Population([rope], World(damping=1.0, ground=ground))
    population.run_until(seconds)
    return population.position[0, 0, 0]


def test_a_mass_holds_up_to_static_friction_and_then_slides_against_kinetic():
    assert dragged(0.95 * 9.81, Floor(), 1.0) == 0.0
    assert dragged(1.05 * 9.81, Floor(), 1.0) == pytest.approx(0.5 * 0.25 * 9.81, rel=0.01)


@pytest.mark.parametrize(
    ("name", "friction"), [("mattress", 0.7), ("rigid", 0.7), ("soil_peat", 0.5)]
)
def test_the_other_grounds_bear_and_brake_as_their_laws_say(name, friction):
    law = load_ground(name).contact_law()
    population = Population([cube(0.02, dashpot=2.0)], World(ground=law))
    population.run_until(3.0)
    depths = -np.sort(population.position[0, :, 2])[:4]
    assert law.normal_force(depths, 0.0).sum() == pytest.approx(0.8 * 9.81, rel=0.01)
    assert abs(dragged(0.3 * friction * 9.81, law, 1.0)) < 0.01
    assert dragged(2.0 * 9.81, law, 1.0) == pytest.approx(0.5 * (2.0 - friction) * 9.81, rel=0.03)


def test_a_lattice_moves_the_same_in_any_lane_company_width_and_thread():
    robot = Genome.ancestor().lattice()
    alone = Population([robot], World(), width=4)
    crowd = Population([*(cube(0.01 * i, b=0.01) for i in range(37)), robot], World(), threads=2)
    alone.run_until(0.5)
    crowd.run_until(0.3)
    crowd.run_until(0.5)
    assert np.abs(alone.position[0] - robot.position).max() > 0.005
    np.testing.assert_allclose(crowd.position[-1], alone.position[0], atol=1e-5)


def test_a_body_that_blows_up_or_falls_apart_scores_nothing_and_stops_nothing():
    sound = Genome.ancestor().lattice()
    footless = ~(sound.ends == 0).any(axis=1)
    loose = replace(sound, **{n: getattr(sound, n)[footless] for n in ("ends", "a", "b", "c", "k")})
    exploding, melting = replace(sound, k=1e7), replace(sound, k=1e-3, dashpot=0.0, a=0.1 * sound.a)
    gone = distances([exploding, sound, loose, melting], World(), 1.0)
    assert gone == pytest.approx([0.0, distances([sound], World(), 1.0)[0], 0.0, 0.0], abs=1e-12)
    assert gone[1] > 0.0
    assert np.isfinite(trajectories([exploding], World(), 0.2, 0.04).position).all()


def test_a_body_that_is_thrown_above_a_ceiling_scores_nothing():
    walker = Genome.ancestor().lattice()
    thrown = replace(walker, a=1.3 * walker.a, k=5000.0)
    heights = trajectories([walker, thrown], World(), 0.5, 0.5).centre[-1, :, 2]
    assert heights[0] < 0.5 < heights[1]
    free, capped = (distances([walker, thrown], World(), 1.0, ceiling=m) for m in (None, 0.5))
    assert free.all()
    assert capped.tolist() == [free[0], 0.0]


@pytest.mark.parametrize("ends", [[[0, 0]], [[0, 8]], [[0, 1], [1, 0]]])
def test_springs_that_join_no_new_pair_are_refused(ends):
    with pytest.raises(SoftLocomotionError, match="spring"):
        Population([replace(cube(0.0), ends=np.array(ends), a=0.1)], World())
