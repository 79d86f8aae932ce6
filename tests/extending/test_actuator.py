"""An actuator from outside the package, as `examples/toy_actuator.py` adds it."""

import dataclasses
import runpy

import numpy as np
import pytest

from physics import STAND, hold, run
from soft_locomotion import RobotState, SoftLocomotionError
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot.actuator import ACTUATORS, Actuator
from soft_locomotion.robot.description import go1
from soft_locomotion.robot.files import load_robot
from soft_locomotion.robot.limits import limit_command
from soft_locomotion.sim.backends import make_simulator
from soft_locomotion.sim.interface import Scene, Start, Variation
from soft_locomotion.sim.native.kernel import cache_key
from soft_locomotion.sim.native.table import Model
from support import ROOT

BACKENDS = ["native", "mujoco"]


@pytest.fixture(scope="module")
def example():
    yield runpy.run_path(str(ROOT / "examples" / "toy_actuator.py"))
    del ACTUATORS["lagging"]


def key_of(actuator):
    return cache_key(Model(dataclasses.replace(go1(), actuator=actuator), 4))


@pytest.mark.parametrize("backend", BACKENDS)
def test_the_torque_rises_as_a_first_order_lag_does(example, backend):
    expected = 5.0 * (1.0 - np.exp(-0.01 * np.arange(1, 9) / 0.02))
    np.testing.assert_allclose(example["step_response"](backend), expected, atol=0.005)


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_joint_has_its_own_state_which_only_a_new_episode_clears(example, backend):
    robot = load_robot("go1", {"actuator": {"model": "lagging", "time_constant": 0.02}})
    simulator = make_simulator(backend, 2, 0.01, robot=robot, body_contact=False)
    scene = Scene(load_ground("foam").contact_law(), variation=Variation(rotor_inertia_scale=1e4))
    aloft, asked = Start(2.0, (1, 0, 0, 0), STAND), np.linspace(-5.0, 5.0, 12)
    simulator.place(scene, aloft)
    run(simulator, hold(STAND + asked / 50.0, 50.0, 0.0), 0.02)
    simulator.change(scene)
    simulator.place(scene, aloft, np.array([1]))
    torque = run(simulator, hold(STAND + asked / 50.0, 50.0, 0.0), 0.02)[-1].joint_torque
    np.testing.assert_allclose(torque, np.outer(1.0 - np.exp([-2.0, -1.0]), asked), atol=0.005)


def test_the_limiter_keeps_to_the_actuators_own_limit():
    class Weak(Actuator):
        def limit(self, joint, torque):
            return np.clip(torque, -2.0, 2.0)

    state = RobotState(0.0, (1, 0, 0, 0), np.zeros(3), STAND, np.zeros(12))
    robot = dataclasses.replace(go1(), actuator=Weak())
    limited = limit_command(hold(STAND + 0.3, 40.0, 1.0), state, robot)
    np.testing.assert_allclose(limited.position, STAND + 2.0 / 40.0)


def test_a_changed_equation_never_runs_in_the_old_kernel():
    class Scaled(Actuator):
        def limit(self, joint, torque):
            return torque * factor

    factor = 0.5
    first = key_of(Scaled())
    assert key_of(Scaled()) == first
    factor = 0.6
    assert key_of(Scaled()) != first


def test_an_actuator_that_branches_is_told_what_to_use():
    class Branching(Actuator):
        def limit(self, joint, torque):
            return torque if torque > 0.0 else 0.0

    with pytest.raises(SoftLocomotionError, match=r"Branching cannot be compiled.*np.where"):
        key_of(Branching())


@pytest.mark.parametrize(
    ("actuator", "message"),
    [
        ({"model": "laging"}, "unknown actuator 'laging'.*lagging"),
        ({"model": "lagging"}, "actuator: 'time_constant' is missing"),
        ({"model": "lagging", "time_constant": -1}, "actuator: 'time_constant' is -1"),
    ],
)
def test_a_bad_actuator_in_a_robot_file_is_refused(example, actuator, message):
    with pytest.raises(SoftLocomotionError, match=message):
        load_robot("go1", {"actuator": actuator})
