import json

import numpy as np
import pytest
import yaml

from physics import STAND, WEIGHT, hold, run
from soft_locomotion.cli.main import main
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation import parts
from soft_locomotion.ground.files import load_ground, parse_ground
from soft_locomotion.lattice.mattress import Mattresses, block
from soft_locomotion.lattice.model import spans
from soft_locomotion.lattice.press import drop, press
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start
from support import DATA

GROUND = load_ground("mattress_lattice")
SMALL = load_ground(DATA / "lattice_v1.yaml")


def changed(ground=SMALL, **values):
    return parse_ground(ground.model_dump() | values, "a test")


def placed(ground=SMALL, count=1, slope=0.0, **start):
    simulator = make_simulator("native", count, 0.01)
    simulator.place(Scene.on(ground, slope), Start(**vars(Start.resting(STAND)) | start))
    return simulator


def pressed(mattress, places, seconds, velocity=(0.0, 0.0, 0.0)):
    """Move points from those places, and return the last forces on them."""
    position = np.array(places, float)[..., None]
    speed, force = np.zeros((2, *position.shape))
    speed[:, :, 0] = velocity
    for _ in range(round(seconds / 0.0025)):
        mattress.press(position, speed, force, 0.0025)
        position += 0.0025 * speed
    return force[..., 0]


def test_size_density_and_firmness_are_what_the_file_says():
    ground = changed(length=2.0, width=1.6, thickness=0.3, layers=3, density=40, firmness=1e4)
    lattice = block(ground)
    np.testing.assert_allclose(np.ptp(lattice.position, axis=0), [2.0, 1.6, 0.3])
    area = np.prod(ground.shape[1:]) * ground.spacing**2
    assert lattice.mass[np.isfinite(lattice.mass)].sum() == pytest.approx(40 * 0.3 * area)
    # Squeezed evenly by a small strain, it holds half of modulus times strain squared in a volume.
    squeezed = np.linalg.norm(spans(lattice.position * (1, 1, 0.999), lattice.ends), axis=1)
    energy = 0.5 * (lattice.k * (squeezed - lattice.a) ** 2).sum()
    assert energy == pytest.approx(0.5 * 1e4 * 0.001**2 * 0.3 * area, rel=0.1)


def test_the_mattress_carries_the_robots_weight_and_is_dented_under_each_foot():
    last = run(placed(GROUND), hold(), 2.5)[-1]
    assert last.foot_force[0].sum(axis=0) == pytest.approx([0.0, 0.0, WEIGHT], abs=0.01 * WEIGHT)
    assert ((last.foot_clearance > -0.03) & (last.foot_clearance < -0.01)).all()
    top = last.lattice_top[0]
    for x, y in np.indices((2, 2)).reshape(2, -1).T * 2 - 1:
        quarter = top[(x * top[..., 0] > 0) & (y * top[..., 1] > 0)]
        deepest = quarter[quarter[:, 2].argmin()]
        assert deepest[2] < -0.01
        assert deepest[:2] == pytest.approx([0.19 * x, 0.13 * y], abs=0.06)


def test_a_dent_fades_with_distance_and_takes_load_off_a_neighbour():
    mattress = Mattresses(GROUND, 1, 2)
    pressed(mattress, [(0.0, 0.0, 0.0), (0.5, 0.5, 1.0)], 0.3, (0, 0, -0.1))
    alone = pressed(mattress, [(0.0, 0.0, -0.03), (0.5, 0.5, 1.0)], 0.2)
    depth = -mattress.top()[0, 14:, 14, 2]
    assert 0.025 < depth[0] < 0.04
    assert (np.diff(depth[:4]) < 0.0).all()
    assert depth[2] > 0.05 * depth[0]
    assert np.abs(depth[8:]).max() < 0.02 * depth[0]
    pressed(mattress, [(0.0, 0.0, -0.03), (0.1, 0.0, 0.0)], 0.3, [(0, 0, 0), (0, 0, -0.1)])
    together = pressed(mattress, [(0.0, 0.0, -0.03), (0.1, 0.0, -0.03)], 0.2)
    assert together[0, 2] < 0.95 * alone[0, 2]


def test_a_point_slides_over_the_cover_against_kinetic_friction():
    mattress = Mattresses(changed(mu_k=0.3, mu_s=0.5), 1, 1)
    force = pressed(mattress, [(-0.2, 0.0, -0.004)], 1.0, (0.2, 0.0, 0.0))[0]
    assert -force[0] / force[2] == pytest.approx(0.3, abs=0.04)
    assert mattress.slip[0, 0] == pytest.approx(0.2, abs=0.03)


def test_moving_the_block_leaves_a_dent_where_it_is():
    still, moved = Mattresses(SMALL, 1, 1), Mattresses(SMALL, 1, 1)
    for mattress in (still, moved):
        pressed(mattress, [(0.02, 0.03, 0.0)], 0.1, (0.0, 0.0, -0.2))
    moved.follow(np.array([[0.16, -0.24]]))
    assert moved.top()[0, ..., :2].mean(axis=(0, 1)) == pytest.approx([0.2, -0.2], abs=0.01)
    forces = [pressed(mattress, [(0.02, 0.03, -0.02)], 0.05) for mattress in (still, moved)]
    np.testing.assert_allclose(*forces, atol=0.01 * forces[0][0, 2])


