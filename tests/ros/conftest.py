import itertools
import signal
import subprocess
import sys

import pytest
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import String
from std_srvs.srv import Trigger

from support import ROOT, wait_until
from virtual_robot import VirtualRobot, spare_port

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

    def start(self, *arguments):
        with (self.folder / "output.txt").open("a") as output:
            command = [sys.executable, "-m", *map(str, arguments)]
            # In the test's folder, which is where the robot's graph then records.
            self.processes.append(
                subprocess.Popen(command, stdout=output, stderr=output, cwd=self.folder)
            )
        return self.processes[-1]

    def launch(self, *arguments, graph="sim", viewer=False):
        arguments = (f"viewer:={viewer}", "viewer_port:=0", *arguments)
        return self.start(
            "soft_locomotion", "launch", graph, f"namespace:={self.namespace}", *arguments
        )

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

    def until_mode(self, name):
        if not hasattr(self, "modes"):
            self.modes = self.listen(String, "mode", self.latched)
        self.until(lambda: self.modes and self.modes[-1].data == name)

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


@pytest.fixture(scope="session")
def ros():
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    yield
    rclpy.shutdown()


@pytest.fixture
def probe(ros, tmp_path):
    probe = Probe(tmp_path)
    yield probe
    probe.close()
    print(probe.output())
    assert "Traceback" not in probe.output()


@pytest.fixture(scope="session")
def compiled_engine(tmp_path_factory):
    with VirtualRobot(tmp_path_factory.mktemp("first")):
        pass


@pytest.fixture
def robot(compiled_engine, tmp_path, monkeypatch):
    """It starts on one core while `launch` starts the graph on another, which takes longer."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests" / "sdk"), prepend=":")
    with VirtualRobot(tmp_path, port=spare_port()) as robot:
        yield robot
