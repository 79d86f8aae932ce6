"""Finding RaiSim, which is on no package index and needs a key."""

import importlib
from pathlib import Path
from typing import Any

from soft_locomotion.errors import SoftLocomotionError

_OTHERS = "or choose the native or the mujoco backend"


def load_raisimpy() -> Any:
    """Return the module, or say how to get it or its key.

    Only RaiSim reads the key. Its presence is checked here because what RaiSim does without one is
    not known, and may be to end the process.
    """
    try:
        raisimpy = importlib.import_module("raisimpy")
    except ImportError as error:
        raise SoftLocomotionError(
            f"the raisim backend needs raisimpy ({error}); build it with -DRAISIM_PY=ON as "
            f"https://raisim.com describes, put it on PYTHONPATH and request a key there, {_OTHERS}"
        ) from None
    key = Path.home() / ".raisim" / "activation.raisim"
    if not key.is_file():
        raise SoftLocomotionError(
            "the raisim backend needs an activation key; request one at https://raisim.com "
            f"(free for academic use) and save it as {key}, {_OTHERS}"
        )
    return raisimpy
