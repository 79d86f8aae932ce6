"""The mode `getting_up`, with samples and targets that are made by hand."""

import numpy as np
import pytest

from soft_locomotion import RobotState, SoftLocomotionError
from soft_locomotion.graph.definition import go1_real_graph, sim_graph
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import GRAVITY, go1
from soft_locomotion.robot.kinematics import foot_jacobians
from soft_locomotion.safety import gamepad
from soft_locomotion.safety.health import Health
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.mode_machine import ModeMachine
from soft_locomotion.safety.modes import Mode, Target
from support import checked_policy, edited_policy

STAND = np.tile([0.0, 0.8, -1.5], 4)
BEARING = (foot_jacobians(STAND, go1()) @ [0.0, 0.0, -go1().mass * GRAVITY / 4]).ravel()
GET_UP_KP = 17.0


def for_getting_up(metadata):
    metadata["contract"].update(task="getting_up", target_speed_limit=None)


class Puppet:
    """A robot on its back, and a controller that hears of a new mode `lag` samples late."""

    def __init__(self, policy, gain_scale=1.0, has_policy=True, **changes):
        walking = policy.metadata.contract
        self.walking_kp = np.max(walking.kp)
        changes = {"kp": GET_UP_KP, "stand_pose": tuple(STAND), "period": 0.02, **changes}
        get_up = walking.model_copy(update=changes) if has_policy else None
        self.machine = ModeMachine(walking, go1(), load_safety_limits(), gain_scale, get_up)
        self.time, self.roll, self.spin, self.lag = 0.0, np.pi, 0.0, 2
        self.pose, self.speed, self.health = STAND.copy(), np.zeros(12), Health(np.zeros(12))
        self.modes, self.commands, self.answers = [Mode.PASSIVE] * 100, [], True
        self.run(0.6)

    def run(self, seconds):
        for _ in range(round(seconds / 0.01)):
            self.time += 0.01
            self.modes.append(self.machine.mode)
            gets_up = self.modes[-1 - self.lag] is Mode.GETTING_UP
            if self.answers:
                self.machine.offer(Target(self.time, STAND + (0.1 if gets_up else -0.1), gets_up))
            turn = rotations.about_axis(0, self.roll)
            state = RobotState(self.time, turn, (self.spin, 0.0, 0.0), self.pose, self.speed)
            self.commands.append(self.machine.update(state, self.health))
        return self

    def get_up(self):
        reply = self.machine.request("get_up")
        assert reply.accepted, reply.message
        self.commands = []
        return self

    def on_its_feet(self):
        self.roll, self.health = 0.0, Health(BEARING)
        return self

    def refusal(self):
        mode, reply = self.machine.mode, self.machine.request("get_up")
        assert (reply.accepted, self.machine.mode) == (False, mode)
        return reply.message

    def damps(self):
        return not self.commands[-1].kp.any() and set(self.commands[-1].kd) == {3.0}


def test_a_fallen_robot_never_gets_up_by_itself(policy):
    robot = Puppet(policy).run(3.0)
    assert "call get_up" in robot.machine.request("stand").message
    robot.machine.request("estop")
    assert "call clear_estop" in robot.refusal()
    robot.machine.request("clear_estop")
    robot.run(3.0)
    assert not any(command.kp.any() for command in robot.commands)


def test_each_policy_has_its_own_gains_and_the_handover_is_smooth(policy):
    robot = Puppet(policy).get_up().run(1.0)
    assert [command.kp[0] for command in robot.commands[:4]] == [0, 0, GET_UP_KP, GET_UP_KP]
    np.testing.assert_allclose(robot.commands[2].position, STAND + 0.1)
    assert not any(robot.machine.request(name).accepted for name in ("stand", "walk", "identify"))
    assert robot.on_its_feet().run(0.45).machine.mode is Mode.GETTING_UP
    assert robot.run(0.7).machine.mode is Mode.STANDING
    torques = [command.torque(STAND, 0.0) for command in robot.commands[2:]]
    assert np.abs(np.diff(torques, axis=0)).max() < 0.25
    np.testing.assert_allclose(torques[-1], -0.1 * robot.walking_kp)
    robot.roll = 1.2
    assert "tilt" in robot.run(0.01).machine.stop_cause


def test_a_joint_far_from_its_target_gets_no_more_torque_than_an_action_can_ask(policy):
    bounded = {"relative_to": "joint_position", "action_scale": 0.35, "action_limit": 2.0}
    robot = Puppet(policy, **bounded).get_up().run(0.1)
    robot.pose = STAND + 1.2 * (np.arange(12) == 1)
    torque = robot.run(0.01).commands[-1].torque(robot.pose, 0.0)
    np.testing.assert_allclose(torque, GET_UP_KP * np.where(np.arange(12) == 1, -0.7, 0.1))


