"""`simulate` against mechanics, and against what it was asked for."""

import numpy as np
import pytest

from soft_locomotion import SoftLocomotionError, simulate
from soft_locomotion.robot.description import GRAVITY
from soft_locomotion.robot.files import load_robot

WEIGHT = 13.1 * GRAVITY  # N


def test_a_standing_robot_sinks_by_its_weight_over_the_stiffness():
    spring = {"k_min": 2000, "k_max": 2000, "l_t": 0.05, "c_down": 200, "c_up": 200}
    run = simulate(ground=spring | {"mu_k": 0.7, "mu_s": 0.9}, velocity=(0, 0, 0), seconds=1)
    assert run.foot_force[-1].sum(axis=0) == pytest.approx([0, 0, WEIGHT], abs=3)
    assert -run.foot_clearance[-1].sum() == pytest.approx(WEIGHT / 2000, rel=0.05)
    assert not run.fallen.any()


def test_the_arrays_follow_a_changing_command_and_agree_with_each_other():
    run = simulate(ground="rigid", velocity=lambda t: (0.6 * (t >= 1), 0, 0), seconds=3, slope=0.1)
    assert {len(values) for values in vars(run).values()} == {300}
    assert run.time[[0, -1]] == pytest.approx([0.01, 3])
    assert run.command[[99, 100], 0].tolist() == [0, 0.6]
    moved = run.position[-1] - run.position[199]
    assert moved[0] == pytest.approx(run.velocity[200:, 0].mean(), abs=0.05)
    assert moved[0] == pytest.approx(0.6, abs=0.15)
    assert moved[2] == pytest.approx(0.1 * moved[0], abs=0.03)
    turned = 0.01 * np.cumsum(run.joint_velocity[1:], axis=0)[:99]
    assert run.joint_position[1:100] - run.joint_position[0] == pytest.approx(turned, abs=0.01)
    assert run.power[:100].mean() < 0.2 * run.power[200:].mean()
    assert run.tracking_error[100] > 2 * run.tracking_error[200:].mean()


def test_a_target_becomes_torque_after_the_delay():
    run = simulate(ground="rigid", seconds=1, delay=0.03)

    def misfit(steps):
        error = np.roll(run.joint_target, steps, axis=0) - run.joint_position
        terms = np.c_[error[10:].ravel(), run.joint_velocity[10:].ravel()]
        return np.linalg.lstsq(terms, run.joint_torque[10:].ravel(), rcond=None)[1][0]

    assert min(range(7), key=misfit) == 3


def test_a_fall_stays_marked_and_a_clamped_command_is_told():
    bog = {"k_min": 5, "k_max": 5, "l_t": 1, "c_down": 20, "c_up": 20, "mu_k": 0.5, "mu_s": 0.5}
    with pytest.warns(UserWarning, match="clamped"):
        run = simulate(ground=bog, velocity=(0, 50, 0), seconds=0.1)
    assert run.fallen.all()
    assert run.command[0, 1] < 5


def test_the_seed_decides_a_worn_robots_sensor_errors():
    first, again, other = (simulate(robot="go1_worn", seconds=0.1, seed=s) for s in (1, 1, 2))
    assert np.array_equal(first.joint_target, again.joint_target)
    assert not np.array_equal(first.joint_target, other.joint_target)


def test_a_changed_robot_weighs_on_the_ground():
    robot = load_robot("go1", {"payloads": [{"mass": 2.0}]})
    run = simulate(ground="rigid", robot=robot, velocity=(0, 0, 0), seconds=1)
    assert run.foot_force[50:, :, 2].sum(axis=1).mean() == pytest.approx(
        WEIGHT + 2 * GRAVITY, abs=3
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ground": "matress"}, "did you mean 'mattress'"),
        ({"ground": {"law": "rigid"}}, "friction"),
        ({"velocity": 0.5}, "three numbers"),
        ({"velocity": np.zeros((500, 3))}, "function of the time"),
        ({"velocity": lambda t: (np.nan, 0, 0)}, "not finite"),
        ({"seconds": "5"}, "should be a number"),
        ({"seconds": np.inf}, "at most 3600"),
        ({"slope": 20}, "slope"),
        ({"delay": 15}, "delay"),
        ({"robot": {"delay": 0.01}}, "a name or a path, not a dict"),
        ({"policy": 3.0}, "a name or a path, not a float"),
        ({"seed": -1}, "seed"),
        ({"backend": "natve"}, "did you mean 'native'"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(SoftLocomotionError, match=message):
        simulate(**arguments)
