import csv
import json
import math
import os
import signal
import subprocess
import sys
import tarfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from soft_locomotion.cli.main import main
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.lattice.model import World, lengths
from soft_locomotion.studies.soft_robots import hexapod
from soft_locomotion.studies.soft_robots.evolution import variation
from soft_locomotion.studies.soft_robots.evolution.checkpoint import load_checkpoint
from soft_locomotion.studies.soft_robots.evolution.run import open_experiment, summary
from soft_locomotion.studies.soft_robots.evolution.search import (
    Experiment,
    RunLength,
    Setup,
    restart_weakest_island,
)
from soft_locomotion.studies.soft_robots.evolution.variation import mirrored
from soft_locomotion.studies.soft_robots.hexapod import Genome
from soft_locomotion.studies.soft_robots.robot_file import Individual, Zoo, load_zoo
from soft_locomotion.studies.soft_robots.trial import trajectories
from support import DATA

ANCESTOR = Genome.ancestor()
TINY = ["--population", 16, "--seconds", 0.2, "--seed", 3]


def evolve(capsys, *arguments, status=0):
    assert main(["evolve", *map(str, arguments), "--json"]) == status
    output = capsys.readouterr()
    return output.err if status == 2 else json.loads(output.out)


def stored_experiment(folder, version):
    with tarfile.open(DATA / f"evolution_v{version}.tar.xz") as archive:
        (folder / "checkpoint.json").write_bytes(archive.extractfile("checkpoint.json").read())
    return load_checkpoint(folder / "checkpoint.json")


def test_the_ancestor_stands_on_six_separate_legs_of_muscle():
    body = ANCESTOR.lattice()
    feet = np.flatnonzero((body.position[:, 2] == 0.0) & (body.mass > 0.0))
    soles = body.ends[np.isin(body.ends, feet).all(axis=1)]
    assert (len(feet), len(soles)) == (6 * 4, 6 * 6)
    assert body.is_in_one_piece()
    np.testing.assert_allclose(body.mass[body.mass > 0.0], 0.1)
    np.testing.assert_allclose(body.a, lengths(body.position, body.ends))
    in_leg = np.isin(body.ends, feet).any(axis=1)
    assert np.array_equal(body.b > 0.0, in_leg)
    assert len(set(body.c[in_leg])) == 4
    assert set(body.k[~in_leg]) == {1000.0, 6000.0}


@pytest.mark.parametrize(
    ("change", "masses", "springs", "differs"),
    [
        (variation.change_tissues, 0, 0, "k"),
        (variation.change_region, 0, 0, "k"),
        (variation.change_legs, 0, 0, "position"),
        (variation.add_spring, 0, 1, "ends"),
        (variation.remove_spring, 0, -1, "ends"),
        (variation.change_rest_length, 0, 0, "a"),
        (variation.change_shape, 0, 0, "a"),
        (variation.shift_weight, 0, 0, "mass"),
        (variation.add_mass, 1, 1, "mass"),
        (variation.remove_mass, -1, -1, "mass"),
        (variation.move_mass, 0, 0, "mass"),
    ],
)
def test_each_change_does_what_its_name_says(change, masses, springs, differs):
    before, after = ANCESTOR.lattice(), change(ANCESTOR, np.random.default_rng(1)).lattice()
    assert np.count_nonzero(after.mass) - np.count_nonzero(before.mass) == masses
    assert np.sign(len(after.ends) - len(before.ends)) == springs
    assert not np.array_equal(getattr(after, differs), getattr(before, differs))
    assert after.mass.sum() == pytest.approx(before.mass.sum())


def test_a_long_line_of_descent_stays_valid_and_is_stored_exactly(tmp_path):
    random, genome, path = np.random.default_rng(0), ANCESTOR, tmp_path / "robot.json"
    for generation in range(600):
        if generation % 50 == 0:
            strangers = [variation.random_genome(random) for _ in range(2)]
            genome = variation.crossover(genome, strangers[0], random)
            genome = variation.differential_step(genome, *strangers, random)
        genome = variation.mutate(genome, random)
        body = genome.lattice()
        assert body.mass[body.ends].all()
        assert body.mass.sum() == pytest.approx(hexapod.TOTAL_MASS)
    path.write_text(Zoo([Individual(genome, 1.5)], 4.0, None).to_json())
    for name, values in vars(load_zoo(path).robots[0].genome).items():
        assert np.array_equal(values, getattr(genome, name))
    assert np.array_equal(ANCESTOR.springs, Genome.ancestor().springs)


