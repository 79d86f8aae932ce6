"""Converting TorchScript to ONNX. This runs the file's code, so only on the user's request.

Some modules keep their past frames inside themselves, and torch's exporter silently replaces those
with constants. So the export is of a wrapper that starts the module afresh and feeds it each frame
in turn. The past then comes from the observation builder, like that of any other policy.
"""

import io
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from soft_locomotion.control.policy import POLICY_SIZE_LIMIT, new_session
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.importing.network import RECURRENT
from soft_locomotion.util.arrays import Array
from soft_locomotion.util.extras import needs_extra

_OPSET = 17  # which onnxruntime 1.17 runs
_MOST_FRAMES = 50
_TOLERANCE = 1e-4  # of the action's size; torch and onnxruntime round differently


def is_from_torch(content: bytes) -> bool:
    """Whether a file starts as torch's zip archives do, or as the pickles that came before them."""
    return content.startswith((b"PK\x03\x04", b"\x80\x02"))


def convert(content: bytes, path: Path, size: int) -> tuple[bytes, int]:
    """Return the ONNX file, and how many frames of `size` values it takes, oldest first."""
    _require_torchscript(content, path)
    with needs_extra("train"):
        import torch

    def fresh() -> Any:
        module = torch.jit.load(io.BytesIO(content), "cpu").eval()  # type: ignore[no-untyped-call]
        # The file holds the state in which it was saved, which may be the middle of a run.
        for reset in ("reset", "reset_memory"):
            if hasattr(module, reset):
                getattr(module, reset)()
        return module

    def last_action(frames: Array) -> Array:
        module = fresh()
        for frame in torch.from_numpy(frames):
            action = module(frame[None])
        return np.array((action[0] if isinstance(action, tuple) else action).detach())

    frames = np.random.default_rng(0).normal(0.0, 0.5, (2 * _MOST_FRAMES, size)).astype(np.float32)
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")  # torch calls TorchScript and its exporter deprecated
            if any(
                f"aten::{cell}" in str(fresh().inlined_graph) for cell in ("lstm", "gru", "rnn")
            ):
                raise SoftLocomotionError(f"{path}: {RECURRENT}")
            expected, count = last_action(frames), _frames_kept(last_action, frames, path)
            exported = _export(fresh(), size, count)
    except SoftLocomotionError:
        raise
    except Exception as error:  # the file's own code may raise anything
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1]
        raise TorchScriptError(
            f"{path}: cannot convert it for {size} inputs: {cause:.300}"
        ) from None
    action, *_ = new_session(exported).run(None, {"frames": frames[-count:].reshape(1, -1)})
    if not np.abs(action - expected).max() <= _TOLERANCE * max(1.0, np.abs(expected).max()):
        raise SoftLocomotionError(f"{path}: as ONNX it would give other actions than it does now")
    return exported, count


class TorchScriptError(SoftLocomotionError):
    """The module failed, most often because it takes another number of values."""


def _require_torchscript(content: bytes, path: Path) -> None:
    try:
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        members = []
    if not any(member.filename.endswith("/constants.pkl") for member in members):
        raise SoftLocomotionError(
            f"{path}: not a whole TorchScript file; if it is a training checkpoint, have its "
            "trainer export the policy first"
        )
    if sum(member.file_size for member in members) > POLICY_SIZE_LIMIT:
        raise SoftLocomotionError(
            f"{path}: unpacks to more than {POLICY_SIZE_LIMIT >> 20} MiB, the limit for a policy"
        )


def _frames_kept(last_action: Callable[[Array], Array], frames: Array, path: Path) -> int:
    """Return the fewest last frames that give exactly the action that all of them give."""
    expected = last_action(frames)
    for count in range(1, _MOST_FRAMES + 1):
        if np.array_equal(last_action(frames[-count:]), expected):
            return count
    raise SoftLocomotionError(f"{path}: {RECURRENT}")


def _export(module: Any, size: int, count: int) -> bytes:
    import torch

    class Unrolled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.module = module

    # A loop would become an ONNX Loop. Written out, the exporter drops each unused action.
    calls = [f"self.module(frames[:, {i * size}:{(i + 1) * size}])" for i in range(count)]
    wrapper = torch.jit.script(Unrolled())
    wrapper.define(
        "\n    ".join(["def forward(self, frames):", *calls[:-1], f"return {calls[-1]}\n"])
    )
    file, example = io.BytesIO(), torch.zeros(1, count * size)
    torch.onnx.export(
        wrapper,
        (example,),
        file,  # type: ignore[arg-type]
        input_names=["frames"],
        opset_version=_OPSET,
        dynamo=False,
    )
    return file.getvalue()
