"""`ground fit` on a mattress of finite thickness, and on sand. The data come from closed forms."""

import numpy as np
import pytest

from ground_support import MATTRESS, dropped, force, run, table
from soft_locomotion import SoftLocomotionError
from soft_locomotion.cli.main import main
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.fitting.granular_fit import GranularFit
from soft_locomotion.ground.fitting.measurements import Presses
from soft_locomotion.ground.fitting.soft_fit import SoftFit
from soft_locomotion.ground.step import Step

DEPTH = np.linspace(0.004, 0.08, 20)


def choi(depth, sigma_flat, sigma_cone, radius=0.02):
    area, full = np.pi * radius**2, radius * np.tan(np.pi / 3) / 2
    flat = area * full * (1 - np.maximum(0, 1 - depth / full) ** 3) / 3
    return sigma_flat * flat + sigma_cone * (area * depth - flat) / np.cos(np.pi / 3)


def crush(depth, thickness):
    return 1 / (1 - (depth / thickness) ** 4)


def loads(tmp_path, load, depth=DEPTH):
    return table(tmp_path / "loads.csv", "load (N),sinkage (mm)", load, 1000 * depth)


def simulated_load(block, depth):
    """What every backend gives a foot that is held that deep in the block."""
    state = np.zeros(block.law.STATE_SIZE)
    step = Step(block.law, state, depth, 0.0, 1e-4, crush_depth=block.crush_depth)
    return step.load(0.0, 0.0, 0.0)


@pytest.mark.parametrize(
    ("law", "load"),
    [
        ("soft", force(DEPTH, *MATTRESS) * crush(DEPTH, 0.1)),
        ("soft", 1200 * DEPTH * np.exp(DEPTH / 0.05)),
        ("granular", choi(DEPTH, 3e6, 0.4e6) * crush(DEPTH, 0.1)),
    ],
    ids=["our own shape", "another shape", "a bed of sand"],
)
def test_the_written_block_gives_the_measured_curve_and_counts_its_crush_once(
    tmp_path, capsys, law, load
):
    flags = ("--thickness", 0.1, "--size", 1.9, 0.9, "--law", law, "--out", tmp_path)
    values = run(capsys, "fit", loads(tmp_path, load), *flags)
    ground = load_ground(values["ground_file"])
    (block,) = ground.terrain().blocks
    assert (ground.law, block.size, block.base) == ("rigid", (1.9, 0.9, 0.1), 0.0)
    assert block.corners()[:, 0].min() > 0.5  # clear of the robot
    assert simulated_load(block, DEPTH) == pytest.approx(load, rel=0.04)
    standing = values["standing_sinkage_m"]
    assert np.interp(standing, DEPTH, load) == pytest.approx(13.1 * 9.81 / 4, rel=0.03)
    (listed,) = run(capsys, "list", values["ground_file"])["grounds"]
    assert listed["standing_sinkage_m"] == pytest.approx(standing)


def test_the_material_is_found_under_a_ruler_whose_zero_is_unknown():
    load = force(DEPTH, *MATTRESS) * crush(DEPTH, 0.1)
    fit = SoftFit(Presses(load, DEPTH + 0.3, zero=None), size=(2.0, 1.0, 0.1))
    assert fit.zero == pytest.approx(0.3, abs=3e-4)
    assert (fit.ground.k_min, fit.ground.k_max) == pytest.approx(MATTRESS[:2], rel=0.04)


def test_readings_that_stiffen_less_than_the_block_are_said_to_and_taken_for_no_preload():
    fit = SoftFit(Presses(1200 * DEPTH * np.exp(DEPTH / 0.07), DEPTH), size=(2.0, 1.0, 0.1))
    assert (fit.zero, fit.presses.notes) == (0.0, ())
    assert "9% too much: the ground stiffens less" in next(fit.notes())
    assert SoftFit(Presses(1200 * DEPTH, DEPTH), size=(2.0, 1.0, 0.1)).poorly_fitted


def test_a_drop_onto_a_thin_block_gives_the_materials_damping():
    depth = 0.7 * DEPTH
    presses = Presses(force(depth, *MATTRESS) * crush(depth, 0.07), depth)
    drop = dropped(30, 15, 3.0, 0.15, 240, noise=0.0, thickness=0.07)
    fit = SoftFit(presses, drop, size=(2.0, 1.0, 0.07))
    assert (fit.ground.c_down, fit.ground.c_up) == pytest.approx((30, 15), rel=0.03)
    assert fit.damping.stiffness_factor == pytest.approx(1.0, abs=0.02)


