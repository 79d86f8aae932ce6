import math
import pickle

import numpy as np
import pytest

from soft_locomotion.studies.gait_lab.config import Gains
from soft_locomotion.studies.gait_lab.fractional_pid import FractionalOperator, FractionalPid

PERIOD = 0.001
ORDERS = np.array([-2.0, -1.5, -1.0, -0.999, -0.5, -0.01, 0.0, 0.01, 0.5, 0.9, 1.0, 1.3, 2.0])


def gains(**changes):
    values = {"kp": 30, "ki": 20, "kd": 0.5, "integral_order": 1, "derivative_order": 1}
    return Gains(**values | changes)


def test_the_operator_gives_the_closed_form_of_a_power_of_time_from_a_memory_of_fixed_size():
    powers = np.array([[2.0], [2.5], [3.0]])
    operator, sizes = FractionalOperator(ORDERS, PERIOD, (len(powers), len(ORDERS))), set()
    for step in range(10001):
        time = step * PERIOD
        value = operator.step(np.repeat(time**powers, len(ORDERS), axis=1))
        if step in (1000, 10000):
            gamma = np.vectorize(math.gamma)
            exact = gamma(powers + 1) / gamma(powers + 1 - ORDERS) * time ** (powers - ORDERS)
            # Sampling alone puts it out by |order (power - order)| / 2 periods in the time so far.
            np.testing.assert_allclose(value, exact, rtol=5.1 * PERIOD / time + 1e-4)
            sizes.add(len(pickle.dumps(operator)))
    assert len(sizes) == 1


@pytest.mark.parametrize("order", [-0.95, -0.5, -0.05])
def test_its_weights_are_the_binomial_ones_of_grunwald_and_letnikov(order):
    operator, steps = FractionalOperator(order, 1.0), np.arange(1, 3000)
    response = [operator.step(float(step == 0)) for step in range(3000)]
    np.testing.assert_allclose(response, np.cumprod([1.0, *(1 - (order + 1) / steps)]), rtol=1e-4)


def test_pd_and_pid_are_special_cases():
    errors = np.random.default_rng(0).normal(size=50)
    pid = FractionalPid([gains(ki=0), gains()], 1, PERIOD)
    torques = np.array([pid.step(np.full((2, 1), error), lambda asked: asked) for error in errors])
    pd = 30.0 * errors + 0.5 * np.diff(errors, prepend=0.0) / PERIOD
    np.testing.assert_allclose(torques[:, 0, 0], pd)
    np.testing.assert_allclose(torques[:, 1, 0], pd + 20.0 * np.cumsum(errors) * PERIOD)


def test_a_saturated_motor_does_not_wind_the_integral_up():
    pid = FractionalPid([gains(kd=0)], 1, PERIOD)
    for error in [1.0] * 500 + [-0.1]:
        torque = pid.step(np.full((1, 1), error), lambda asked: np.clip(asked, -5.0, 5.0))
    assert torque == pytest.approx(-3.0, abs=0.05)


def test_other_orders_keep_the_frequencies_at_which_the_terms_equal_the_proportional_one():
    other = gains().with_orders(0.5, 1.4)
    assert other.kd * (30 / 0.5) ** 1.4 == pytest.approx(30.0)
    assert other.ki / (20 / 30) ** 0.5 == pytest.approx(30.0)
    names = [gains().with_orders(*orders).name for orders in ((0, 1), (1, 1), (0, 0), (0.5, 1.4))]
    assert names == ["PD", "PID", "P", "PI^0.5 D^1.4"]
