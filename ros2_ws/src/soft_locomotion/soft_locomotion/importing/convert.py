"""Making one of our policy files from another trainer's file and its layout."""

import contextlib
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from soft_locomotion.control import contract
from soft_locomotion.control.contract import Contract
from soft_locomotion.control.observation import observation_size
from soft_locomotion.control.policy import POLICY_SIZE_LIMIT, Policy, new_session
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import read_file, write_atomically
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.importing import torchscript
from soft_locomotion.importing.folding import IR_VERSION, fold
from soft_locomotion.importing.layout import HEIGHT_SCAN, Layout
from soft_locomotion.importing.layout_files import changed, load_layout
from soft_locomotion.importing.network import input_size, parse_network
from soft_locomotion.util.arrays import Array

_HEIGHTS = 187  # the grid of 17 by 11 that legged_gym, Isaac Lab and mjlab scan
_EXAMPLES = 3
_EXAMPLE_SIZE = 0.1  # of the random inputs; on wild ones, rounding would look like damage


@dataclass(frozen=True)
class Foreign:
    """Another trainer's network with its layout, or with a contract if it was trained on ours."""

    path: Path
    sha256: str
    network: onnx.ModelProto
    layout: Layout | Contract
    layout_name: str

    @classmethod
    def load(
        cls, path: Path, layout_name: str | Path, trust_torchscript: bool = False
    ) -> "Foreign":
        """Read the file, and refuse it if it does not fit the layout."""
        content, frames = read_file(path, "policy", POLICY_SIZE_LIMIT), 1
        if not torchscript.is_from_torch(content):
            network = parse_network(content, path)
            layout = load_layout(layout_name, {e.key: e.value for e in network.metadata_props})
        elif trust_torchscript:
            layout = load_layout(layout_name, {})
            exported, frames = _converted(content, path, _size(layout))
            network = parse_network(exported, path)
        else:
            raise SoftLocomotionError(
                f"{path} is a torch file, which can run any code when it is opened; export the "
                "policy as ONNX, or add --trust-torchscript if you trust its author"
            )
        name = Path(layout_name).name
        if isinstance(layout, Contract) and not (
            layout.task == "walking" and layout.command_limit[0]
        ):
            raise SoftLocomotionError(f"{layout_name}: only a policy that walks can be imported")
        if frames > 1:
            if not isinstance(layout, Layout) or any(age for _, age in layout.inputs()):
                raise SoftLocomotionError(f"{path} keeps its own past; its layout should list none")
            history = {"frames": [*range(frames)][::-1], "grouped_by": "frame"}
            layout = parse_settings(Layout, layout.model_dump() | history, path)
        _require_size(input_size(network), _size(layout), path, name)
        _require_twelve_actions(network, path)
        return cls(path, hashlib.sha256(content).hexdigest(), network, layout, name)

    def with_joints(self, order: str) -> "Foreign":
        """Return the same, if the network's joints were in that one of `JOINT_ORDERS`."""
        layout = Layout(**changed(self.layout.model_dump(), {"joints": order}))
        return Foreign(self.path, self.sha256, self.network, layout, self.layout_name)

    def policy(self) -> Policy:
        """Return the policy, whose `content` is the file."""
        own = self.layout.contract() if isinstance(self.layout, Layout) else self.layout
        size = observation_size(own.observation)
        inputs = np.random.default_rng(0).normal(0.0, _EXAMPLE_SIZE, (_EXAMPLES, size))
        observations = inputs.astype(np.float32)
        model = fold(self.network, self.layout, row_by_row=True)
        actions = _run(model, observations, self.path)
        if not np.isfinite(actions).all():
            raise SoftLocomotionError(f"{self.path}: the network's actions are not finite")
        # All robots at once is faster, where the network allows it.
        batched = fold(self.network, self.layout, row_by_row=False)
        with contextlib.suppress(SoftLocomotionError):
            at_once = _run(batched, observations, self.path)
            if at_once.shape == actions.shape and np.allclose(at_once, actions, 1e-5, 1e-5):
                model = batched
        settings = self.layout.model_dump(mode="json", exclude_none=True)
        values = {
            "contract": own,
            "origin": contract.Origin(
                file=self.path.name, sha256=self.sha256, layout=self.layout_name, settings=settings
            ),
            "examples": [
                contract.Example(observation=observation, action=action)
                for observation, action in zip(observations.tolist(), actions.tolist(), strict=True)
            ],
        }
        metadata = parse_settings(contract.Metadata, values, self.layout_name)
        stored = {"format_version": contract.FORMAT_VERSION, **metadata.model_dump(mode="json")}
        onnx.helper.set_model_props(model, {contract.METADATA_KEY: json.dumps(stored)})
        return Policy(self.path, model.SerializeToString())


def store(policy: Policy, out: Path) -> None:
    """Write an imported policy. It replaces only an unchecked import of the same file."""
    is_free = not out.exists()
    if out.is_file():
        with contextlib.suppress(SoftLocomotionError):
            old = Policy(out.absolute(), task=None)
            if old.sha256 == policy.sha256:
                return  # and it keeps its check
            was, now, record = old.metadata.origin, policy.metadata.origin, old.check_record()
            same_source = was is not None and now is not None and was.sha256 == now.sha256
            is_free = same_source and not (record and record.passed)
    if not is_free:
        raise SoftLocomotionError(f"{out} exists, and would be lost; choose another --out")
    write_atomically(out, policy.content)


def _size(layout: Layout | Contract) -> int:
    return layout.size if isinstance(layout, Layout) else observation_size(layout.observation)


def _converted(content: bytes, path: Path, size: int) -> tuple[bytes, int]:
    """TorchScript does not say what it takes, so a height scan shows only by trying one."""
    try:
        return torchscript.convert(content, path, size)
    except torchscript.TorchScriptError as error:
        try:
            return torchscript.convert(content, path, size + _HEIGHTS)
        except torchscript.TorchScriptError:
            raise error from None


def _require_size(taken: int, given: int, path: Path, layout_name: str) -> None:
    if taken != given:
        scans = taken > given and (taken - given) % _HEIGHTS == 0
        raise SoftLocomotionError(
            f"{path} takes {taken} values, and the layout {layout_name} gives {given}; "
            + (HEIGHT_SCAN if scans else "choose another layout, or write a layout file")
        )


def _require_twelve_actions(network: onnx.ModelProto, path: Path) -> None:
    """This runs the network alone, since the folded graph would pick any twelve of its outputs."""
    alone = onnx.helper.make_model(
        network.graph, opset_imports=network.opset_import, ir_version=IR_VERSION
    )
    shape = _run(alone, np.zeros((1, input_size(network)), np.float32), path).shape
    if shape != (1, 12):
        raise SoftLocomotionError(
            f"{path}: its first output has the shape {shape}; a Go1 needs (1, 12), its joints"
        )


def _run(model: onnx.ModelProto, values: Array, path: Path) -> Array:
    try:
        session = new_session(model.SerializeToString())
        return np.asarray(session.run(None, {model.graph.input[0].name: values})[0])
    except Exception as error:  # onnxruntime's errors have no narrower base
        raise SoftLocomotionError(f"{path}: its network does not run: {error!s:.300}") from None
