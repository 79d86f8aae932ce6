"""Checkpoints. They hold only tensors and plain values, and are replaced atomically."""

import io
from pathlib import Path
from typing import Any

import torch

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import read_file, write_atomically
from soft_locomotion.files.settings import check_format_version
from soft_training.migration import upgrade_checkpoint

FORMAT_VERSION = 2
CHECKPOINT_NAME = "checkpoint.pt"
POLICY_NAME = "policy.onnx"
CHECKPOINT_SIZE_LIMIT = 1 << 30
_SECTIONS = ("recipe", "progress", "agent", "optimiser", "numpy_random")


def save_checkpoint(path: Path, contents: dict[str, Any]) -> None:
    """Write a checkpoint."""
    buffer = io.BytesIO()
    torch.save({"format_version": FORMAT_VERSION, **contents}, buffer)
    write_atomically(path, buffer.getvalue())


def load_checkpoint(path: Path) -> dict[str, Any]:
    """Read a checkpoint without running any code that it may hold."""
    content = read_file(path, "checkpoint", CHECKPOINT_SIZE_LIMIT)
    try:
        contents = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
    except Exception:  # torch raises all kinds for a damaged file
        contents = None
    if isinstance(contents, dict) and "format_version" in contents:
        check_format_version(contents["format_version"], FORMAT_VERSION, path)
        if "torch_random" in contents and all(isinstance(contents.get(k), dict) for k in _SECTIONS):
            return upgrade_checkpoint(contents)
    raise SoftLocomotionError(f"{path}: damaged, or not a checkpoint of 'soft-locomotion train'")
