"""The granular law under a point mass, against closed forms and figures worked out by hand."""

import numpy as np
import pytest

from soft_locomotion.ground import files
from soft_locomotion.ground.granular_law import GranularLaw
from soft_locomotion.ground.step import Step

G = 9.81
STEPS = [0.0025, 0.001, 0.0002]
SAND = GranularLaw(1e6, 0.6e6)
# With sigma_flat = sigma_cone / cos(60 degrees), the force is K z.
EVEN, K = GranularLaw(1e6, 0.5e6, bulk_density=0.0), 1e6 * np.pi * 0.02**2


class Point:
    """Masses, kg, that begin at the surface with a (3, n) velocity, m/s."""

    def __init__(self, law, mass, time_step, velocity=((0.0,), (0.0,), (0.0,))):
        self.law, self.mass, self.time_step = law, mass, time_step
        self.velocity = np.array(velocity, float)
        self.position, self.force = np.zeros((2, *self.velocity.shape))
        self.state = np.zeros((law.STATE_SIZE, self.velocity.shape[1]))
        self.work = 0.0  # J that the ground has done

    @property
    def depth(self):
        return -self.position[2]

    def push(self, force, seconds):
        mobility = self.time_step / self.mass
        for _ in range(round(seconds / self.time_step)):
            step = Step(self.law, self.state, self.depth, self.velocity[2], self.time_step)
            free = self.velocity + mobility * np.reshape(force, (3, -1))
            load = step.load(free[2], mobility, step.sprung(free[2], mobility))
            self.force = np.array([*step.friction(load, self.velocity, free, mobility), load])
            self.velocity = free + mobility * self.force
            self.state = step.next_state(self.velocity, load)
            self.position += self.velocity * self.time_step
            self.work += (self.force * self.velocity).sum(axis=0) * self.time_step
        return self

    def move(self, travel, seconds):
        """Go that far at a steady speed, whatever the ground does. Return the last force."""
        self.mass, self.velocity = 1e9, np.reshape(travel, (3, 1)) / seconds
        return self.push((0, 0, 0), seconds).force[:, 0]


@pytest.mark.parametrize(
    ("sigmas", "force_at_20_mm", "depths_mm"),
    [
        ((1e6, 0.15e6), 12.6, [68.8, 151.0]),
        ((5e6, 0.4e6), 50.6, [7.0, 31.4]),
        ((10e6, 0.6e6), 94.0, [2.9, 7.2]),
    ],
)
def test_a_disc_of_2_cm_sinks_as_chois_equations_say(sigmas, force_at_20_mm, depths_mm):
    law = GranularLaw(*sigmas)
    assert Point(law, 1.0, 0.0025).move((0, 0, -0.02), 2.0)[2] == pytest.approx(
        force_at_20_mm, 0.004
    )
    assert [1000 * law.resting_depth(load) for load in (31, 62)] == pytest.approx(
        depths_mm, abs=0.06
    )


def test_the_cone_is_full_at_17_mm_and_weighs_22_g():
    assert SAND.added_mass(np.array([0.0173, 0.1])) == pytest.approx(0.0223, abs=5e-5)
    assert SAND.added_mass(0.015) < 0.999 * SAND.added_mass(0.1)


def test_the_drag_at_first_touch_grows_with_the_square_of_the_speed():
    weightless = GranularLaw(1e-9, 1e-9, k_floor=1e9)
    for speed in (1.0, 3.0):
        drag = Point(weightless, 1.0, 1e-6).move((0, 0, -2e-5 * speed), 2e-5)[2]
        assert drag == pytest.approx(66.5 * speed**2, rel=0.01)


@pytest.mark.parametrize("time_step", STEPS)
def test_the_inertial_terms_slow_a_mass_as_their_integral_says(time_step):
    """(M + m) v' = -c_drag m' v^2 leaves the share (1 + m / M)^-c_drag of the speed."""
    speeds = np.array([1.0, 2.0, 5.0])
    point = Point(GranularLaw(1e-9, 1e-9), 3.0, time_step, [0 * speeds, 0 * speeds, -speeds])
    kept = -point.push((0, 0, 0), 0.04).velocity[2] / speeds
    # The error is of the first order in the travel of one step.
    assert (np.abs(kept - (1 + 0.0223 / 3.0) ** -17.2) < 3e-4 + 2.0 * speeds * time_step).all()


def test_a_point_that_speeds_up_carries_the_cone_along():
    point = Point(GranularLaw(1e-9, 1e-9), 0.1, 0.0002)
    point.move((0, 0, -0.03), 0.1)
    point.mass = 0.1
    assert point.push((0, 0, -1.0), 0.01).force[2] == pytest.approx(0.0223 / 0.1223, rel=0.01)


@pytest.mark.parametrize("time_step", STEPS)
def test_a_falling_mass_stops_where_its_energy_is_spent_and_stays_there(time_step):
    mass, speeds = 3.0, np.array([0.0, 1.0, 3.0])
    point = Point(EVEN, mass, time_step, [0 * speeds, 0 * speeds, -speeds])
    deepest = (mass * G + np.sqrt((mass * G) ** 2 + K * mass * speeds**2)) / K
    depths = np.array([point.push((0, 0, -mass * G), 0.01).depth for _ in range(30)])
    assert depths.max(axis=0) == pytest.approx(deepest, rel=0.002 + 3 * time_step)
    assert depths[-1] == pytest.approx(deepest, abs=0.001)


