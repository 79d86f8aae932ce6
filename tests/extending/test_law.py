"""A contact law from outside the package, as `examples/toy_law.py` adds it."""

import dataclasses
import runpy

import numpy as np
import pytest

from physics import STAND, WEIGHT, hold, run
from soft_locomotion import SoftLocomotionError
from soft_locomotion.evaluation.conditions import Condition
from soft_locomotion.evaluation.training_range import outside_training
from soft_locomotion.ground import files
from soft_locomotion.ground.laws import ContactLaw, Normal
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.lattice.model import Lattice, World
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.studies.soft_robots.population import Population
from support import ROOT

BACKENDS = ["native", "mujoco"]


@pytest.fixture(scope="module")
def example():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "_LAWS", dict(files._LAWS))
        yield runpy.run_path(str(ROOT / "examples" / "toy_law.py"))


@pytest.fixture(scope="module")
def foam(example):
    return files.parse_ground(example["GROUND"], "a test").contact_law()


def creep(load, time):
    """Solve 8000 (depth - dent) + 150 depth' = load and dent' = load / 4000 - dent, once calm."""
    return load / 8000 + load / 4000 * (1.0 - np.exp(-time) / (1.0 - 150 / 8000))


def mass_on(law, seconds):
    """Return how deep 1 kg has sunk in the lattice engine. A slack spring joins it to a post."""
    position = np.array([[0.0, 0.0, 0.0], [0.0, 0.0, 1.0]])
    lattice = Lattice(position, np.array([1.0, np.inf]), np.array([[0, 1]]), 1.0, k=0.0)
    population = Population([lattice], World(ground=law))
    population.run_until(seconds)
    return -population.position[0, 0, 2]


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_robot_sinks_into_the_foam_as_the_closed_form_says(example, backend):
    expected = creep(WEIGHT / 4, np.array([1.0, 2.0]))
    assert example["sinkage"](backend, 2) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("backend", BACKENDS)
def test_its_default_friction_is_coulombs(foam, backend):
    simulator = make_simulator(backend, 1, 0.01, body_contact=False)
    simulator.place(Scene(foam.with_friction(0.1), slope=0.3), Start.resting(STAND))
    last = run(simulator, hold(kp=100.0, kd=3.0), 0.5)[-1]
    force = last.foot_force[0].sum(axis=0)
    uphill = force @ np.array([1.0, 0.0, 0.3]) / np.hypot(1.0, 0.3)
    assert uphill == pytest.approx(0.1 * last.foot_load.sum(), rel=0.005)


def test_a_mass_of_a_lattice_sinks_into_it_likewise(foam):
    assert mass_on(foam, 2.0) == pytest.approx(creep(9.81, 2.0), rel=0.005)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_dent_outlasts_a_change_of_parameters_but_not_of_law(foam, backend):
    simulator = make_simulator(backend, 2, 0.01, body_contact=False)
    quick, lasting = (dataclasses.replace(foam, dent_time=time) for time in (0.05, 1e3))
    soil = files.load_ground("soil_peat").contact_law()
    simulator.place(Scene(quick), Start.resting(STAND))
    run(simulator, hold(), 0.3)
    simulator.change(Scene(MixedLaw([lasting, soil], np.arange(2))))
    run(simulator, hold(), 0.01)
    simulator.change(Scene(lasting))
    dented, fresh = -run(simulator, hold(), 0.5)[-1].foot_clearance.mean(axis=1)
    assert fresh == pytest.approx(WEIGHT / 4 / 8000, rel=0.05)
    assert dented > 2.0 * fresh


