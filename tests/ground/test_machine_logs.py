"""Testing machines' and trackers' logs. The layouts are theirs, and the numbers are computed."""

import itertools
import shlex

import numpy as np
import pytest

from ground_support import MATTRESS, G, dropped, force, presses, run, table
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.ground.fitting.measurements import Drop, Presses, read_drop, read_presses
from soft_locomotion.ground.fitting.soft_fit import SoftFit


def newtons(mm):
    return force(np.maximum(mm, 0.0) / 1000, *MATTRESS)


def stroke(*stops, step=2.0):
    """Travel in mm through those stops, and its load: lower on the way back and on tired foam."""
    legs = [
        np.linspace(a, b, round(abs(b - a) / step) + 1)[1:] for a, b in itertools.pairwise(stops)
    ]
    mm = np.concatenate([[stops[0]], *legs])
    before = np.maximum.accumulate(mm)
    share = np.where(np.diff(mm, prepend=-99) < 0, 0.6, np.where(mm < before, 0.85, 1.0))
    return mm, share * newtons(mm)


def noise(size, like, seed=0):
    return size * np.random.default_rng(seed).standard_normal(len(like))


@pytest.fixture
def fitted(tmp_path):
    def fitted(mm, load, header="Time (s),Displacement (mm),Force (N)"):
        columns = [0.1 * np.arange(len(mm)), mm, load][2 - header.count(",") :]
        return SoftFit(read_presses(table(tmp_path / "log.csv", header, *columns)))

    return fitted


def assert_is_the_mattress(fit, within=0.02):
    assert (fit.ground.k_min, fit.ground.k_max, fit.ground.l_t) == pytest.approx(MATTRESS, within)
    assert not fit.poorly_fitted


COURSES = {
    "loop": (2, 40, 2),
    "approach": (-4, 40),
    "long approach": (-150, 40),
    "preload": (2.8, 40.8),
    "three cycles": (-6, 40, -6, 40.1, -8, 40, -6),
    "growing cycles": (0, 10, 0, 20, 0, 40, 0),
    "backs off first": (-2, -10, 40, 0),
}


@pytest.mark.parametrize("step", [2.0, 0.05])
@pytest.mark.parametrize("course", COURSES)
def test_a_machines_course_gives_the_ground_of_its_first_loading(fitted, course, step):
    mm, load = stroke(*COURSES[course], step=step)
    fit = fitted(mm - mm[0], load)
    assert_is_the_mattress(fit)
    assert fit.stiffness.outlier is None


@pytest.mark.parametrize("course", ["approach", "preload", "three cycles"])
@pytest.mark.parametrize(("size", "step"), [(0.03, 1.0), (0.3, 0.05), (2.0, 0.01)])
def test_a_load_cells_noise_does_not_move_the_zero(fitted, course, size, step):
    mm, load = stroke(*COURSES[course], step=step)
    fit = fitted(mm - mm[0] + noise(0.002, mm, 1), load + noise(size, mm))
    assert_is_the_mattress(fit, 0.08)
    assert fit.intervals["k_min"][0] < 1500 < fit.intervals["k_min"][1]


@pytest.mark.parametrize("tare", [0.02, -0.7, 3.0])
@pytest.mark.parametrize(("start", "down", "push"), [(0, -1, -1), (0, 1, -1), (412.5, -1, 1)])
def test_a_tare_and_any_signs_and_origin_give_the_same_ground(fitted, tare, start, down, push):
    mm, load = stroke(-6, 40, 0, step=1.0)
    assert_is_the_mattress(fitted(start + down * (mm + 6), push * (load + tare)))


@pytest.mark.parametrize("step", [1.0, 0.05])
def test_a_pause_and_a_travel_that_is_reset_at_the_preload_change_nothing(fitted, step):
    mm, load = stroke(-5, 40, step=step)
    mm = np.where(mm < 2.99, mm + 5, mm - 3)
    relaxing = load[-1] * np.linspace(0.97, 0.8, 15)
    assert_is_the_mattress(fitted(np.append(mm, [mm[-1]] * 15), np.append(load, relaxing)))


BY_HAND = "sinkage (mm),load (N)"
WEIGHED = np.array([3.1, 5.9, 8.2, 10.4, 14.3, 17.5, 20.4, 23.1, 27.6, 32.7, 39.2])


@pytest.mark.parametrize("off", [-4.0, -1.0, 3.0, 100.0])
def test_a_ruler_whose_zero_is_off_is_corrected_and_the_note_says_by_how_much(fitted, off):
    fit = fitted(WEIGHED + off, newtons(WEIGHED), BY_HAND)
    assert_is_the_mattress(fit)
    assert f"where the table has {off:.1f} mm" in list(fit.notes())[-1]