@pytest.mark.parametrize("roll", [np.pi, 0.0], ids=["on its back", "upright in the air"])
def test_a_try_ends_after_six_seconds_and_cannot_be_extended(policy, roll):
    robot = Puppet(policy).get_up()
    robot.roll = roll
    assert "has to be passive" in robot.run(5.9).refusal()
    assert robot.machine.mode is Mode.GETTING_UP
    assert "not on its feet after 6 s" in robot.run(0.12).machine.stop_cause
    assert robot.damps()


FAULTS = {
    "outside its range": {"pose": STAND + 1.1 * (np.arange(12) == 0)},
    "for too long": {"health": Health(np.full(12, 23.0))},
    "joint power": {"health": Health(np.full(12, 10.0)), "speed": np.full(12, 10.0)},
    "switched itself off": {"health": Health(np.zeros(12), motor_cut_out=np.arange(12) == 2)},
    "stale joint targets": {"answers": False},
    "bad sensor sample": {"spin": np.nan},
}


@pytest.mark.parametrize("cause", FAULTS)
def test_every_guard_but_the_tilt_stays_on_and_forbids_a_try(policy, cause):
    robot = Puppet(policy).get_up().run(0.3)
    vars(robot).update(FAULTS[cause])
    assert cause in robot.run(0.8).machine.stop_cause
    assert robot.damps()
    robot.machine.request("clear_estop")
    assert cause in robot.run(0.6).refusal()


def test_a_controller_that_does_not_change_policy_stops_the_robot(policy):
    robot = Puppet(policy).get_up()
    robot.lag = 90
    assert "not changed to the get-up policy" in robot.run(0.3).machine.stop_cause
    assert not any(command.kp.any() for command in robot.commands)

    robot = Puppet(policy).get_up().run(1.0)
    robot.lag = 90
    assert "not changed to the walking policy" in robot.on_its_feet().run(1.0).machine.stop_cause
    assert max(command.kp.max() for command in robot.commands) == GET_UP_KP


def test_a_stop_lie_down_and_heat_all_end_a_try_with_damping(policy):
    for name, mode in (("estop", Mode.EMERGENCY_STOP), ("lie_down", Mode.PASSIVE)):
        robot = Puppet(policy).get_up().run(0.3)
        robot.machine.request(name)
        assert (robot.run(0.01).machine.mode, robot.damps()) == (mode, True)
    robot.run(0.6).get_up().run(0.3).health = Health(np.zeros(12), np.full(12, 80.0))
    assert (robot.run(0.01).machine.mode, robot.damps()) == (Mode.PASSIVE, True)
    assert "over 75 C" in robot.refusal()


@pytest.mark.parametrize(
    ("options", "changes", "reason"),
    [
        ({"has_policy": False}, {}, "no get-up policy"),
        ({"gain_scale": 0.5}, {}, "gain_scale"),
        ({"period": 0.004}, {}, "a sample every 4 ms"),
        ({}, {"spin": 0.8}, "the trunk is moving"),
        ({}, {"speed": np.full(12, 1.1), "health": Health(np.full(12, -3.3))}, "is moving"),
        ({}, {"roll": 0.1}, "its legs hang free"),
        ({}, {"pose": STAND + 3.0 * (np.arange(12) == 1)}, "fold the leg by hand"),
    ],
)
def test_refusals(policy, options, changes, reason):
    robot = Puppet(policy, **options)
    vars(robot).update(changes)
    assert reason in robot.run(0.1).refusal()


def test_the_direction_pad_of_an_xbox_pad_is_an_axis():
    buttons, r1 = gamepad.Buttons(), [int(at == 5) for at in range(11)]
    axes = [[0.0] * 7 + [hat] for hat in (0.0, -1.0, 1.0, 1.0)]
    requests = [buttons.update(gamepad.layout_of(r1, a).held(r1, a), 0.0) for a in axes]
    assert requests == [None, None, "get_up", None]


def test_the_robot_takes_only_a_get_up_policy_that_has_passed(policy, tmp_path):
    def launch(path):
        return go1_real_graph({"robot_ip": "127.0.0.1", "get_up_policy": str(path)})

    unchecked = edited_policy(tmp_path / "unchecked.onnx", for_getting_up)
    failed = checked_policy(tmp_path / "failed.onnx", for_getting_up, passed=False)
    refusals = {unchecked: "checked", failed: "has failed", policy.path: "not for getting up"}
    for path, reason in refusals.items():
        with pytest.raises(SoftLocomotionError, match=reason):
            launch(path)
    passed = checked_policy(tmp_path / "passed.onnx", for_getting_up)
    for graph, path in (
        (launch(passed), passed),
        (sim_graph({"get_up_policy": str(failed)}), failed),
    ):
        told = [node["get_up_policy"] for node in graph.nodes.values() if "get_up_policy" in node]
        assert told == [str(path)] * 2
