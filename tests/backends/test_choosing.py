"""Getting a backend, and what only one of them does."""

import gc
import json
import sys

import numpy as np
import pytest

from physics import LIMP, STAND, hold, run
from soft_locomotion.cli.main import main
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.evaluation.protocol import grid_law
from soft_locomotion.ground.mixed_law import MixedLaw
from soft_locomotion.ground.soft_law import RigidLaw
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1, symmetric_pose
from soft_locomotion.robot.kinematics import foot_positions
from soft_locomotion.sim.backends import default_backend, make_simulator
from soft_locomotion.sim.interface import Scene, Start
from soft_locomotion.sim.raisim_engine import PORT_VARIABLE
from support import TINY_RECIPE

RIGID = Scene(RigidLaw(0.7))


@pytest.mark.parametrize("command", ["walk --backend raisim", "launch sim backend:=raisim"])
def test_without_raisimpy_it_says_how_to_get_it_and_does_not_fall_back(
    monkeypatch, capsys, command
):
    monkeypatch.setitem(sys.modules, "raisimpy", None)
    assert default_backend() == "native"
    assert main(command.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "needs raisimpy" in line
    assert "https://raisim.com" in line


def test_raisim_is_the_default_only_with_its_key(double, tmp_path):
    assert default_backend() == "raisim"
    key = tmp_path / ".raisim" / "activation.raisim"
    key.unlink()
    assert default_backend() == "native"
    with pytest.raises(SoftLocomotionError, match=f"needs an activation key.* save it as {key}"):
        make_simulator("raisim", 1, 0.01)


def test_without_mujoco_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco.batch", None)
    with pytest.raises(SoftLocomotionError, match=r"pip install '.\[mujoco\]'"):
        make_simulator("mujoco", 1, 0.01)


def test_raisims_server_starts_only_when_asked_and_follows_the_first_robot(double, monkeypatch):
    calls = double.RaisimServer.calls
    make_simulator("raisim", 1, 0.01).place(RIGID, Start.resting(STAND))
    assert calls == []
    for port, refusal in (("eighty", "should be from 1 to 65535"), ("8080", "cannot be bound")):
        monkeypatch.setenv(PORT_VARIABLE, port)
        with pytest.raises(SoftLocomotionError, match=refusal):
            make_simulator("raisim", 1, 0.01)

    monkeypatch.delenv("SOFT_LOCOMOTION_LOOPBACK_ONLY")  # the double's server opens no socket
    simulator = make_simulator("raisim", 2, 0.01)
    simulator.place(RIGID, Start.resting(STAND))
    simulator.step(LIMP)
    simulator.change(Scene(grid_law(1000.0, 100.0)))
    del simulator
    gc.collect()
    assert calls == ["made", "launched on 8080", "killed"] * 2


def test_in_mujoco_legs_cannot_pass_through_each_other():
    simulator, crossed = make_simulator("mujoco", 1, 0.01), symmetric_pose((0.6, 0.8, -1.5))
    assert foot_positions(crossed, go1())[1] > foot_positions(crossed, go1())[4]
    simulator.place(RIGID, Start(2.0, (1.0, 0.0, 0.0, 0.0), STAND))
    feet = foot_positions(
        run(simulator, hold(crossed, 10.0, 1.0), 0.2)[-1].state.joint_position[0], go1()
    )
    assert np.linalg.norm(feet[3:6] - feet[0:3]) == pytest.approx(0.04, abs=0.002)


def test_in_mujoco_a_robot_that_is_thrown_on_its_back_comes_to_lie_on_the_ground():
    simulator = make_simulator("mujoco", 2, 0.01)
    law = MixedLaw([RIGID.law, grid_law(5e3, 200)], np.arange(2))
    thrown = Start(0.2, rotations.about_axis(0, np.pi), STAND, linear_velocity=(0.0, 0.0, -4.0))
    simulator.place(Scene(law), thrown)
    snapshots = run(simulator, hold(), 0.4)
    assert min(snapshot.trunk_clearance[0] for snapshot in snapshots) > -0.004
    np.testing.assert_allclose(snapshots[-1].trunk_clearance, [0.0, -0.0064], atol=0.001)


def test_many_robots_on_threads_move_as_one_alone_does():
    scene, positions = Scene(grid_law(2000.0, 50.0), 0.2, 0.013), []
    for count, threads in ((1, 1), (300, 2)):
        simulator = make_simulator("mujoco", count, 0.01, threads=threads)
        simulator.place(scene, Start.resting(STAND, 1.0))
        positions.append(run(simulator, hold(STAND + 0.1), 0.02)[-1].state.joint_position)
    np.testing.assert_allclose(positions[1], np.repeat(positions[0], 300, axis=0), atol=1e-12)


@pytest.mark.parametrize("name", ["mujoco", "raisim"])
def test_a_policy_can_be_trained_in_it(double, tmp_path, name):
    recipe = TINY_RECIPE.read_text().replace("robots: 32", "robots: 4")
    (tmp_path / "recipe.yaml").write_text(recipe.replace("iterations: 4", "iterations: 2"))
    flags = ["--config", str(tmp_path / "recipe.yaml"), "--out", str(tmp_path / "run")]
    assert main(["train", "--no-check", "--backend", name, *flags]) == 0
    assert Policy(tmp_path / "run" / "policy.onnx").metadata.provenance.backend == name


def test_the_policy_walks_alike_in_mujoco_and_in_the_native_engine(capsys):
    results = []
    for backend in ("native", "mujoco"):
        assert main(["walk", "--backend", backend, "--seconds", "1", "--json"]) == 0
        results.append(json.loads(capsys.readouterr().out))
    native, mujoco = results
    assert not mujoco["fell"]
    assert mujoco["tracking_error"] == pytest.approx(native["tracking_error"], abs=0.02)
    assert mujoco["mean_sinkage_m"] == pytest.approx(native["mean_sinkage_m"], rel=0.05)