@pytest.mark.parametrize(
    "order",
    [[*range(11)] * 3, sorted([*range(11)] * 3), [4, 9, 0, 7, 2, 10, 5, 1, 8, 3, 6]],
    ids=["three series", "each thrice", "shuffled"],
)
def test_every_row_of_a_table_without_unloading_counts(tmp_path, order):
    mm = WEIGHED[order] + noise(0.2, order)
    given = read_presses(table(tmp_path / "t.csv", BY_HAND, mm, newtons(WEIGHED[order])))
    assert given.load == pytest.approx(newtons(WEIGHED[order]), 1e-5)
    assert not given.notes


@pytest.mark.parametrize(("row", "factor"), [(0, 2.0), (2, 2.2), (6, 0.5), (10, 1.5)])
def test_one_slip_of_the_pen_is_named_and_left_out(fitted, row, factor):
    mm = WEIGHED * np.where(np.arange(11) == row, factor, 1.0)
    fit = fitted(mm, newtons(WEIGHED), BY_HAND)
    assert_is_the_mattress(fit)
    assert f"at {mm[row]:.3g} mm lies far from" in list(fit.notes())[-1]


def test_the_intervals_hold_the_truth_when_the_zero_is_a_little_off():
    held = []
    for seed in range(30):
        given = presses(noise=0.02, seed=seed)
        off = 0.0005 * np.random.default_rng([seed, 2]).standard_normal()
        fit = SoftFit(Presses(given.load, given.sinkage + off))
        held.append(fit.intervals["k_min"])
    low, high = np.transpose(held)
    assert np.sum((low < 1500) & (high > 1500)) >= 27
    assert np.median(high / low) < 1.6


@pytest.mark.parametrize(
    "load", [6 * WEIGHED**0.8, 25 * np.tanh(WEIGHED / 6) + 0.06 * WEIGHED**2], ids=["skin", "foam"]
)
def test_a_ground_that_softens_is_not_blamed_on_the_zero_or_on_a_reading(fitted, load):
    fit = fitted(WEIGHED, load, BY_HAND)
    assert (fit.zero, fit.stiffness.outlier, fit.poorly_fitted) == (0.0, None, "the loads")
    assert "softens with depth" in next(fit.notes())


def test_a_preload_past_the_bend_leaves_k_min_open(fitted):
    mm, load = stroke(32, 60)
    fit = fitted(mm - 32, load)
    assert fit.intervals["k_min"][0] < 1500
    assert "lighter" in fit.undetermined["k_min"]


def test_what_holds_no_ground_is_refused_with_its_cause(fitted):
    with pytest.raises(SoftLocomotionError, match="only falls with time"):
        fitted(*stroke(40, 0))
    mm = np.arange(0.0, 40.0, 0.1)
    with pytest.raises(SoftLocomotionError, match="softens with depth"):
        fitted(mm, 100 * np.tanh(mm / 4) + mm)


ROWS = [(t, mm, newtons(mm)) for t, mm in enumerate(np.arange(0.0, 41.0, 2.0))]


def rows(form, part=slice(None)):
    return "".join(
        form.format(
            t=t, mm=mm, n=n, down=-mm, pull=-n, kn=n / 1000, inch=mm / 25.4, lbf=n / 4.44822
        )
        + "\n"
        for t, mm, n in ROWS[part]
    )


