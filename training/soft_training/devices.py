"""Where the networks compute, and in which precision. The robots are always on the processor."""

import os
import re

import torch

from soft_locomotion.errors import SoftLocomotionError

CPU = torch.device("cpu")


def choose_device(name: str) -> torch.device:
    """Return the device of that name. Plain `cuda` deals the machine's cards out to its ranks."""
    match = re.fullmatch(r"cpu|cuda(?::([0-9]+))?", name.lower())
    if match is None:
        raise SoftLocomotionError(f"unknown device '{name}'; choose cpu, cuda or cuda:N")
    if match[0] == "cpu":
        return CPU
    if not torch.cuda.is_available():
        cause = "it finds no GPU" if torch.backends.cuda.is_built() else "it is built without CUDA"  # type: ignore[no-untyped-call]
        raise SoftLocomotionError(f"torch {torch.__version__} cannot use {name}: {cause}")
    cards = torch.cuda.device_count()
    index = int(match[1]) if match[1] else int(os.environ.get("LOCAL_RANK", "0")) % cards
    if index >= cards:
        raise SoftLocomotionError(f"there is no {name}; the last GPU is cuda:{cards - 1}")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def fastest_precision(device: torch.device) -> torch.dtype:
    """Return bfloat16 where it pays. Most processors emulate it, and a GPU waits for the robots."""
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.bfloat16 if native and device == CPU else torch.float32