@pytest.mark.parametrize("left", [False, True])
def test_a_mirrored_robot_keeps_one_side_and_goes_straight(left):
    random = np.random.default_rng(4)
    genome = variation.random_genome(random)
    for change in (*variation.BODY_CHANGES, variation.change_shape) * 5:
        genome = change(genome, random)
    even = mirrored(genome, left)
    kept = (hexapod.PLACES[:, 2] >= 2) == left
    within = kept[hexapod.PAIRS].all(axis=1)
    assert np.array_equal(even.weights[kept], genome.weights[kept])
    assert np.array_equal(even.springs[within], genome.springs[within])
    centre = trajectories([genome.lattice(), even.lattice()], World(), 0.5, 0.5).centre
    (_, veered, _), (ahead, aside, _) = np.abs(centre[-1] - centre[0])
    assert aside < 1e-4 < 0.005 < min(ahead, veered)


def test_drift_goes_from_the_worse_towards_the_better_and_the_short_way_round():
    def relative(leg, phase):
        tissues = ANCESTOR.tissues.copy()
        tissues[0, 2] = phase
        return replace(ANCESTOR, tissues=tissues, legs=np.full(6, leg))

    better, worse = relative(0.12, 0.1), relative(0.11, math.tau - 0.1)
    child = variation.differential_step(relative(0.1, 1.0), better, worse, np.random.default_rng(0))
    shares = [(child.legs[0] - 0.1) / 0.01, (child.tissues[0, 2] - 1.0) / 0.2]
    assert 0.0 < shares[0] == pytest.approx(shares[1])


@pytest.mark.parametrize(("weakest", "replaced"), [(0.5, [6, 7]), (0.9, [])])
def test_only_an_island_that_is_far_behind_is_resettled(weakest, replaced):
    robots = [Individual(ANCESTOR, m) for m in np.repeat([1, 1, 1, weakest, 1, 1, 1, 1], 2)]
    after = restart_weakest_island(robots, np.random.default_rng(0))
    assert [index for index in range(16) if after[index] is not robots[index]] == replaced


def test_the_first_generation_of_a_seed_is_what_it_was_when_a_checkpoint_was_stored(tmp_path):
    stored = stored_experiment(tmp_path, 1)
    again = Experiment(stored.setup)
    again.step()
    assert again.searches["evolution"].best == pytest.approx(
        stored.searches["evolution"].best[:1], rel=0.05
    )


def test_a_generation_of_parents_that_blow_up_stops_nothing():
    experiment = Experiment(Setup(population=16, seconds=0.2))
    experiment.step()
    brittle = replace(ANCESTOR, weights=ANCESTOR.weights * np.tile([1e-4, 1.0], 48))
    experiment.searches["hill_climber"].robots = [Individual(brittle, 0.0)]
    experiment.searches["evolution"].robots = [Individual(brittle, 0.0)] * 16
    assert experiment.distances([brittle]) == [0.0]
    experiment.step()
    assert np.isfinite(list(summary(experiment).values())).all()


def test_the_ceiling_holds_in_an_experiment():
    swollen = replace(ANCESTOR, tissues=ANCESTOR.tissues * (1.3, 1.0, 1.0, 2.0))
    free, capped = (
        Experiment(Setup(seconds=0.5, ceiling=m)).distances([swollen]) for m in (None, 0.5)
    )
    assert free[0] > capped[0] == 0.0


def test_a_new_run_has_a_ceiling_and_one_of_the_first_format_gets_none(tmp_path):
    assert open_experiment(tmp_path, {}, False, 1).setup.ceiling == 0.5
    assert stored_experiment(tmp_path, 1).setup.ceiling is None


def test_evolution_beats_random_search_and_its_champion_needs_no_integration_error():
    experiment = Experiment(Setup(population=16, seconds=1.5), threads=2)
    for _ in range(40):
        experiment.step()
    found = summary(experiment)
    assert found["evolution_m"] > found["random_search_m"] > found["first_generation_m"]
    assert found["evolution_m"] > 2.0 * found["first_generation_m"]
    assert min(found["half_step_m"], found["quarter_step_m"]) > 0.8 * found["full_step_m"]


