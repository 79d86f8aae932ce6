import numpy as np
import pytest

from soft_locomotion import Controller, RobotState, SoftLocomotionError
from soft_locomotion.control.velocity_source import VelocitySource
from support import edited_policy, moving_state

FORWARD = (0.5, 0.0, 0.1)


def stepped(controller, steps=5, velocity=FORWARD):
    for step in range(steps):
        command = controller.step(moving_state(0.01 * step), velocity)
    return command


def test_the_public_surface():
    controller = Controller.load()
    state = RobotState(
        time=0,
        quaternion=[1, 0, 0, 0],
        angular_velocity=[0, 0, 0],
        joint_position=controller.stand_pose,
        joint_velocity=[0] * 12,
    )
    command = controller.step(state, (0, 0, 0))
    assert controller.period == 0.01
    assert command.position.shape == command.kp.shape == command.kd.shape == (12,)
    assert np.all((command.kp <= 40) & (command.kd <= 1))


def test_targets_go_straight_toward_the_action_at_no_more_than_the_speed_limit(tmp_path):
    def limited_to(speed):
        path = tmp_path / f"{speed}.onnx"
        return Controller.load(
            edited_policy(path, lambda m: m["contract"].update(target_speed_limit=speed))
        )

    slow, free = limited_to(2.0), limited_to(None)
    wanted = stepped(free, 1).position - free.stand_pose
    targets = [slow.step(moving_state(0.01 * step), FORWARD).position for step in range(10)]
    steps = np.diff([slow.stand_pose, *targets], axis=0)
    np.testing.assert_allclose(steps[0], 0.02 * wanted / np.linalg.norm(wanted), atol=1e-6)
    np.testing.assert_allclose(np.linalg.norm(steps, axis=1), 0.02, atol=1e-6)
    np.testing.assert_array_equal(
        stepped(limited_to(1e4)).position, stepped(limited_to(None)).position
    )


def test_reset_forgets_everything(policy):
    controller = Controller(policy)
    first = stepped(controller)
    controller.reset()
    np.testing.assert_array_equal(stepped(controller).position, first.position)


def test_several_robots_get_what_each_would_get_alone(policy):
    velocities, together = (
        np.array([FORWARD, (0.0, 0.0, 0.0), (-1.0, 0.3, 0.0)]),
        Controller(policy),
    )
    for step in range(25):
        time, *arrays = vars(moving_state(0.01 * step)).values()
        command = together.step(RobotState(time, *(np.tile(a, (3, 1)) for a in arrays)), velocities)
    for position, velocity in zip(command.position, velocities, strict=True):
        alone = stepped(Controller(policy), 25, velocity)
        np.testing.assert_allclose(position, alone.position, atol=1e-5)


def test_a_top_speed_widens_the_range_ahead_only(tmp_path):
    speeds = {"command_limit": [1, 1, 1], "top_speed": 3}
    controller = Controller.load(
        edited_policy(tmp_path / "p.onnx", lambda m: m["contract"].update(speeds))
    )
    assert controller.clamp_velocity([[9, 9, 9], [-9, -9, -9]]).tolist() == [
        [3, 1, 1],
        [-1, -1, -1],
    ]


def test_commands_are_clamped_to_the_trained_range(policy):
    limit = np.array(policy.metadata.contract.command_limit) * (-1, -1, 1)
    wild, tame = (stepped(Controller(policy), velocity=v) for v in (1e300 * limit, limit))
    np.testing.assert_array_equal(wild.position, tame.position)


def test_gains_and_scale_come_from_the_file_and_the_history_keeps_the_clamped_target(tmp_path):
    path = edited_policy(
        tmp_path / "p.onnx",
        lambda m: m["contract"].update(kp=17.0, kd=0.3, action_scale=1e6, target_speed_limit=None),
    )
    controller = Controller.load(path)
    command = stepped(controller, 1)
    assert (set(command.kp), set(command.kd)) == ({17.0}, {0.3})
    assert set(command.position.round(3)) <= {-0.863, 0.863, -0.663, 2.966, -2.721, -0.888}
    controller.step(moving_state(0.01), FORWARD)
    assert np.abs(controller.observation).max() < 10


@pytest.mark.parametrize(
    ("change", "velocity", "message"),
    [
        ({}, (np.nan, 0, 0), "velocity command is not finite"),
        ({}, (0, 0), "three numbers"),
        ({}, ("fast", 0, 0), "three numbers"),
        ({}, np.zeros((2, 3)), "one for each robot"),
        ({"joint_velocity": [np.inf] * 12}, FORWARD, "joint_velocity is not finite"),
        ({"time": np.nan}, FORWARD, "time is not finite"),
        ({"quaternion": (0, 0, 0, 0)}, FORWARD, "unit length"),
        ({"joint_position": np.zeros(11)}, FORWARD, r"joint_position should be .* \(12,\)"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_trace(policy, change, velocity, message):
    controller = Controller(policy)
    stepped(controller, 4)
    with pytest.raises(SoftLocomotionError, match=message):
        controller.step(RobotState(**{**vars(moving_state(0.04)), **change}), velocity)
    after = controller.step(moving_state(0.04), FORWARD)
    np.testing.assert_array_equal(after.position, stepped(Controller(policy), 5).position)


def test_an_overtaken_sample_is_ignored_but_a_stopped_clock_is_an_error(policy):
    controller = Controller(policy)
    last = stepped(controller, 4)
    np.testing.assert_array_equal(
        controller.step(moving_state(0.02), FORWARD).position, last.position
    )
    after = controller.step(moving_state(0.04), FORWARD)
    np.testing.assert_array_equal(after.position, stepped(Controller(policy), 5).position)
    for _ in range(20):
        controller.step(moving_state(0.04), FORWARD)
    with pytest.raises(SoftLocomotionError, match="call reset"):
        controller.step(moving_state(0.04), FORWARD)


def test_following_asks_for_the_torque_that_the_motors_already_give(policy):
    state, torque = moving_state(0.0), np.linspace(-6.0, 6.0, 12)
    command = Controller(policy).follow(state, torque)
    asked = (
        command.kp * (command.position - state.joint_position) - command.kd * state.joint_velocity
    )
    np.testing.assert_allclose(asked, torque, atol=1e-4)


def test_the_demo_ends_at_the_first_command_and_commands_expire():
    source = VelocitySource(demo=True)
    still = (0, 0, 0)
    assert source.velocity(9.0, walking=False) == still
    assert still != source.velocity(10.0, True) != source.velocity(14.0, True) != still
    assert source.receive(FORWARD)
    assert [source.velocity(now, True) for now in (20.0, 20.5, 20.51)] == [FORWARD, FORWARD, still]
    assert source.velocity(20.2, True) == still, "a restarted clock revived the command"
    source.receive(FORWARD)
    assert source.velocity(25.0, walking=False) == source.velocity(26.0, walking=True) == still
    source.receive(FORWARD)
    assert not source.receive((0.5, np.nan, 0.0))
    assert source.velocity(30.0, True) == still