MTS_BLOCK = (
    "\nData Acquisition\t\t\tTime:\t10.5\ts\t1/2/2026 10:00\n"
    "Running Time\tAxial Displacement\tAxial Force\tAxial Force Command\ns\tin\tlbf\tlbf\n"
)
MTS_ROW = "{t}\t{inch:.5f}\t{lbf:.4f}\t{t}"
RESULTS = (
    "Results Table 1\n,Maximum Force,Displacement at Maximum Force,Force at Break\n,(N),(mm),(N)\n"
)
RESULTS += '"1","120","40","7"\n"2","121","41","8"\n"3","119","39","9"\n\n'
UNIVERSAL = (
    "1,Time,Displacement,Force,Compressive displacement,Compressive strain (Displacement)\n"
    ",(s),(mm),(kN),(mm),(%)\n" + rows('"","{t}","{down}","{kn:.5f}","{mm}","{t}"')
)
EXPORTS = {
    "Bluehill 2": 'Dimension : Width,"13.4",mm\nMaximum Load,120,N\n\n'
    "Time,Extension,Load,Compressive extension,Compressive load,Cycle Count\n"
    "(sec),(mm),(N),(mm),(N),\n" + rows("{t},{down},{pull:.3f},{mm},{n:.3f},0"),
    "Bluehill Universal": RESULTS + UNIVERSAL,
    "results below": UNIVERSAL + RESULTS,
    "two specimens": UNIVERSAL + "\n2" + UNIVERSAL[1:],
    "Bluehill in Polish": "Czas;Przemieszczenie;Obciążenie\n(s);(mm);(N)\n"
    + rows('"{t}";"{mm}";"{n:.4f}"').replace(".", ","),
    "testXpert": '"Vorkraft"\t2\t"N"\n"Prüfzeit"\t"Standardkraft"\t"Traversenweg absolut"\t'
    '"Standardweg"\n"s"\t"N"\t"mm"\t"mm"\n' + rows("{t}\t{n:.3f}\t1{mm:04.1f}\t{mm}"),
    "testXpert in English": '"Standard travel";"Standard force"\n"mm";"N"\n' + rows("{mm};{n:.4f}"),
    "MTS 793": "MTS793|MPT|ENU|1|2|.|/|:|1|0|0|A\n"
    + MTS_BLOCK.join(["", rows(MTS_ROW, slice(9)), rows(MTS_ROW, slice(9, None))]),
    "TestSuite": "Test: Foam\n\nCrosshead \tLoad \tTime \nmm\tkN\tsec\n"
    + rows("{mm}\t{kn:E}\t{t}"),
    "Trapezium": '"Time","Force","Stroke"\n"sec","N","mm"\n' + rows('"{t}","{n:.3f}","{mm}"'),
    "Trapezium in Japanese": (
        '"名前:","直径","高さ",\n"単位:","mm","mm",\n" 1 - 1","100.0","110.0",\n\n" 1- 1"\n'
        '"時間","試験力","ストローク",\n"sec","N","mm",\n' + rows('"{t}",{n:.3f},{mm},')
    ).encode("cp932"),
    "Vernier": '"Latest: Time (s)","Latest: Force (N)","Latest: Position (mm)"\n'
    + rows("{t},{pull:.3f},{mm}"),
}


