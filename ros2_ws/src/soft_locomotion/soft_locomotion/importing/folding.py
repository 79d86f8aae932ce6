"""Folding a layout into the graph, so that the network takes our signals and gives our action."""

import math
from typing import Any

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from soft_locomotion.control.contract import INPUT_NAME, OUTPUT_NAMES, Contract
from soft_locomotion.control.observation import SIGNAL_WIDTHS, observation_size
from soft_locomotion.importing.layout import SIGNALS, Layout
from soft_locomotion.importing.network import opset
from soft_locomotion.robot.description import JOINT_NAMES
from soft_locomotion.util.arrays import Array

IR_VERSION = 8  # old enough for every onnxruntime that runs on ROS 2 Humble's Python
_FLOAT = onnx.TensorProto.FLOAT


class _Graph:
    """An ONNX graph being built."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: str | Array, name: str = "", **attributes: Any) -> str:
        names = [item if isinstance(item, str) else self.constant(item) for item in inputs]
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def constant(self, values: Array) -> str:
        values = values.astype(np.int64 if values.dtype.kind == "i" else np.float32)
        self.constants.append(numpy_helper.from_array(values, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def clip(self, values: str, lowest: Array, highest: Array) -> str:
        """ONNX's own Clip takes only one pair of bounds."""
        if np.isfinite(lowest).any():
            values = self.add("Max", values, lowest)
        return self.add("Min", values, highest) if np.isfinite(highest).any() else values


def fold(network: onnx.ModelProto, layout: Layout | Contract, row_by_row: bool) -> onnx.ModelProto:
    """Return a policy's model, without its metadata.

    Args:
        network: as `parse_network` returns it.
        layout: or the contract of a network that needs no translation.
        row_by_row: whether to run the network once for each robot, as one must that was exported
            for a batch of exactly one.
    """
    graph, theirs = _Graph(), compose.add_prefix_graph(network.graph, "network/")
    contract = layout.contract() if isinstance(layout, Layout) else layout
    values = _their_input(graph, layout, contract) if isinstance(layout, Layout) else INPUT_NAME
    source, result = theirs.input[0].name, theirs.output[0].name
    if row_by_row:
        row = helper.make_tensor_value_info("row", _FLOAT, None)
        to_batch = helper.make_node("Reshape", ["row", graph.constant(np.array([1, -1]))], [source])
        body = helper.make_graph([to_batch, *theirs.node], "one_robot", [row], theirs.output)
        result = graph.add("Flatten", graph.add("Scan", values, body=body, num_scan_inputs=1))
    else:
        graph.add("Identity", values, name=source)
        graph.nodes += theirs.node
    if isinstance(layout, Layout):
        result = graph.clip(result, np.array(layout.lowest_action), np.array(layout.highest_action))
        result = graph.add("Gather", result, layout.in_our_order(range(12)), axis=1)
    graph.add("Identity", result, name=OUTPUT_NAMES[0])
    size = observation_size(contract.observation)
    whole = helper.make_graph(
        graph.nodes,
        "policy",
        [helper.make_tensor_value_info(INPUT_NAME, _FLOAT, ["robots", size])],
        [helper.make_tensor_value_info(OUTPUT_NAMES[0], _FLOAT, ["robots", 12])],
        [*graph.constants, *theirs.initializer],
    )
    opsets = [helper.make_opsetid("", opset(network))]
    return helper.make_model(
        whole, producer_name="soft_locomotion", opset_imports=opsets, ir_version=IR_VERSION
    )


def _their_input(graph: _Graph, layout: Layout, contract: Contract) -> str:
    """Add the nodes that make the network's input from our observation."""
    columns, size = {}, 0  # by signal and age, in our observation
    for term in contract.observation:
        for lag in term.lags:
            width = SIGNAL_WIDTHS[term.signal]
            columns[term.signal, round(lag / contract.period)] = np.arange(size, size + width)
            size += width
    joints = [JOINT_NAMES.index(name) for name in layout.joints]
    lever = np.zeros((size, layout.size))
    parts, done = [], 0
    for each, age in layout.inputs():
        source = columns[SIGNALS[each.term], age][joints if each.width == 12 else slice(None)]
        pose = layout.stand_pose if each.term == "joint_position" else 0.0
        sign = -1.0 if each.term == "gravity" else 1.0
        lowest, highest = each.clip or (-math.inf, math.inf)
        parts.append(np.broadcast_arrays(source, pose, sign, lowest, highest, each.scale, age))
        if each.term == "linear_velocity" and any(layout.velocity_at):  # which adds omega x r
            by_axis = np.cross(np.eye(3), layout.velocity_at)
            lever[columns["angular_velocity", age], done : done + 3] = by_axis
        done += each.width
    source, zero, signs, low, high, scale, ages = map(np.concatenate, zip(*parts, strict=True))

    values = graph.add("Gather", INPUT_NAME, source, axis=1)
    values = graph.add("Mul", graph.add("Sub", values, zero), signs)
    if lever.any():
        values = graph.add("Add", values, graph.add("MatMul", INPUT_NAME, lever))
    values = graph.add("Mul", graph.clip(values, low, high), scale)
    limit = np.array([layout.observation_limit or math.inf])
    values = graph.clip(values, -limit, limit)
    if ("elapsed", 0) in columns:  # the builder repeats the first frame, where these have zeros
        elapsed = graph.add("Gather", INPUT_NAME, columns["elapsed", 0], axis=1)
        has_come = graph.add("Greater", elapsed, (ages - 0.5) * layout.period)
        values = graph.add("Mul", values, graph.add("Cast", has_come, to=_FLOAT))
    return values