def test_it_is_firmer_when_told_and_recovers_from_being_crushed():
    soft, firm = (press(changed(firmness=f, cover=0), (1.0,)).sinkage[0] for f in (2e4, 4e4))
    of_contact = 9.81 / 20_000.0
    assert (soft - of_contact) / (firm - of_contact) == pytest.approx(2.0, rel=0.1)
    before, crushed, after = press(SMALL, (3.0, 100.0, 3.0)).sinkage
    assert 0.08 < crushed < SMALL.thickness
    assert after == pytest.approx(before, rel=0.02)


def test_a_ball_bounces_lower_and_lowest_on_a_heavy_mattress():
    def rebound(density):
        sinkage = drop(changed(density=density, viscosity=20), 1.0, 0.2).sinkage
        return -sinkage[np.argmax(sinkage > 0.0) :].min()

    assert 0.0 < rebound(400) < 0.7 * rebound(30) < 0.7 * 0.2


def test_each_robot_has_its_own_mattress_and_a_hard_landing_on_the_belly_ends_at_rest():
    simulator = placed(count=2, height=np.array([0.8, 0.31]), position=[(0, 0), (30.0, -7.0)])
    limp = hold(kp=0.0, kd=0.0)
    lying = run(simulator, limp, 2.5)[-1]
    assert np.abs(lying.linear_velocity).max() < 0.05
    assert ((lying.position[:, 2] > 0.0) & (lying.position[:, 2] < 0.1)).all()
    simulator.place(Scene.on(SMALL), Start.resting(STAND), np.array([1]))
    dents = -simulator.read().lattice_top[..., 2].min(axis=(1, 2))
    assert dents[0] > 0.002
    assert dents[1] == 0.0


def test_the_ground_can_change_under_a_standing_robot():
    simulator = placed(load_ground("rigid"))
    simulator.change(Scene.on(SMALL, 0.1))
    on_lattice = run(simulator, hold(), 2.0)[-1]
    assert on_lattice.foot_force[0].sum(axis=0) == pytest.approx([0, 0, WEIGHT], abs=0.03 * WEIGHT)
    simulator.change(Scene.on(load_ground("mattress")))
    assert run(simulator, hold(), 0.1)[-1].lattice_top is None


def command(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_pressing_and_fitting_gives_a_law_on_which_the_robot_stands_as_deep(tmp_path, capsys):
    tables = command(capsys, "ground", "press", DATA / "lattice_v1.yaml", "--out", tmp_path)
    dropped = ["--drop", tables["drop"], "--drop-mass", tables["drop_mass_kg"]]
    fit = command(capsys, "ground", "fit", tables["loads"], *dropped, "--out", tmp_path)
    assert fit["misfit"] < 0.05
    standing = -run(placed(), hold(), 2.0)[-1].foot_clearance.mean()
    assert standing == pytest.approx(fit["standing_sinkage_m"], rel=0.25)


def test_walk_and_evaluate_run_on_it_beyond_the_blocks_own_length(tmp_path, capsys):
    ground = ["--ground", DATA / "lattice_v1.yaml"]
    walk = command(capsys, "walk", *ground, "--seconds", 3, "--velocity", 0.6, 0, 0)
    assert not walk["fell"]
    assert walk["tracking_error"] < 0.4
    assert 0.004 < walk["mean_sinkage_m"] < 0.05
    rigid, lattice = command(capsys, "evaluate", *ground, "--episodes", 2, "--out", tmp_path)[
        "grounds"
    ]
    assert rigid["mean_sinkage_m"] < 0.001 < 0.004 < lattice["mean_sinkage_m"]
    assert "mass of its own" in json.dumps(lattice)


def test_the_friction_sweep_changes_the_lattices_own_friction():
    sweep = parts.plan(["sweep-friction"], [("bed", SMALL)])["sweep-friction"]
    assert [c.lattice.mu_k for c in sweep] == [c.labels["friction"] for c in sweep]


@pytest.mark.parametrize(
    "arguments",
    [
        "train --ground mattress_lattice --minutes 0.01 --out {}",
        "ground plot mattress_lattice --out {}/",
        "ground press mattress --out {}",
        "gait --ground mattress_lattice --out {}",
        "evolve --ground mattress_lattice --out {}",
        "walk --ground mattress_lattice --backend mujoco",
        "evaluate --ground mattress_lattice --backend mujoco --out {}",
    ],
)
def test_what_cannot_take_a_lattice_says_so_in_one_line(tmp_path, capsys, arguments):
    assert main(arguments.format(tmp_path / "out").split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "lattice" in line
    assert not list(tmp_path.glob("out/*"))


def test_lattices_that_cannot_be_simulated_are_refused(tmp_path):
    for values, message in [
        ({"length": 10, "width": 10, "spacing": 0.02}, "limit is 50000"),
        ({"length": 0.5}, "'length' is 0.5"),
        ({"mu_s": 0.1}, "at least mu_k"),
        ({"patches": [{"ground": {}, "x": [0, 1], "y": [0, 1]}]}, "takes no"),
    ]:
        with pytest.raises(SoftLocomotionError, match=message):
            changed(**values)
    with pytest.raises(SoftLocomotionError, match="time steps under"):
        placed(changed(viscosity=1e5))
    patch = {"ground": "mattress_lattice", "x": [0, 1], "y": [0, 1]}
    (tmp_path / "g.yaml").write_text(yaml.dump({"law": "rigid", "friction": 1, "patches": [patch]}))
    with pytest.raises(SoftLocomotionError, match="cannot be a patch"):
        load_ground(tmp_path / "g.yaml")
