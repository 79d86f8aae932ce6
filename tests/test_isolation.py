import subprocess
import sys

import pytest


def test_the_suite_refuses_addresses_beyond_loopback():
    """The event is raised by hand: no socket is involved."""
    with pytest.raises(RuntimeError, match="loopback"):
        sys.audit("socket.sendto", None, ("192.0.2.1", 9))


def test_the_controller_loads_neither_ros_nor_torch_nor_numba():
    program = (
        "import sys; from soft_locomotion import Controller; Controller.load(); "
        "print([name for name in ('rclpy', 'torch', 'numba', 'onnx') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_inference_has_no_thread_that_could_spin_between_steps():
    program = (
        "import os; from soft_locomotion import Controller; first = Controller.load(); "
        "threads = os.listdir('/proc/self/task'); second = Controller.load(); "
        "print(os.listdir('/proc/self/task') == threads)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "True"