def test_its_ground_files_are_checked_and_can_be_patches(example, foam):
    patch = {"ground": example["GROUND"], "x": [0, 1], "y": [0, 1]}
    floor = files.parse_ground({"law": "rigid", "friction": 0.7, "patches": [patch]}, "a test")
    assert floor.terrain().laws == (foam,)
    for key, value, cause in [
        ("stiffness", 0, "greater than 0"),
        ("dent_time", 0.001, "greater than or equal to 0.01"),
        ("dent_tim", 1, "did you mean 'dent_time'"),
    ]:
        with pytest.raises(SoftLocomotionError, match=f"{key}.*{cause}"):
            files.parse_ground(example["GROUND"] | {key: value}, "a test")
    with pytest.raises(SoftLocomotionError, match="needs a new name"):
        files.add_law("soft", type(foam))


def test_a_policy_that_was_trained_on_a_law_can_be_used_without_it(example, foam, policy):
    def outside(focus):
        provenance = policy.metadata.provenance.model_copy(update={"recipe": {"ground": focus}})
        metadata = policy.metadata.model_copy(update={"provenance": provenance})
        return outside_training(metadata, Condition("foam", foam))

    unknown = example["GROUND"] | {"law": "jelly"}
    patched = example["GROUND"] | {"patches": [{"ground": unknown, "x": [0, 1], "y": [0, 1]}]}
    assert outside({"focus": example["GROUND"]}) == []
    assert outside({"focus": unknown}) == outside({"focus": patched}) == outside({})
    assert "stiffness 8000" in outside({})[0]


def spring_law(stiffness_of):
    @dataclasses.dataclass(frozen=True)
    class Spring(ContactLaw):
        k: float = 4000.0
        c: float = 200.0
        mu: float = 0.5

        STIFFNESSES, DAMPINGS, FRICTIONS = ("k",), ("c",), ("mu",)

        def normal(self, depth, velocity, state):
            return Normal(depth, stiffness_of(self.k, depth), self.c, self.c)

    return Spring()


def test_a_law_that_changes_without_a_change_to_its_class_is_compiled_again():
    factors = []
    law = spring_law(lambda k, depth: factors[-1] * k)
    for factor in (1.0, 2.0):
        factors.append(factor)
        simulator = make_simulator("native", 1, 0.01, body_contact=False)
        simulator.place(Scene(law), Start.resting(STAND))
        depth = -run(simulator, hold(), 2.0)[-1].foot_clearance.mean()
        assert depth == pytest.approx(WEIGHT / 4 / (4000 * factor), rel=0.005)
        assert mass_on(law, 1.0) == pytest.approx(9.81 / (4000 * factor), rel=0.005)


def test_powers_logarithms_and_comparisons_compile_to_what_numpy_gives():
    def stiffness_of(k, depth):
        factor = np.log(3.0 + (100.0 * depth - 1.0) ** 3) * (1.2 + depth) ** 1.5
        return k * np.where(depth >= 0.001, factor, 0.1) * np.where(depth <= 1.0, 1.0, 0.1)

    law = spring_law(stiffness_of)
    assert mass_on(law, 1.0) == pytest.approx(law.resting_depth(9.81), rel=1e-3)


@pytest.mark.parametrize(
    ("stiffness_of", "cause"),
    [
        (lambda k, depth: k if depth > 0.01 else 2 * k, "use np.where"),
        (lambda k, depth: k if depth == 0.01 else 2 * k, "use np.where"),
        (lambda k, depth: k * np.arctan(depth), "arctan.*may use.*tanh"),
    ],
)
def test_a_law_that_cannot_be_compiled_is_refused_with_the_cause(stiffness_of, cause):
    scene = Scene(spring_law(stiffness_of))
    with pytest.raises(SoftLocomotionError, match=f"Spring cannot be compiled: .*{cause}"):
        make_simulator("native", 1, 0.01).place(scene, Start.resting(STAND))


@pytest.mark.parametrize(
    ("name", "value", "cause"), [("DAMPINGS", ("b",), "DAMPINGS"), ("STATE_SIZE", 7, "at most 6")]
)
def test_a_class_that_the_engines_cannot_hold_is_refused(name, value, cause):
    kind = type("Odd", (type(spring_law(None)),), {name: value})
    with pytest.raises(SoftLocomotionError, match=f"Odd.*{cause}"):
        files.add_law("odd", kind)
