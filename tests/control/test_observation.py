import numpy as np
import pytest

from soft_locomotion import RobotState
from soft_locomotion.control.observation import Gait, ObservationBuilder, Term
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from support import moving_state

LAGS = (0.0, 0.01, 0.02, 0.03, 0.04, 0.06, 0.12, 0.18)
GAIT = Gait(period=0.4, stand_below=0.05)
FORWARD = np.array([[0.5, 0.0, 0.0]])


def counter(seconds, count=1):
    """Joint j's speed is 100 j plus the time in centiseconds."""
    speed = np.tile(100.0 * np.arange(12) + 100.0 * seconds, (count, 1))
    level = np.tile([1.0, 0.0, 0.0, 0.0], (count, 1))
    return RobotState(1.8e9 + seconds, level, np.zeros((count, 3)), np.zeros((count, 12)), speed)


def speed_history(times):
    builder = ObservationBuilder((Term(signal="joint_velocity", lags=LAGS),), GAIT, 0.01, 1, go1())
    for seconds in times:
        observation = builder.observe(counter(seconds), np.zeros((1, 12)), FORWARD)
    return observation.reshape(len(LAGS), 12)


@pytest.mark.parametrize(
    "times",
    [
        pytest.param(np.arange(51) * 0.01, id="regular"),
        pytest.param(np.delete(np.arange(51) * 0.01, [32, 38, 46, 47, 49]), id="lost"),
        pytest.param(np.arange(51) * 0.01 + 0.004 * np.sin(np.arange(51) ** 2), id="late"),
        pytest.param(np.arange(251) * 0.002, id="five times the rate"),
        pytest.param(np.arange(3) * 0.01, id="just after a reset"),
    ],
)
def test_each_slot_holds_the_value_of_its_lag_ago(times):
    then = np.maximum(times[-1] - np.array(LAGS), 0.0)
    expected = 100.0 * then[:, None] + 100.0 * np.arange(12)
    np.testing.assert_allclose(speed_history(times), expected, atol=1e-3)


def test_restarting_one_robot_clears_only_its_history_and_clock():
    terms = (Term(signal="clock"), Term(signal="joint_velocity", lags=(0.18,)))
    builder, target = ObservationBuilder(terms, GAIT, 0.01, 2, go1()), np.zeros((2, 12))
    for step in range(31):
        if step == 30:
            builder.restart(np.array([1]), np.array([np.pi]))
        observation = builder.observe(counter(0.01 * step, 2), target, FORWARD.repeat(2, axis=0))
    np.testing.assert_allclose(observation[:, :3], [[-1, 0, 12], [0, -1, 30]], atol=1e-4)


@pytest.mark.parametrize(
    ("command", "expected"),
    [((0.03, 0.0, 0.03), [0, 0, 0, 0, 0, 1]), ((0.0, 0.0, 0.1), [0, 0, 0.1, 0, 1, 0])],
)
def test_stand_mode_hides_the_command_and_the_clock(command, expected):
    terms = tuple(Term(signal=name) for name in ("command", "clock", "standing"))
    builder = ObservationBuilder(terms, GAIT, 0.01, 1, go1())
    observation = builder.observe(counter(0.0), np.zeros((1, 12)), np.array([command]))
    np.testing.assert_allclose(observation[0], expected)


def test_the_cycle_goes_on_in_stand_mode():
    terms = tuple(Term(signal=name) for name in ("clock", "cycle", "elapsed"))
    builder = ObservationBuilder(terms, GAIT, 0.01, 1, go1())
    for seconds in (0.0, 0.1):
        observation = builder.observe(counter(seconds), np.zeros((1, 12)), 0.0 * FORWARD)
    np.testing.assert_allclose(observation[0], [0, 0, 1, 0, 0.1], atol=1e-4)


@pytest.mark.parametrize("heading", [np.pi / 2, np.pi])
def test_the_heading_changes_nothing(policy, heading):
    contract, state = policy.metadata.contract, moving_state(0.0)
    turned = rotations.multiply(rotations.about_axis(2, heading), state.quaternion)
    observations = [
        ObservationBuilder(contract.observation, contract.gait, 0.01, 1, go1()).observe(
            RobotState(**{**vars(state), "quaternion": quaternion}).as_batch(),
            np.zeros((1, 12)),
            FORWARD,
        )
        for quaternion in (state.quaternion, turned)
    ]
    np.testing.assert_allclose(*observations, atol=1e-6)


def test_the_shipped_policy_sees_the_last_10_to_40_ms(policy):
    lags = {term.signal: set(term.lags) for term in policy.metadata.contract.observation}
    assert lags["joint_error"] >= {0.01, 0.02, 0.04} <= lags["joint_velocity"]
    assert 0.03 in lags["foot_position"]
