import pytest
import rclpy
from rclpy.signals import SignalHandlerOptions

from ros_support import Probe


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
