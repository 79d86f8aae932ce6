import functools
import math

import numpy as np
import pytest
from matplotlib.image import imread

from ground_support import MATTRESS, G, dropped, force, presses, run, table
from soft_locomotion.cli.main import main
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import preset_names
from soft_locomotion.ground.files import load_ground
from soft_locomotion.ground.fitting.measurements import Drop, Presses, read_drop, read_presses
from soft_locomotion.ground.fitting.soft_fit import SoftFit


def test_exact_readings_give_the_parameters_back():
    fit = SoftFit(presses())
    assert (fit.ground.k_min, fit.ground.k_max, fit.ground.l_t) == pytest.approx(MATTRESS, 0.005)
    assert set(fit.undetermined) == {"c_down", "c_up", "mu_k", "mu_s"}


@functools.cache
def noisy_fits(noisy):
    """Each of 60 grounds' worst error of force, and whether each interval holds the truth."""
    worst, covered = [], []
    for seed in range(60):
        random = np.random.default_rng([seed, 1])
        k_min = math.exp(random.uniform(math.log(700), math.log(20000)))
        truth = (k_min, k_min * random.uniform(1.0, 3.0), random.uniform(0.01, 0.08))
        deepest = 100.0 / k_min / 1.5
        fit = SoftFit(presses(truth, deepest, 20, 0.02, seed, noisy))
        depth = np.linspace(deepest / 20, deepest, 100)
        fitted = fit.ground.contact_law().normal_force(depth, 0.0)
        worst.append(np.abs(fitted / force(depth, *truth) - 1.0).max())
        pairs = zip(fit.intervals.values(), truth, strict=True)
        covered += [low <= value <= high for (low, high), value in pairs]
    return worst, covered


@pytest.mark.parametrize("noisy", ["load", "sinkage"])
def test_two_percent_of_noise_gives_the_force_curve_back_within_five(noisy):
    assert max(noisy_fits(noisy)[0]) < 0.05


@pytest.mark.parametrize("noisy", ["load", "sinkage"])
def test_the_intervals_of_noisy_fits_hold_the_truth(noisy):
    assert np.mean(noisy_fits(noisy)[1]) > 0.9


def test_readings_that_stop_short_of_the_bend_leave_k_max_and_l_t_open():
    fit = SoftFit(presses(deepest=0.02, noise=0.02))
    assert "heavier" in fit.undetermined["k_max"]
    assert fit.intervals["l_t"][1] == math.inf
    assert "k_min" not in fit.undetermined
    assert "heaviest load" in next(fit.notes(walking_load=64.0))


def test_readings_that_begin_near_the_bend_leave_k_min_open():
    depth = np.linspace(0.022, 0.08, 6)
    assert "lighter" in SoftFit(Presses(force(depth, *MATTRESS), depth)).undetermined["k_min"]


def test_readings_close_together_give_a_plain_spring_and_no_wild_k_min():
    fit = SoftFit(Presses(np.array([20.0, 21.5, 23.0]), np.array([0.0101, 0.0107, 0.0113])))
    assert fit.ground.k_min == fit.ground.k_max == pytest.approx(2008, rel=0.01)
    assert "k_min" in fit.undetermined


def test_a_plain_spring_has_no_l_t_and_a_softening_ground_is_a_poor_fit():
    spring = SoftFit(presses((2000.0, 2000.0, 0.03)))
    assert (spring.ground.k_min, spring.ground.k_max) == pytest.approx((2000, 2000))
    assert "plain spring" in spring.undetermined["l_t"]
    assert "softens" in next(SoftFit(presses((3000.0, 1500.0, 0.05))).notes())


@pytest.mark.parametrize(
    ("c_down", "c_up", "mass", "height", "rate"),
    [(60, 30, 3.0, 0.1, 240), (15, 5, 2.0, 0.05, 60), (40, 30, 5.0, 0.0, 120)],
    ids=["settles", "bounces", "from the surface"],
)
def test_a_drop_gives_both_dampings(c_down, c_up, mass, height, rate):
    fit = SoftFit(presses(), dropped(c_down, c_up, mass, height, rate, noise=0.0))
    assert (fit.ground.c_down, fit.ground.c_up) == pytest.approx((c_down, c_up), rel=0.01)
    assert not list(fit.notes())
    assert not {"c_down", "c_up"} & set(fit.undetermined)


@pytest.mark.parametrize("zero", [0.0, -0.001, 0.005])
def test_a_noisy_drop_has_the_truth_within_its_intervals_wherever_its_zero_is(zero):
    drop = dropped(15, 5, 2.0, 0.05, 60)
    fit = SoftFit(presses(noise=0.02), Drop(drop.time, drop.sinkage + zero, drop.mass))
    assert 11 < fit.intervals["c_down"][0] < 15 < fit.intervals["c_down"][1] < 21
    assert 0 < fit.intervals["c_up"][0] < 5 < fit.intervals["c_up"][1] < 9


def test_a_drop_in_the_wrong_unit_is_refused():
    drop = dropped(60, 30, 3.0, 0.1, 60)
    with pytest.raises(SoftLocomotionError, match="no damping explains"):
        SoftFit(presses(), Drop(drop.time, 10 * drop.sinkage, drop.mass))


def test_a_ball_that_never_rises_leaves_c_up_open():
    fit = SoftFit(presses(), dropped(400, 200, 3.0, 0.02, 120))
    assert fit.ground.c_down == pytest.approx(400, rel=0.1)
    assert "c_up" in fit.undetermined


