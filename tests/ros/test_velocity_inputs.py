"""What the controller makes of `cmd_vel` and of sticks, without a graph."""

import math
from unittest import mock

import pytest
from sensor_msgs.msg import Joy

from ros_support import twist
from soft_locomotion.graph.definition import go1_real_graph, sim_graph
from soft_locomotion.graph.parameters import ControllerParameters
from soft_locomotion.nodes import velocity_inputs
from soft_locomotion.safety import gamepad
from soft_locomotion.safety.gamepad import Buttons

# Each pad's buttons in the order of its messages, and how many axes it has.
SDL = "A B X Y back guide start l3 r3 L1 R1 up down left right misc p1 p2 p3 p4 touchpad"
PADS = {
    "any under game_controller_node": (SDL, 6),
    "Xbox on USB": ("A B X Y L1 R1 back start guide l3 r3", 8),
    "Xbox over Bluetooth": ("A B - X Y - L1 R1 - - back start guide l3 r3", 8),
    "Xbox over Bluetooth, no hat": ("A B - X Y - L1 R1 - - back start guide l3 r3", 6),
    "PlayStation 4 or 5": ("A B Y X L1 R1 L2 R2 back start guide l3 r3", 8),
    "PlayStation 3": ("A B Y X L1 R1 L2 R2 back start guide l3 r3 up down left right", 6),
    "Logitech in D mode": ("X A B Y L1 R1 L2 R2 back start l3 r3", 6),
    "Switch Pro": ("A B Y X capture L1 R1 L2 R2 back start guide l3 r3", 6),
}
MEANT = {"A": "stand", "X": "walk", "Y": "lie_down", "start": "clear_estop"}
MEANT |= {"up": "get_up", "back": "identify"}


class Inputs:
    def __init__(self, monkeypatch, robot=False, publishers=1, **arguments):
        self.now, self.complaints = 0.0, []
        monkeypatch.setattr(velocity_inputs, "monotonic", lambda: self.now)
        self.inbox = mock.Mock(topic="cmd_vel", **{"take.return_value": []})
        monkeypatch.setattr(velocity_inputs, "Inbox", lambda *_: self.inbox)
        node = mock.Mock(count_publishers=lambda _: publishers)
        if robot:
            graph = go1_real_graph({"robot_ip": "127.0.0.1", **arguments})
        else:
            graph = sim_graph({"demo": "false", **arguments})
        parameters = ControllerParameters(**graph.nodes["controller"])
        self._inputs = velocity_inputs.VelocityInputs(
            node, parameters, (2.0, 2.0, 1.0), self.complaints.append
        )
        self.topics = {c.args[1]: c.args[2] for c in node.create_subscription.call_args_list}

    def cmd_vel(self, vx, vy=0.0, wz=0.0, number=None, after=0.05):
        self.now += after
        self.inbox.take.return_value = iter([(twist(vx, vy, wz), number)])
        return self._inputs.velocity(self.now, walking=True)

    def joy(self, buttons, axes, topic="joy"):
        self.topics[topic](Joy(buttons=buttons, axes=axes))
        return self._inputs.velocity(self.now, walking=True)


def test_sticks_take_over_only_from_the_centre_and_can_be_turned_off(monkeypatch):
    inputs = Inputs(monkeypatch)

    def turn(axis, l1=1):
        return inputs.joy([0, 0, 0, 0, l1, 0, 0, 0], [0.0, 0.0, 1.0, axis, 0.0, 1.0])[2]

    assert [turn(1.0), turn(0.0), turn(1.0), turn(1.0, l1=0), turn(1.0)] == [0, 0, 1, 0, 0]
    assert "joy" not in Inputs(monkeypatch, joy_sticks="false").topics


