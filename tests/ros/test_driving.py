import os
import pty
import signal
import subprocess
import termios
import time
from pathlib import Path

import pytest
from geometry_msgs.msg import TwistStamped
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Joy
from std_msgs.msg import String

from ros_support import twist
from soft_locomotion.cli.main import main
from soft_locomotion.robot.urdf import go1_urdf
from support import COMMAND

L1 = [0, 0, 0, 0, 1, 0, 0, 0]


def until_command(probe, commands, wanted, repeat=lambda: None):
    """Repeat an input, at about a key's rate, until the policy is given `wanted`."""

    def is_given():
        newest = commands[-1].twist
        return (newest.linear.x, newest.linear.y, newest.angular.z) == pytest.approx(wanted)

    def try_once():
        repeat()
        pause = time.monotonic() + 0.05
        probe.until(lambda: time.monotonic() > pause)
        return commands and is_given()

    probe.until(try_once)


def test_the_keyboard_and_a_gamepad_drive_the_robot(probe, policy):
    commands = probe.listen(TwistStamped, "controller/command", 1)
    descriptions = probe.listen(String, "robot_description", probe.latched)
    joy = probe.node.create_publisher(Joy, "joy", qos_profile_sensor_data)
    navigation = probe.node.create_publisher(TwistStamped, "cmd_vel", 10)
    probe.launch("demo:=false", "cmd_vel_stamped:=true")
    keys, terminal = pty.openpty()
    before = termios.tcgetattr(terminal)
    with (probe.folder / "output.txt").open("a") as output:
        command = [*COMMAND, "drive", "--namespace", probe.namespace]
        drive = subprocess.Popen(command, stdin=terminal, stdout=output, stderr=output)
    probe.processes.append(drive)

    def press(key):
        return lambda: os.write(keys, key) and None

    def press_until(key, text):
        probe.until(lambda: text in probe.output() or press(key)() or time.sleep(0.1))

    probe.until(lambda: "U stands up" in probe.output())
    press_until(b"G", "cannot walk while passive")
    press_until(b"U", "standing_up")
    probe.until_mode("standing")
    press_until(b"G", "walking ")
    until_command(probe, commands, (0.4, 0.0, 0.4), press(b"q"))
    until_command(probe, commands, (0.0, 0.0, 0.0))
    press(b"+")()
    until_command(probe, commands, (-0.5, 0.0, 0.0), press(b"\x1b[B"))
    press(b"\x1b[1;2L")()  # some other key, whose code ends in the letter for lying down
    until_command(probe, commands, (0.0, 0.0, 0.0))
    press(b"\x1b[200~a pasted Line\x1b[201~")()
    until_command(probe, commands, (0.0, 0.5, 0.0), press(b"z"))
    until_command(probe, commands, (0.0, 0.0, 0.0))
    assert probe.modes[-1].data == "walking"

    def steer(buttons, axes=(0.05, 1.0, 1.0, -0.55, 0.0, 1.0)):
        navigation.publish(TwistStamped(twist=twist(0.2, 0.0, 0.1)))
        joy.publish(Joy(axes=[0.0] * len(axes), buttons=buttons))
        joy.publish(Joy(axes=axes, buttons=buttons))

    vx, _, wz = policy.metadata.contract.command_limit
    until_command(probe, commands, (0.2, 0.0, 0.1), lambda: steer([0] * 8))
    until_command(probe, commands, (vx, 0.0, -0.5 * wz), lambda: steer(L1))
    until_command(probe, commands, (0.0, 0.0, 0.0))  # the gamepad has gone silent
    until_command(probe, commands, (0.2, 0.0, 0.1), lambda: steer(L1, axes=[]))

    # As a shell does around a suspension: back to whole lines, and then on again.
    single_keys = termios.tcgetattr(terminal)
    assert not single_keys[0] & termios.IXON
    assert single_keys[6][termios.VSUSP] == b"\0"
    termios.tcsetattr(terminal, termios.TCSANOW, before)
    node = int(Path(f"/proc/{drive.pid}/task/{drive.pid}/children").read_text())
    os.kill(node, signal.SIGCONT)
    probe.until(lambda: termios.tcgetattr(terminal) == single_keys)
    press(b" ")()
    probe.until_mode("emergency_stop")
    drive.send_signal(signal.SIGINT)
    assert drive.wait(30) == 0
    assert termios.tcgetattr(terminal) == before
    assert "\x1b" not in probe.output()
    assert [message.data for message in descriptions] == [go1_urdf()]
    for descriptor in (keys, terminal):
        os.close(descriptor)


@pytest.mark.parametrize(
    ("flags", "line"), [([], "needs a terminal"), (["--namespace", "1a"], "no digit first")]
)
def test_drive_refuses_in_one_line(capsys, flags, line):
    assert main(["drive", *flags]) == 2
    assert line in capsys.readouterr().err