def test_fit_writes_a_ground_file_and_a_plot(tmp_path, capsys):
    given, drop = presses(), dropped(60, 30, 3.0, 0.1, 120)
    loads = table(tmp_path / "a: #b.csv", "Load (kg),depth cm", given.load / G, 100 * given.sinkage)
    log = table(tmp_path / "drop.csv", "t [ms],height_mm", 1000 * drop.time, -1000 * drop.sinkage)
    flags = ("--drop", log, "--drop-mass", 3, "--friction", 0.8, "--out", tmp_path / "bed.yaml")
    values = run(capsys, "fit", loads, *flags)
    ground = load_ground(tmp_path / "bed.yaml")
    for name, value in {"k_min": 1500, "k_max": 3000, "l_t": 0.03, "c_down": 60}.items():
        assert getattr(ground, name) == values[name] == pytest.approx(value, rel=0.05)
    assert (ground.origin, ground.mu_k) == ("measured", 0.8)
    assert ground.description.endswith("a: #b.csv.")
    assert values["inside_training_range"]
    assert imread(values["plot"]).shape[1] > 1000


def test_a_ground_softer_than_training_is_said_to_be_and_no_file_is_lost(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    given = presses((150.0, 300.0, 0.05), 0.2)
    table(tmp_path / "duvet.csv", "force_N,sinkage [m]", given.load, given.sinkage)
    assert main(["ground", "fit", "duvet.csv"]) == 0
    assert "OUTSIDE the range that go1_soft was trained on: k_min 1" in capsys.readouterr().out
    (tmp_path / "duvet.yaml").write_text("mine")
    assert main(["ground", "fit", "duvet.csv"]) == 2
    assert (tmp_path / "duvet.yaml").read_text() == "mine"


def test_an_unloaded_first_reading_is_the_zero_and_downward_may_be_negative(tmp_path):
    path = table(tmp_path / "t.csv", "load N,depth mm", [0, 1, 10, 20, 30], [50, 50, 45, 40, 35])
    given = read_presses(path)
    assert given.sinkage == pytest.approx([0.005, 0.01, 0.015])
    assert len(given.notes) == 2


@pytest.mark.parametrize(
    ("load", "sinkage", "message"),
    [
        ([0, 10, 20, 20], [0, 5, 9, 10], "three different loads"),
        ([10, 20, 30], [5, -9, 12], "line 3: the sinkage has the opposite sign"),
        ([10, 20, 30], [12, 9, 5], "does not grow"),
        ([10, 20, 30], [5, 5, 5], "does not grow"),
        ([10, 20, 30], [5000, 9000, 12000], "line 2: no ground sinks 5 m under 10 N"),
    ],
)
def test_readings_that_no_ground_gives_are_refused(tmp_path, load, sinkage, message):
    with pytest.raises(SoftLocomotionError, match=message):
        read_presses(table(tmp_path / "t.csv", "load N,depth mm", load, sinkage))


def test_a_drop_needs_its_mass_a_clock_that_advances_and_the_way_down(tmp_path):
    path, time, depth = tmp_path / "t.csv", np.arange(10.0), np.arange(10.0)
    weighed = read_drop(table(path, "t s,depth mm,mass g", time, depth, [2500] * 10))
    assert weighed.mass == pytest.approx(2.5)
    for columns, mass, message in [
        ((time, depth), None, "--drop-mass"),
        ((time, depth), 0.0, "0.01 to 100 kg"),
        ((time // 2, depth), 1.0, "line 3: the time does not advance"),
        ((time, -depth), 1.0, "needs the way down"),
    ]:
        with pytest.raises(SoftLocomotionError, match=message):
            read_drop(table(path, "t s,depth mm", *columns), mass)


def test_list_gives_each_presets_sinkage_under_a_quarter_of_the_robot(capsys):
    grounds = {ground["name"]: ground for ground in run(capsys, "list")["grounds"]}
    assert list(grounds) == preset_names("grounds")
    load = 13.1 * G / 4
    assert grounds["soil_peat"]["standing_sinkage_m"] == pytest.approx(load / 56840, rel=0.01)
    bed = grounds["mattress"]
    carried = force(bed["standing_sinkage_m"], bed["k_min"], bed["k_max"], bed["l_t"])
    assert carried == pytest.approx(load, rel=0.01)


def test_plot_draws_every_law_and_a_terrains_patches(tmp_path, capsys):
    everything = run(capsys, "plot", "--out", tmp_path)
    assert {"rigid", "mattress", "soil_concrete"} <= set(everything["grounds"])
    one = run(capsys, "plot", "mattress_on_floor", "--out", tmp_path / "one.png")
    assert one["grounds"] == ["mattress_on_floor", "mattress_on_floor, block 1"]
    assert (imread(everything["plot"]) != imread(one["plot"])).any()
    assert main(["ground", "plot", "--out", str(tmp_path / "one.pdf")]) == 2


def test_a_rulers_zero_is_found_when_the_heaviest_load_comes_first(tmp_path):
    path = table(tmp_path / "t.csv", "load (kg),depth (mm)", [8, 4, 2, 1, 0], [50, 39, 31, 26, 20])
    assert read_presses(path).sinkage == pytest.approx([0.03, 0.019, 0.011, 0.006])
