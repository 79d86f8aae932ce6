import gc
import os
import signal
import sys

import pytest

from soft_locomotion.control.policy import Policy

# pytest-xdist numbers its workers gw0, gw1 and so on. They share the parent's run.
_worker = os.environ.get("PYTEST_XDIST_WORKER")
_process = os.getppid() + int(_worker.removeprefix("gw")) if _worker else os.getpid()

# Set before anything starts rclpy, and inherited by every process that a test starts.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_DOMAIN_ID"] = str(70 + _process % 30)
os.environ["SOFT_LOCOMOTION_LOOPBACK_ONLY"] = "1"
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"  # Humble always checks the types in a message
os.environ.pop("ROS_STATIC_PEERS", None)
os.environ.pop("SOFT_LOCOMOTION_DISCOVERY", None)
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"

# Under nohup the tests' processes would inherit the ignoring of SIGHUP, but not a handler.
if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


def _refuse_all_but_loopback(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto", "socket.sendmsg"):
        address = arguments[1]
        if isinstance(address, tuple) and address[0] not in ("127.0.0.1", "::1", "localhost"):
            raise RuntimeError(f"tests stay on loopback; refused {address[0]}")


sys.addaudithook(_refuse_all_but_loopback)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    """The threads of torch and NumPy would wait for each other on cores that other workers have."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def pytest_collection_finish():
    """Each full collection of garbage would otherwise walk through all that has been imported."""
    gc.freeze()


@pytest.fixture(autouse=True)
def _no_garbage_collection_in_real_time(request):
    """With torch and more imported, one collection in this process can outlast a deadline."""
    if request.node.get_closest_marker("real_time"):
        gc.disable()
    yield
    gc.enable()


@pytest.fixture(scope="session")
def policy():
    return Policy()


@pytest.fixture(scope="session")
def first_policy():
    """It met no sand, and no step over 8 cm."""
    return Policy("go1_soft_v1")