@pytest.mark.parametrize("machine", EXPORTS)
def test_a_machines_export_is_read_as_it_is(tmp_path, machine):
    content = EXPORTS[machine]
    (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    given = read_presses(tmp_path / "a.csv")
    assert np.unique(given.load) == pytest.approx([n for _, _, n in ROWS[1:]], 1e-2)
    assert np.unique(given.sinkage) == pytest.approx([mm / 1000 for _, mm, _ in ROWS[1:]], 1e-3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Force (N),Load (N),Stroke (mm)\n" + rows("{n:.2f},{t},{mm}"), "they differ; keep one"),
        ("load (N),sinkage,position (cm)\n" + rows("{n:.2f},{mm},{t}"), "'sinkage' needs a unit"),
        ("load (N),width (mm)\n" + rows("{n:.2f},{mm}"), "no column is named sinkage"),
        (
            "Time (s),Force (N),Strain (%)\n" + rows("{t},{n:.2f},{mm}"),
            "no column is named sinkage",
        ),
    ],
)
def test_a_column_is_not_guessed(tmp_path, content, message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(SoftLocomotionError, match=message):
        read_presses(tmp_path / "a.csv")


@pytest.fixture(scope="module")
def drop():
    return dropped(45, 20, 3.0, 0.08, 60, noise=0.0)


@pytest.mark.parametrize("off", [0.005, -0.003, 0.35])
def test_a_drops_zero_is_fitted(tmp_path, drop, off):
    log = table(tmp_path / "d.csv", "time (s),height (m)", drop.time, off - drop.sinkage)
    fit = SoftFit(presses(), read_drop(log, 3.0))
    assert (fit.ground.c_down, fit.ground.c_up) == pytest.approx((45, 20), rel=0.02)
    assert f"where the log has {1000 * off:.1f} mm" in list(fit.notes())[-1]


@pytest.mark.parametrize(
    ("header", "form", "scale"),
    [
        ("ball\nt (s),x (m),y (m)", "{t},0.002,{h}", 1),
        ("mass_A\nt\tx\ty", "{t:E}\t2E-3\t{h:E}", 1),
        (",mass A,,\nt,x,y,v_{y}", "{t},0.2,{h},7", 100),
        ("mass_A\nt\tx\ty", "{t}\t{h}\t0.002", -1000),
        ("Time (s),Position (cm)", "{t},{h}", -100),
    ],
    ids=["with units", "Tracker", "in cm", "on its side", "from above"],
)
def test_a_trackers_log_gives_the_drop(tmp_path, drop, header, form, scale):
    lines = [form.format(t=t, h=-scale * s) for t, s in zip(drop.time, drop.sinkage, strict=True)]
    lines[30] = lines[30].replace(",", "\t").split("\t")[0]  # the ball was lost in this frame
    (tmp_path / "d.txt").write_text("\n".join([header, *lines]))
    read = read_drop(tmp_path / "d.txt", 3.0)
    assert read.sinkage == pytest.approx(np.delete(drop.sinkage, 30), abs=1e-6)


def test_a_film_in_slow_motion_gives_no_damping(tmp_path, drop):
    with pytest.raises(SoftLocomotionError, match=r"no free fall .* frame rate"):
        read_drop(table(tmp_path / "d.csv", "t,y", 2 * drop.time, -drop.sinkage), 3.0)
    log = table(tmp_path / "d.csv", "t (s),y (m)", 4 * drop.time, -drop.sinkage)
    with pytest.raises(SoftLocomotionError, match=r"no damping explains .* frame rate"):
        SoftFit(presses(), read_drop(log, 3.0))


def test_the_verdict_and_the_next_command_come_first(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    headings = []
    monkeypatch.setattr(
        "soft_locomotion.ground.fitting.plots.fit_plot",
        lambda *given: headings.append(given[-1]) or b"",
    )
    policy = tmp_path / "my policy.onnx"
    policy.write_bytes(Policy(None).path.read_bytes())
    table(tmp_path / "it's.csv", "sinkage (mm),load (kg)", WEIGHED, newtons(WEIGHED) / G)
    assert main(["ground", "fit", "it's.csv", "--policy", policy.name]) == 0
    verdict, following, *rest = capsys.readouterr().out.splitlines()
    assert verdict.startswith("GOOD: This ground lies inside the range that my policy was trained")
    assert shlex.split(following)[2:] == [
        "evaluate",
        "--ground",
        "it's.yaml",
        "--policy",
        policy.name,
    ]
    assert any("stiffness at first touch" in line and "1500 N/m" in line for line in rest)
    assert headings[0][:2] == [verdict, following]
    assert str(tmp_path / "it's.csv") in headings[0][2]

    deep = WEIGHED + 30
    table(tmp_path / "deep.csv", BY_HAND, deep, newtons(deep))
    values = run(capsys, "fit", "deep.csv", "--friction", 0.8)
    assert (values["verdict"]["tone"], values["inside_training_range"]) == ("warning", None)
    assert values["verdict"]["next"] == "soft-locomotion ground fit deep.csv --friction 0.8"

    table(
        tmp_path / "foam.csv",
        BY_HAND,
        WEIGHED,
        6 * WEIGHED**0.8,
    )
    assert "does not follow the loads" in run(capsys, "fit", "foam.csv")["verdict"]["sentence"]


def test_one_misread_travel_does_not_end_the_loading(fitted):
    mm, load = stroke(0, 40, step=0.2)
    mm[50] = 90.0
    fit = fitted(mm, load)
    assert_is_the_mattress(fit)
    assert "first line 52" in " ".join(fit.notes())


def test_frames_in_which_a_tracker_lost_the_ball_are_left_out_of_a_drop(tmp_path):
    drop = dropped(30, 12, 2.5, 0.06, 120)
    height, lost = 0.2 - drop.sinkage, [30, 45]
    height[lost] = 0.0
    read = read_drop(table(tmp_path / "drop.csv", "time (s),height (m)", drop.time, height), 2.5)
    assert read.sinkage[-90:] + 0.2 == pytest.approx(np.delete(drop.sinkage, lost)[-90:], abs=1e-5)


def test_a_film_with_the_wrong_frame_rate_is_refused_for_that():
    drop = dropped(30, 12, 2.5, 0.06, 120, noise=0.0001)
    slow = Drop(1.25 * drop.time, drop.sinkage, drop.mass)
    with pytest.raises(SoftLocomotionError, match=r"accelerates at 6\.\d+ m/s2.* frame rate"):
        SoftFit(presses(), slow)


@pytest.mark.parametrize(("sunk", "step", "size"), [(3, 2.0, 0), (6, 1.0, 0.03), (6, 0.05, 0.2)])
def test_a_preload_at_which_force_and_travel_were_zeroed_is_found(fitted, sunk, step, size):
    mm, load = stroke(sunk, sunk + 44, step=step)
    fit = fitted(mm - sunk, load - load[0] + noise(size, mm))
    assert_is_the_mattress(fit, 0.08)
    assert "set to zero at a preload" in " ".join(fit.notes())
    assert fit.presses.load.max() == pytest.approx(load.max(), 0.02)  # as the plot shows them


@pytest.mark.parametrize("scale", [0.7, 1.3])
def test_a_noisy_film_with_the_wrong_scale_is_refused_for_that(scale):
    drop = dropped(45, 20, 3.0, 0.05, 60, noise=0.001)
    with pytest.raises(SoftLocomotionError, match="check the film's scale"):
        SoftFit(presses(), Drop(drop.time, scale * drop.sinkage, drop.mass))