@pytest.mark.parametrize("pad", PADS)
def test_no_button_or_pair_of_buttons_on_a_common_pad_does_what_it_should_not(monkeypatch, pad):
    names, axes = PADS[pad][0].split(), PADS[pad][1]
    known = pad in ("any under game_controller_node", "Xbox on USB")
    inputs = Inputs(monkeypatch)
    for first, first_name in enumerate(names):
        down = [int(at == first) for at in range(len(names))]
        inputs.joy(down, [0.0] * axes)
        assert any(inputs.joy(down, [1.0] * axes)) == (known and first_name == "L1")
        layout = gamepad.layout_of(down, [0.0] * axes)
        for second, second_name in enumerate(names):
            buttons = Buttons()
            buttons.update(layout.held(down), 0.0)
            both = [int(at in (first, second)) for at in range(len(names))]
            meant = MEANT.get(second_name) if known and first_name == "R1" else None
            assert buttons.update(layout.held(both), 0.0) == ("estop" if both[1] else meant)


@pytest.mark.parametrize(("given", "most"), [({}, 1.0), ({"max_speed": "0.3"}, 0.3)])
def test_max_speed_binds_cmd_vel_gamepad_and_remote_alike(monkeypatch, given, most):
    inputs = Inputs(monkeypatch, robot=True, **given)
    assert inputs.cmd_vel(1.2, -0.9, 0.3) == pytest.approx((0.8 * most, -0.6 * most, 0.2 * most))
    assert inputs.cmd_vel(0.2, 0.1, 0.5) == (0.2, 0.1, 0.5)
    l1 = [int(at == 9) for at in range(21)]
    for topic in ("joy", "remote"):
        inputs.joy(l1, [0.0] * 6, topic)
        velocity = inputs.joy(l1, [1.0, 1.0, 0.0, 0.0, 0.0, 0.0], topic)
        assert velocity == pytest.approx((most / math.sqrt(2), most / math.sqrt(2), 0.0))
        assert not any(inputs.joy([0] * 21, [0.0] * 6, topic))


def test_a_raised_max_speed_ends_at_the_checked_one_and_a_simulation_has_neither(monkeypatch):
    assert Inputs(monkeypatch, robot=True, max_speed="9").cmd_vel(5.0) == (2.0, 0.0, 0.0)
    assert Inputs(monkeypatch).cmd_vel(1.5) == (1.5, 0.0, 0.0)


@pytest.mark.parametrize("numbered", [True, False])
@pytest.mark.parametrize("every", [1, 20], ids=["at one rate", "one of them at 1 Hz"])
def test_two_publishers_at_once_mean_stand_still_until_one_stops(monkeypatch, numbered, every):
    inputs, followed = Inputs(monkeypatch, publishers=2), []
    for step in range(1, 101):
        followed.append(inputs.cmd_vel(0.8, number=step if numbered else None)[0])
        if step % every == 0 and step <= 60:
            inputs.cmd_vel(0.0, number=step // every if numbered else None, after=0.0)
    assert not any(followed[every if numbered else 2 * every : 61])
    assert followed[-1] == 0.8
    assert "two publishers send different velocities" in inputs.complaints[0]


@pytest.mark.parametrize(("numbered", "publishers"), [(True, 2), (False, 1)])
def test_one_publisher_may_change_its_mind_and_another_may_take_over(
    monkeypatch, numbered, publishers
):
    inputs = Inputs(monkeypatch, publishers=publishers)
    speeds, numbers = [0.8, 0.0, 0.8, 0.0, 0.0, 0.8, 0.5], [41, 42, 43, 46, 1, 2, 3]
    for speed, number in zip(speeds, numbers, strict=True):
        assert inputs.cmd_vel(speed, number=number if numbered else None)[0] == speed
    assert not inputs.complaints


def test_a_planner_that_wavers_beside_an_idle_publisher_is_followed_without_numbers(monkeypatch):
    inputs = Inputs(monkeypatch, publishers=2)
    for turn in [0.3, 0.4, 0.2] * 10 + [-0.5, 0.2]:
        assert inputs.cmd_vel(0.5, wz=turn) == (0.5, 0.0, turn)