def test_a_footprint_stays_while_the_foot_is_in_it():
    point = Point(EVEN, 1.0, 0.0025)
    point.move((0, 0, -0.05), 1.0)
    assert point.move((0.015, 0, 0.03), 0.2)[2] == 0.0
    assert point.move((-0.015, 0, -0.029), 0.2)[2] == 0.0
    assert point.move((0, 0, -0.002), 0.2)[2] == pytest.approx(K * 0.051, rel=0.01)


@pytest.mark.parametrize(
    "way", [[(0.1, 0, 0)], [(0, 0, 0.03), (0, 0, -0.03)]], ids=["aside", "out"]
)
def test_a_foot_that_has_left_its_footprint_meets_fresh_ground(way):
    point = Point(EVEN, 1.0, 0.0025)
    point.move((0, 0, -0.05), 0.2)
    for travel in [(0, 0, 0.03), *way]:
        point.move(travel, 0.2)
    assert point.move((0, 0, -0.002), 0.2)[2] == pytest.approx(K * 0.022, rel=0.01)


@pytest.mark.parametrize("speed", [0.05, 2.0])
def test_a_buried_foot_and_shin_plough_without_load_as_resistive_force_theory_says(speed):
    beta, gamma = np.pi / 2, 0.0  # an upright face that moves sideways, in Li's generic fit
    alpha = -0.124 * np.cos(2 * beta + gamma) + 0.253 * np.cos(gamma)
    alpha += 0.007 * np.cos(gamma - 2 * beta) + 0.088 * np.sin(2 * beta)
    point = Point(SAND, 1.0, 0.0025)
    point.move((0, 0, -0.08), 0.2)
    point.move((0, 0, 0.02), 0.2)
    # A ball of 4 cm whose centre is 4 cm deep, and the top 2 cm of a shin that is 2 cm wide.
    areas, depths = np.array([np.pi * 0.02**2, 0.02 * 0.02]), np.array([0.04, 0.01])
    total = areas @ (alpha * 1.2e6 * depths + 570 * speed**2)
    force = point.move(np.array([0.6, 0.8, 0]) * speed * 0.1, 0.1)
    assert force == pytest.approx(-total * np.array([0.6, 0.8, 0]), rel=0.001)


def test_a_foot_that_barely_sinks_slides_with_coulomb_friction():
    point = Point(GranularLaw(1e8, 1e6, 0.4), 3.0, 0.0025).push((0, 0, -30), 0.2)
    assert -point.push((20, 0, -30), 0.1).force[0] == pytest.approx(0.4 * 30, rel=0.01)


def test_a_shape_twice_as_large_bears_eight_times_the_load_at_twice_the_depth():
    for depth in (0.005, 0.05):
        larger = SAND.for_radius(0.04).normal_force(2 * depth, 0.0)
        assert larger == pytest.approx(8 * SAND.normal_force(depth, 0.0))


def test_chois_ranges_hold_wongs_dry_sand_and_the_presets():
    assert [SAND.resting_depth(n) for n in (31, 62)] == pytest.approx([0.0228, 0.0428], rel=0.06)
    for name, depth in (("sand", 0.04), ("sand_loose", 0.09)):
        law = files.load_ground(name).contact_law()
        assert 1e6 <= law.sigma_flat <= 1e7
        assert 0.15e6 <= law.sigma_cone <= 0.6e6
        assert law.resting_depth(62) == pytest.approx(depth, abs=0.006)


def test_the_energy_test_covers_every_law_in_the_package():
    ours = {name for name, kind in files._LAWS.items() if kind.__module__ == files.__name__}
    assert {files.load_ground(name).law for name in OF_EACH_LAW} == ours - {"lattice"}


OF_EACH_LAW = ["rigid", "mattress", "soil_peat", "sand"]


@pytest.mark.parametrize("time_step", STEPS)
@pytest.mark.parametrize("name", OF_EACH_LAW)
def test_no_law_gives_back_more_work_than_it_was_given(name, time_step):
    """Masses strike grounds of all stiffnesses at up to 5 m/s, and are then shaken about."""
    random, count = np.random.default_rng(0), 200
    law = files.load_ground(name).contact_law().scaled(*10 ** random.uniform(-1, 1, (3, count)))
    law = law.for_radius(random.uniform(0.01, 0.05, count))
    mass, velocity = 10 ** random.uniform(-1, 1, count), random.uniform(-5, 1, (3, count))
    point, most = Point(law, mass, time_step, velocity), -np.inf
    for _ in range(10):
        shake = mass * random.normal([[0], [0], [-G]], 30, (3, count))
        for _ in range(round(0.025 / time_step)):
            most = np.maximum(most, point.push(shake, time_step).work)
            assert point.force[2].min() >= 0.0
    assert most.max() <= 1e-9
    assert np.median(point.work) < -1.0
