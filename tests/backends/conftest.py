import contextlib
import importlib.util
import sys

import pytest

import raisim_double
from soft_locomotion.sim.backends import make_simulator

# RaiSim itself joins the suite wherever it is installed, and then needs its key.
BACKENDS = ["native", "mujoco", "raisim_double"]
if importlib.util.find_spec("raisimpy"):
    BACKENDS.append("raisim")


@contextlib.contextmanager
def _double_installed(home):
    """The backend only looks for the key's file, and the double never reads it."""
    (home / ".raisim").mkdir()
    (home / ".raisim" / "activation.raisim").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "raisimpy", raisim_double)
        patch.setenv("HOME", str(home))
        yield


@pytest.fixture
def double(tmp_path):
    raisim_double.RaisimServer.calls.clear()
    with _double_installed(tmp_path):
        yield raisim_double


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture(scope="module")
def make(backend, tmp_path_factory):
    def make(count=1):
        if backend != "raisim_double":
            return make_simulator(backend, count, 0.01)
        with _double_installed(tmp_path_factory.mktemp("home")):
            return make_simulator("raisim", count, 0.01)

    return make
