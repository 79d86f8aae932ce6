import numpy as np
import pytest

from soft_locomotion.ground.soft_law import RigidLaw, SoftLaw
from soft_locomotion.ground.step import Step

LAW = SoftLaw(1000.0, 3000.0, 0.04, 100.0, 40.0, 0.6, 0.9, 0.02, 0.1)


@pytest.mark.parametrize(
    ("depth", "velocity", "newtons"),
    [
        (0.02, 0.0, 37.411),  # (1000 + 2000 * 0.43528) * 0.02
        (0.08, 0.0, 240.0),  # past l_t the stiffness stays at k_max
        (0.04, -0.5, 170.0),  # sinking: c_down
        (0.04, 0.5, 100.0),  # rising: c_up
        (0.04, 5.0, 0.0),  # it never pulls
        (-0.001, -5.0, 0.0),  # nor damps in the air
    ],
)
def test_normal_force_matches_worked_numbers(depth, velocity, newtons):
    assert LAW.normal_force(depth, velocity) == pytest.approx(newtons, abs=1e-3)


def test_friction_rises_from_zero_peaks_near_mu_s_and_settles_at_mu_k():
    speed = np.linspace(0.0, 1.0, 10001)
    coefficient = LAW.friction_coefficient(speed)
    assert coefficient[0] == 0.0
    assert coefficient.max() == pytest.approx(0.9, abs=2e-3)
    assert speed[coefficient.argmax()] == pytest.approx(0.1 / np.sqrt(2), abs=2e-3)
    assert coefficient[-1] == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("velocity", "newtons"), [((1.6, 1.2, -0.5), (-81.6, -61.2, 170.0)), ((0, 0, 0), (0, 0, 120))]
)
def test_a_step_gives_a_heavy_point_the_load_and_friction_against_its_slip(velocity, newtons):
    velocity = np.array(velocity, float)
    step = Step(LAW, np.zeros(0), 0.04, velocity[2], 0.001, implicit=False)
    load = step.load(velocity[2], 0.0, velocity[2])
    assert [*step.friction(load, velocity, velocity, 0.0), load] == pytest.approx(newtons)


def test_rigid_ground_is_known_by_its_class_and_not_by_its_numbers():
    rigid = RigidLaw(0.7)
    assert rigid.with_friction(0.2) == RigidLaw(0.2)
    assert rigid.is_rigid
    assert not SoftLaw(**vars(rigid)).is_rigid
    assert not rigid.scaled(stiffness=0.01).is_rigid


def test_scaling_and_a_new_friction_keep_the_ratios_within_a_law():
    assert LAW.scaled(2.0, 3.0, 0.5) == SoftLaw(2000, 6000, 0.04, 300, 120, 0.3, 0.45, 0.02, 0.1)
    assert (LAW.with_friction(0.2).mu_k, LAW.with_friction(0.2).mu_s) == pytest.approx((0.2, 0.3))
    assert LAW.scaled(friction=0.0).with_friction(0.2).mu_s == 0.2
