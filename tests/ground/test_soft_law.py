import numpy as np
import pytest

from soft_locomotion.ground.soft_law import SoftLaw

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


def test_on_a_slope_the_load_is_along_the_normal_and_friction_opposes_the_slip():
    normal, uphill = np.array([-0.6, 0.0, 0.8]), np.array([0.8, 0.0, 0.6])
    force = LAW.force(0.04, 2.0 * uphill - 0.5 * normal, normal)
    np.testing.assert_allclose(force, 170.0 * normal - 0.6 * 170.0 * uphill)
    np.testing.assert_allclose(LAW.force(0.04, np.zeros(3), normal), 120.0 * normal)
