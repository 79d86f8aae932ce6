"""A user's node for the ROS tests, and the messages that several of them send."""

import itertools
import signal
import subprocess
import sys
import time

import pytest
import rclpy
from geometry_msgs.msg import Twist
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from std_srvs.srv import Trigger

from support import ROOT, wait_until

PROFILE = ROOT / "tests" / "ros" / "probe_profile.xml"
_numbers = itertools.count()


class Probe:
    """A user's node, in a namespace of the test's own, and the processes that the test starts."""

    latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)

    def __init__(self, folder):
        self.namespace, self.folder = f"/test_{next(_numbers)}", folder
        with pytest.MonkeyPatch.context() as patch:  # the nodes under test keep the defaults
            patch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(PROFILE))
            self.node = rclpy.create_node("probe", namespace=self.namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.processes = []

    def start(self, *arguments, output=None):
        with (self.folder / "output.txt").open("a") as file:
            output = output or file
            command = [sys.executable, "-m", *map(str, arguments)]
            # In the test's folder, which is where the robot's graph then records.
            self.processes.append(
                subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder)
            )
        return self.processes[-1]

    def launch(self, *arguments, graph="sim", viewer=False, output=None):
        ours = (f"namespace:={self.namespace}", f"viewer:={viewer}", "viewer_port:=0")
        return self.start("soft_locomotion", "launch", graph, *ours, *arguments, output=output)

    def start_node(self, name, **parameters):
        flags = [part for key, value in parameters.items() for part in ("-p", f"{key}:={value}")]
        return self.start(
            f"soft_locomotion.nodes.{name}", "--ros-args", "-r", f"__ns:={self.namespace}", *flags
        )

    def output(self):
        return (self.folder / "output.txt").read_text()

    def listen(self, kind, topic, qos=1000):
        received = []
        self.node.create_subscription(kind, topic, received.append, qos)
        return received

    def until(self, condition):
        return wait_until(condition, lambda seconds: self.executor.spin_once(seconds))

    def pause(self, seconds):
        """Let time pass, where that is a part of what is tested."""
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def mode(self):
        """Return the newest mode, or None. From the first call on, `modes` gathers them."""
        if not hasattr(self, "modes"):
            self.modes = self.listen(String, "mode", self.latched)
        return self.modes[-1].data if self.modes else None

    def until_mode(self, name):
        self.until(lambda: self.mode() == name)

    def call(self, service):
        client = self.node.create_client(Trigger, service)
        self.until(client.service_is_ready)
        future = client.call_async(Trigger.Request())
        self.until(future.done)
        self.node.destroy_client(client)
        return future.result()

    def close(self):
        for process in self.processes:
            process.send_signal(signal.SIGCONT)
            process.terminate()
            process.wait(30)
        self.executor.shutdown()
        self.node.destroy_node()


def twist(vx, vy, wz):
    message = Twist()
    message.linear.x, message.linear.y, message.angular.z = vx, vy, wz
    return message
