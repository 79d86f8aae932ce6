import numpy as np
import pytest

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.ground.soil_law import SoilLaw
from soft_locomotion.ground.step import Step

# The paper's Table 1: the upper Young's modulus in kPa, then K_x, B_x, K_y and B_y.
TABLE = {
    "concrete": (30000000, 2604304130, 153097, 3410398265, 175196),
    "wood": (13000000, 1128531790, 100781, 1477839248, 115328),
    "gravel": (200000, 17362028, 12500, 22735988, 14305),
    "sand": (80000, 6944811, 7906, 9094395, 9047),
    "compact_clay": (15000, 1302152, 3423, 1705199, 3917),
    "loose_clay": (3000, 260430, 1531, 341040, 1752),
    "peat": (500, 43405, 625, 56840, 715),
}
LAW = SoilLaw(k_normal=1e5, b_normal=800.0, k_tangent=5e4, b_tangent=100.0, exponent=0.5)


def columns(soil):
    return soil.k_tangent, soil.b_tangent, soil.k_normal, soil.b_normal


def driven(law, state, depth, velocity, implicit=True):
    """Return the force and the next state of a point that is too heavy to be turned aside."""
    step = Step(law, state, depth, velocity[2], 0.001, implicit)
    load = step.load(velocity[2], 0.0, velocity[2])
    force = np.array([*step.friction(load, velocity, velocity, 0.0), load])
    return force, step.next_state(velocity, load)


@pytest.mark.parametrize("name", TABLE)
def test_a_preset_is_its_row_of_the_table_and_so_is_its_modulus(name):
    kilopascals, *row = TABLE[name]
    ground = load_ground(f"soil_{name}")
    assert columns(ground) == tuple(row)
    assert columns(SoilLaw.of_modulus(1000 * kilopascals)) == pytest.approx(row, rel=5e-4)
    assert "elastic" in ground.description
    assert "Loose sand" in ground.description


def test_the_cap_keeps_the_damping_ratio_and_leaves_softer_soils_alone():
    concrete = load_ground("soil_concrete").contact_law()
    assert columns(concrete) == pytest.approx([1e7, 3 * 1e7**0.5] * 2, rel=1e-4)
    assert columns(load_ground("soil_sand").contact_law()) == TABLE["sand"][1:]


@pytest.mark.parametrize(
    ("depth", "velocity", "force"),
    [(0.0004, 0.0, 40.0), (0.0004, -1.0, 56.0), (0.0004, 1.0, 24.0), (0.0004, 3.0, 0), (-1, -9, 0)],
)
def test_the_normal_force_is_equation_3_and_never_pulls(depth, velocity, force):
    assert LAW.normal_force(depth, velocity) == pytest.approx(force)


def test_both_forces_saturate():
    weak = SoilLaw(1e5, 0.0, 5e4, 0.0, max_normal=30.0, max_tangent=4.0)
    assert weak.normal_force(0.01, 0.0) == 30.0
    assert driven(weak, np.array([0.0, 0.01]), 0.01, np.zeros(3))[0] == pytest.approx([0, -4, 30])


def test_a_dragged_point_sticks_then_slips_and_takes_its_anchor_along():
    stretch, forces = np.zeros(2), []
    for speed in [0.001] * 1000 + [-0.001] * 500:  # 1 mm out and 0.5 mm back, under 40 N
        force, stretch = driven(LAW, stretch, 0.0004, np.array([speed, 0.0, 0.0]))
        forces.append(force[0])
    assert forces[199] == pytest.approx(-5e4 * 0.0002 - 100 * 0.001)  # Eq. 2
    assert forces[999] == pytest.approx(-0.5 * 40.0)
    assert forces[1399] == pytest.approx(100 * 0.001)  # the anchor trailed by 0.4 mm
    _, airborne = driven(LAW, stretch, -0.001, np.array([1.0, 0.0, 0.0]))
    assert not airborne.any()


def test_a_mixture_gives_each_robot_its_own_law():
    mixture, velocity = MixedLaw([RigidLaw(0.7), LAW], np.arange(2)), np.c_[[0.3, 0.0, -0.1]]
    forces = driven(mixture, np.zeros((2, 2)), np.full(2, 0.0004), velocity, implicit=False)[0].T
    assert mixture.is_rigid.tolist() == [True, False]
    assert forces == pytest.approx(np.array([[-560.0, 0.0, 800.0], [-20.8, 0.0, 41.6]]))


def test_a_soil_file_needs_its_modulus_or_all_four_columns(tmp_path):
    path = tmp_path / "garden.yaml"
    path.write_text("law: Soil\nyoung_modulus: 5e5\nb_normal: 10\nmax_tangent: 25\n")
    law = load_ground(path).contact_law()
    assert (law.k_normal, law.b_normal, law.max_tangent) == pytest.approx((56840, 10, 25), rel=1e-4)
    path.write_text("law: soil\nk_normal: 5e5\n")
    with pytest.raises(SoftLocomotionError, match="'b_normal' is missing; give it, or young_mod"):
        load_ground(path)
