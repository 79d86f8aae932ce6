"""The driver and the virtual Go1 over real UDP, taking turns on a simulated clock."""

import collections
import copy
import functools

import numpy as np
import pytest

from soft_locomotion import Controller
from soft_locomotion.go1.address import Address
from soft_locomotion.go1.driver import CheckedGetUp, Driver
from soft_locomotion.go1.links import open_link
from soft_locomotion.go1.packet_log import LoggedLink
from soft_locomotion.go1.virtual import VirtualGo1
from soft_locomotion.ground.files import load_ground
from soft_locomotion.robot import rotations
from soft_locomotion.robot.description import go1
from soft_locomotion.safety.limits import load_safety_limits
from soft_locomotion.safety.modes import Mode
from soft_locomotion.safety.switch import PolicySwitch
from soft_locomotion.sim.interface import Scene

MATTRESS = Scene(load_ground("mattress").contact_law(), delay=0.015)
COMMAND = (0.6, 0.2, -0.3)


class Bench:
    """`wire` and `truth` hold, for each 2 ms, what the robot received or None, and its motion."""

    def __init__(
        self,
        policy,
        link="udp",
        gain_scale=1.0,
        sport=False,
        scene=MATTRESS,
        get_up=None,
        spool=None,
        **faults,
    ):
        self.robot = VirtualGo1(scene, go1(), port=0, sport=sport)
        self.robot.faults.update(faults)
        address = Address(robot_ip="127.0.0.1", robot_port=self.robot.port, local_port=0, link=link)
        self.link = open_link(address)
        contract, limits = policy.metadata.contract, load_safety_limits()
        self.log = spool and LoggedLink(self.link, spool, lambda: self.now)
        checked = get_up and CheckedGetUp(get_up.metadata.contract, 0.03)
        link = self.log or self.link
        self.driver = Driver(link, contract, go1(), limits, gain_scale, 0.035, checked)
        self.machine, self.controller = self.driver.machine, Controller(policy)
        self.switch = PolicySwitch(self.controller, get_up)
        self.now, self.compute_time, self.answers = 1.8e9, 0.0, collections.deque()
        self.wire, self.truth, self.samples = [], [], []
        self.steady, self.slew, self.rope = 0.0, 0.0, None

    def step_robot(self):
        self.now, self.steady = self.now + 0.002 * (1.0 + self.slew), self.steady + 0.002
        if self.rope is not None:  # m/s at which it hoists the trunk, without turning it
            truth = self.robot.snapshot
            speed = rotations.matrix(truth.state.quaternion[0]) @ truth.linear_velocity[0]
            self.robot.physics.simulator.push(np.array([0]), [0.0, 0.0, self.rope] - speed[None])
            self.robot.physics.simulator._view("trunk_angular_velocity")[:] = 0.0
        self.robot.step()
        self.robot.step()

    def step(self):
        self.step_robot()
        self.driver.receive(self.now, self.steady)
        if sample := self.driver.take_sample(self.now):
            self.samples.append(sample)
            mode, torque = self.machine.mode, sample.health.joint_torque
            velocity = np.multiply(COMMAND, mode is Mode.WALKING)
            self.answers.append(self.switch.answer(mode, sample.state, velocity, torque))
        while self.answers and self.answers[0].time + self.compute_time <= self.now + 1e-6:
            self.machine.offer(self.answers.popleft())
        self.driver.send(self.now)
        if self.log:
            self.log.flush()
        (command,) = self.robot.receive() or [None]
        self.wire.append(command)
        self.truth.append(self.robot.snapshot)

    def run(self, seconds):
        for _ in range(round(seconds / 0.002)):
            self.step()
        return self

    def until(self, goal):
        """`goal` is a mode, or a condition."""
        for _ in range(4000):
            if goal() if callable(goal) else self.machine.mode is goal:
                return self
            self.step()
        pytest.fail(f"stuck in {self.machine.status()}")

    def press(self, *buttons):
        self.robot.buttons = set(buttons)
        self.run(0.02).robot.buttons = set()
        return self.run(0.02)

    def ready(self):
        """Run until the driver has met the robot and measured the link."""
        return self.run(1.5)

    def walking(self):
        self.ready().press("R1", "A").until(Mode.STANDING).run(0.6).press("R1", "X")
        assert self.machine.mode is Mode.WALKING
        return self.run(0.5)

    def tracking_error(self, seconds):
        truth = self.run(seconds).truth[-round(seconds / 0.002) :]
        assert self.machine.mode is Mode.WALKING, self.machine.status()
        return np.mean([np.linalg.norm(snapshot.planar_velocity - COMMAND) for snapshot in truth])

    def is_at_rest(self):
        """How long a limp robot rocks and slumps depends on how it fell."""
        recent = self.truth[-300::5]
        spin = np.abs([snapshot.state.angular_velocity for snapshot in recent]).max()
        return spin < 0.2 and np.abs([snapshot.joint_velocity for snapshot in recent]).max() < 0.5

    def only_damps(self, seconds):
        recent = list(filter(None, self.wire[-round(seconds / 0.002) :]))
        return bool(recent) and all(
            not command.kp.any() and set(command.kd) == {3.0} for command in recent
        )


_first_to_walk = functools.cache(lambda policy, link: Bench(policy, link).walking())


def walking(policy, link="udp"):
    """Return the same as `Bench(policy, link).walking()`, from one stand-up for each link."""
    first = _first_to_walk(policy, link)
    # The sockets are empty between steps, and the past does not change, so copies can share them.
    shared = [policy, first.link, first.robot.socket, first.robot.physics.simulator._pool]
    shared += first.wire + first.truth + first.samples
    return copy.deepcopy(first, {id(item): item for item in shared})
