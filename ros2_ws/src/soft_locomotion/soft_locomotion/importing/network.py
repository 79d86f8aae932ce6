"""Reading a foreign ONNX file, which is not trusted, as a plain function of one input."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from soft_locomotion.control.contract import METADATA_KEY
from soft_locomotion.control.policy import POLICY_SIZE_LIMIT
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.files.resources import read_file

RECURRENT = (
    "the network is recurrent, and only one that sees a fixed number of past frames can be imported"
)
_OLDEST_OPSET = 9  # from which the operators that we add around a network mean the same
_LARGEST_TENSOR = POLICY_SIZE_LIMIT // 4  # values
_STANDARD = ("", "ai.onnx")
_RANDOM = ("Random", "Bernoulli", "Multinomial")


def parse_network(content: bytes, path: Path) -> onnx.ModelProto:
    """Return the model with all its weights inside, one input and only its first output."""
    try:
        model = onnx.load_from_string(content)
    except Exception:  # protobuf's error, which onnx does not export
        model = onnx.ModelProto()
    if not (model.graph.node and model.graph.output and model.opset_import):
        raise SoftLocomotionError(
            f"{path}: not a whole ONNX model; the file is cut short, damaged or of another kind"
        )
    if any(entry.key == METADATA_KEY for entry in model.metadata_props):
        raise SoftLocomotionError(f"{path} is already one of our policy files; use it as it is")
    for node in _parts(model.graph, onnx.NodeProto):
        if fault := _operator_fault(node):
            raise SoftLocomotionError(f"{path}: {fault}")
    if opset(model) < _OLDEST_OPSET:
        raise SoftLocomotionError(f"{path}: export it again with opset {_OLDEST_OPSET} or newer")
    _load_external_data(model, path)
    _reduce_to_one_input(model, path)
    _refuse_huge_tensors(model, path)
    return model


def opset(model: onnx.ModelProto) -> int:
    """Return the version of the standard operators that a model uses."""
    return max((each.version for each in model.opset_import if each.domain in _STANDARD), default=0)


def input_size(model: onnx.ModelProto) -> int:
    """Return how many values the network takes for one robot."""
    return int(model.graph.input[0].type.tensor_type.shape.dim[-1].dim_value)


def _parts(message: Any, kind: type) -> Iterator[Any]:
    """Yield every message of that kind at any depth, since a node may hold whole graphs."""
    if isinstance(message, kind):
        yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(part, kind)


def _operator_fault(node: onnx.NodeProto) -> str | None:
    name = node.op_type
    if node.domain not in _STANDARD or not onnx.defs.has(name):
        return f"{node.domain}::{name} is a custom operator; export it with standard ones only"
    if name.startswith(_RANDOM):
        return f"the network draws random numbers ({name}); export its mean action"
    return "the network has a Loop, which might never end" if name == "Loop" else None


def _load_external_data(model: onnx.ModelProto, path: Path) -> None:
    """Newer exporters put the weights in a second file. A model may name any file on the disk."""
    files: dict[str, bytes] = {}
    total = 0
    for tensor in _parts(model.graph, onnx.TensorProto):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        where = {entry.key: entry.value for entry in tensor.external_data}
        name = where.get("location", "")
        file = path.parent / name
        if not name.isprintable() or file.name != name or file.is_symlink() or not file.is_file():
            raise SoftLocomotionError(
                f"{path}: its weights are in {name!r:.80}, which is not a plain file beside it"
            )
        if name not in files:
            files[name] = read_file(file, "policy", POLICY_SIZE_LIMIT)
        start, length = where.get("offset", "0"), where.get("length", str(len(files[name])))
        if not all(text.isdecimal() and len(text) < 20 for text in (start, length)):
            raise SoftLocomotionError(f"{path}: damaged; it does not say where its weights are")
        tensor.raw_data = weights = files[name][int(start) : int(start) + int(length)]
        tensor.ClearField("external_data")
        tensor.ClearField("data_location")
        total += len(weights)
        if max(total, sum(map(len, files.values()))) > POLICY_SIZE_LIMIT:
            raise SoftLocomotionError(
                f"{path}: its weights are larger than {POLICY_SIZE_LIMIT >> 20} MiB, the limit"
            )


def _reduce_to_one_input(model: onnx.ModelProto, path: Path) -> None:
    graph = model.graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [each for each in graph.input if each.name not in weights]
    if len(inputs) != 1:
        names = ", ".join(each.name for each in inputs) or "nothing"
        is_recurrent = any(node.op_type in ("LSTM", "GRU", "RNN") for node in graph.node)
        reason = RECURRENT if is_recurrent else "export it with the observation as its one input"
        raise SoftLocomotionError(f"{path} takes {names:.200}; {reason}")
    kind = inputs[0].type.tensor_type
    sizes = [each.dim_value for each in kind.shape.dim]
    if kind.elem_type != onnx.TensorProto.FLOAT or len(sizes) != 2 or not sizes[1]:
        raise SoftLocomotionError(f"{path}: its input should be float32, of shape (robots, values)")
    graph.input[0].CopyFrom(inputs[0])
    graph.input[0].type.tensor_type.shape.dim[0].dim_value = 1
    del graph.input[1:], graph.output[1:], graph.value_info[:]
    graph.output[0].type.tensor_type.ClearField("shape")


def _refuse_huge_tensors(model: onnx.ModelProto, path: Path) -> None:
    """A file of a few bytes can ask for any amount of memory when it runs."""
    try:
        graph = onnx.shape_inference.infer_shapes(model, data_prop=True).graph
    except onnx.shape_inference.InferenceError as error:
        raise SoftLocomotionError(f"{path}: damaged; {error!s:.200}") from None
    shapes = [[each.dim_value for each in s.dim] for s in _parts(graph, onnx.TensorShapeProto)]
    shapes += [each.dims for each in _parts(graph, onnx.SparseTensorProto)]
    if (largest := max(math.prod(filter(None, shape)) for shape in shapes)) > _LARGEST_TENSOR:
        raise SoftLocomotionError(
            f"{path}: the network works on {largest:,} values at once; the limit is "
            f"{_LARGEST_TENSOR:,}"
        )
