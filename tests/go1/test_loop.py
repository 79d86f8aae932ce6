import subprocess
import sys

import pytest

from soft_locomotion.go1.address import Address
from soft_locomotion.go1.channel import Channel, Setup
from support import wait_until
from virtual_robot import VirtualRobot

# The loop's own process, with a bug that strikes just after a stiff command.
BUGGY_LOOP = """
import sys
import numpy as np
from soft_locomotion import JointCommand
from soft_locomotion.go1 import driver, loop

def send(self, now, clock, honest=driver.Driver.send):
    if not self.is_driving:
        return honest(self, now, clock)
    self._link.send(JointCommand(np.zeros(12), np.full(12, 20.0), np.ones(12)))
    raise ZeroDivisionError

driver.Driver.send = send
assert "rclpy" not in sys.modules
loop.main()
"""


@pytest.mark.real_time
def test_the_last_packets_after_an_exception_are_damping(policy, tmp_path):
    with VirtualRobot(tmp_path) as robot:
        address = Address(robot_ip="127.0.0.1", robot_port=robot.port, local_port=0, link="udp")
        channel, theirs = Channel.pair()
        channel.send(Setup(address, policy.metadata.contract, 1.0, 0.035))
        command = [sys.executable, "-c", BUGGY_LOOP, str(theirs.fileno())]
        result = subprocess.run(command, pass_fds=[theirs.fileno()], capture_output=True, text=True)
        assert "ZeroDivisionError" in result.stderr
        wire = wait_until(lambda: robot.wire()[1:, 1:3].tolist())  # after the one to wake it
    assert wire[0] == [20.0, 1.0]
    assert wire[1:26] == [[0.0, 3.0]] * 25
    assert wire[-1] == [0.0, 3.0]


@pytest.mark.real_time
def test_neither_driver_nor_watchdog_sends_more_to_a_robot_in_sport_mode(policy, tmp_path):
    with VirtualRobot(tmp_path, "--sport") as robot:
        address = Address(robot_ip="127.0.0.1", robot_port=robot.port, local_port=0, link="udp")
        channel, theirs = Channel.pair()
        channel.send(Setup(address, policy.metadata.contract, 1.0, 0.035))
        command = [sys.executable, "-m", "soft_locomotion.go1.loop", str(theirs.fileno())]
        # The watchdog shares these pipes, so it too has ended when this returns.
        result = subprocess.run(command, pass_fds=[theirs.fileno()], capture_output=True)
        assert (result.returncode, len(robot.wire())) == (2, 1)
    *_, failure = iter(channel.receive, None)
    assert "the legs hold torque" in str(failure)