def test_a_mattress_higher_than_any_step_of_training_is_said_to_be(tmp_path, capsys):
    given = loads(tmp_path, force(DEPTH, *MATTRESS))
    values = run(capsys, "fit", given, "--thickness", 0.9, "--out", tmp_path)
    assert values["inside_training_range"] is False
    assert values["outside_training"][0].startswith("step 90 cm")
    assert "give --size" in values["notes"][-1]


@pytest.mark.parametrize("radius", [0.02, 0.04])
def test_a_sinkage_test_gives_the_sand_whatever_the_indenter(tmp_path, capsys, radius):
    given = loads(tmp_path, choi(DEPTH, 5e6, 0.4e6, radius))
    flags = ("--law", "granular", "--indenter", 2 * radius, "--out", tmp_path)
    values = run(capsys, "fit", given, *flags)
    ground = load_ground(values["ground_file"])
    assert (ground.sigma_flat, ground.sigma_cone) == pytest.approx((5e6, 0.4e6), rel=0.002)
    assert choi(values["standing_sinkage_m"], 5e6, 0.4e6) == pytest.approx(32.1, rel=0.005)
    assert set(values["undetermined"]) == {"friction", "bulk_density", "c_drag"}
    assert any("not of a foot's size" in note for note in values["notes"]) == (radius > 0.02)


@pytest.mark.parametrize("zero", [0.0, None], ids=["stated zero", "unknown zero"])
def test_the_intervals_hold_the_true_sand_under_noise(zero):
    random, held = np.random.default_rng(1), []
    for _ in range(20):
        truth = random.uniform(1e6, 10e6), random.uniform(0.15e6, 0.6e6)
        noisy = choi(DEPTH, *truth) * random.normal(1.0, 0.02, len(DEPTH))
        fit = GranularFit(Presses(noisy, DEPTH, zero=zero), 0.02)
        found = fit.ground.sigma_flat, fit.ground.sigma_cone
        true = choi(DEPTH, *truth)
        assert choi(DEPTH - fit.zero, *found) == pytest.approx(true, abs=0.03 * true[-1])
        intervals = zip(truth, fit.intervals.values(), strict=True)
        held += [low <= value <= high for value, (low, high) in intervals]
        assert "sigma_cone" not in fit.undetermined
    assert np.mean(held) >= 0.9


def test_what_a_sinkage_test_leaves_open_is_said():
    shallow, deep = np.linspace(0.001, 0.006, 6), np.linspace(0.04, 0.08, 6)
    fit = GranularFit(Presses(choi(shallow, 5e6, 0.4e6), shallow), 0.02)
    assert "heavier" in fit.undetermined["sigma_cone"]
    assert "is a guess" in next(fit.notes(64.0))
    fit = GranularFit(Presses(choi(deep, 1e6, 0.6e6), deep, zero=None), 0.02)
    assert "lighter" in fit.undetermined["sigma_flat"]
    assert fit.ground.sigma_cone == pytest.approx(0.6e6, rel=0.01)


def test_the_law_follows_wongs_dry_sand_past_a_wrong_reading_but_not_a_cubic():
    wong = (0.99 / 0.02 + 1528) * 1000 * DEPTH**1.1 * np.pi * 0.02**2
    fit = GranularFit(Presses(wong * np.where(np.arange(20) == 9, 1.5, 1), DEPTH), 0.02)
    assert (fit.stiffness.outlier, fit.poorly_fitted) == (9, "")
    assert fit.under_foot.resting_depth(62) == pytest.approx(0.0428, rel=0.03)
    with pytest.raises(SoftLocomotionError, match="no ground is written"):
        GranularFit(Presses(2e5 * DEPTH**3, DEPTH), 0.02)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--thickness 20", "--thickness should be in metres"),
        ("--thickness 0", "--thickness should be in metres"),
        ("--thickness 0.05", "80 mm deep, but a block of that size bottoms out at 50 mm"),
        ("--thickness 0.2 --size 200 140", "--size should be in metres"),
        ("--size 2 1", "--size needs --thickness"),
        ("--indenter 0.1", "--indenter needs --law granular"),
        ("--law granular --drop drop.csv", "--drop fits the soft law's damping"),
    ],
)
def test_sizes_that_cannot_be_are_refused_in_one_line(tmp_path, capsys, flags, message):
    given = loads(tmp_path, force(DEPTH, *MATTRESS))
    assert main(["ground", "fit", given, "--out", str(tmp_path), *flags.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.glob("*.yaml"))