def test_a_run_that_is_interrupted_and_resumed_ends_as_one_that_is_not(
    tmp_path, capsys, monkeypatch
):
    whole, parts, step = tmp_path / "whole", tmp_path / "parts", Experiment.step
    found = evolve(capsys, *TINY, "--generations", 4, "--out", whole)
    assert found["evaluations"] == 64

    def interrupted_step(experiment):
        step(experiment)
        if experiment.generations == 2:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(Experiment, "step", interrupted_step)
    assert evolve(capsys, *TINY, "--generations", 4, "--out", parts, status=130)["generations"] == 2
    assert "add --resume" in evolve(capsys, "--out", parts, status=2)
    assert "another --seed" in evolve(capsys, "--out", parts, "--resume", "--seed", 4, status=2)
    assert evolve(capsys, "--out", parts, "--resume")["generations"] == 4
    for name in ("zoo.json", "champion.json", "curves.csv", "curves.png", "zoo.gif"):
        assert (whole / name).read_bytes() == (parts / name).read_bytes()

    header, *rows = csv.reader((whole / "curves.csv").read_text().splitlines())
    curves = np.array(rows, float)
    assert header == ["evaluations", "evolution_m", "hill_climber_m", "random_search_m"]
    assert (np.diff(curves, axis=0) >= 0.0).all()
    assert len(set(curves[0, 1:])) == 1
    assert len(load_zoo(whole / "zoo.json").robots) == 8
    assert evolve(capsys, "--out", parts, "--resume", "--generations", 5)["generations"] == 5
    assert evolve(capsys, "--show", whole / "zoo.json")["distances_m"][0] == pytest.approx(
        found["full_step_m"]
    )


def test_a_robot_of_the_first_format_still_walks_and_is_animated(tmp_path, capsys):
    shown = evolve(capsys, "--show", DATA / "soft_robot_v1.json", "--out", tmp_path)
    stored = load_zoo(DATA / "soft_robot_v1.json")
    assert shown["distances_m"][0] == pytest.approx(stored.robots[0].distance, rel=0.2)
    with Image.open(shown["animation"]) as animation:
        assert animation.n_frames == round(stored.seconds / 0.04) + 1
        assert animation.info["duration"] == 40
        assert (0, 114, 178) in {colour for _, colour in animation.convert("RGB").getcolors()}


@pytest.mark.parametrize(("version", "length"), [(1, RunLength()), (2, RunLength(generations=2))])
def test_a_checkpoint_of_each_format_goes_on(tmp_path, version, length):
    experiment = stored_experiment(tmp_path, version)
    assert experiment.length == length
    experiment.step()
    assert experiment.generations == 3
    assert experiment.zoo().ground.law == "soft"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda zoo, _: zoo.update(format_version=2), "newer than this release"),
        (lambda zoo, _: zoo.update(robots=zoo["robots"] * 17), "at most 16"),
        (lambda _, robot: robot["springs"].append([0, 70, 1.0]), "two masses of one cell"),
        (lambda _, robot: robot["springs"].append(robot["springs"][0]), "given twice"),
        (lambda _, robot: robot["tissues"].pop("soft"), "is missing"),
        (lambda _, robot: robot.update(regions=["bone"] * 21), "each region should be"),
        (lambda _, robot: robot["tissues"]["soft"].update(k=float("nan")), "finite"),
        (lambda _, robot: robot.update(legs=[]), "unknown key 'robots.0.legs'"),
        (lambda _, robot: robot["tissues"]["soft"].update(kk=1), "unknown key"),
    ],
)
def test_a_damaged_robot_file_is_refused(tmp_path, edit, message):
    zoo = json.loads((DATA / "soft_robot_v1.json").read_text())
    edit(zoo, zoo["robots"][0])
    (tmp_path / "robot.json").write_text(json.dumps(zoo))
    with pytest.raises(SoftLocomotionError, match=message):
        load_zoo(tmp_path / "robot.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--population 20", "multiple of 8"),
        ("--seed -1", "seed"),
        ("--ceiling 0.1", "ceiling"),
        ("--minutes 0", "above 0"),
        ("--ground bumpy_foam", "even ground"),
        ("--resume", "cannot read the checkpoint"),
        ("--show a.json --seed 1", "takes no --seed"),
        ("--show checkpoint.json", "is for --resume"),
        ("--view --port 70000", "port"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(tmp_path, capsys, arguments, message):
    assert message in evolve(capsys, *arguments.split(), "--out", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()


def test_evolution_needs_no_torch():
    code = f"import sys, {summary.__module__}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
