"""Small networks that stand in for other trainers' policies."""

import math
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from support import DATA

FLOAT = onnx.TensorProto.FLOAT


def save_graph(path, nodes, size, constants=None, metadata=None, inputs=("obs",), opset=13):
    """Write a model from `obs` to `actions`, for a batch of one, as trainers export them."""
    graph = helper.make_graph(
        nodes,
        "theirs",
        [helper.make_tensor_value_info(name, FLOAT, [1, size]) for name in inputs],
        [helper.make_tensor_value_info("actions", FLOAT, [1, 12])],
        [numpy_helper.from_array(values, name) for name, values in (constants or {}).items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def random_network(path, size, outputs=12, **options):
    """Write a network in which every input counts, and return the same as a function."""
    random = np.random.default_rng(size)
    first = random.normal(0.0, size**-0.5, (size, 16)).astype(np.float32)
    second = random.normal(0.0, 0.2, (16, outputs)).astype(np.float32)
    nodes = [
        helper.make_node("MatMul", ["obs", "first"], ["hidden"]),
        helper.make_node("Tanh", ["hidden"], ["active"]),
        helper.make_node("MatMul", ["active", "second"], ["actions"]),
    ]
    save_graph(path, nodes, size, {"first": first, "second": second}, **options)
    return lambda observation: np.tanh(observation @ first) @ second


def save_torchscript(module, path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.jit.script(module).save(path)
    return path


TROT_LAYOUT = (DATA / "layout_v1.yaml").read_text()


class Trot(torch.nn.Module):
    """An open-loop trot for `TROT_LAYOUT`. It keeps its phase in small moves of the hips."""

    def __init__(self):
        super().__init__()
        self.left = torch.tensor([1.0, -1.0, 1.0, -1.0])
        self.front = torch.tensor([1.0, 1.0, -1.0, -1.0])
        self.turn = math.tau * 0.02 / 0.4

    def forward(self, observation):
        vx, vy, wz = observation[:, :1] / 2, observation[:, 1:2] / 2, observation[:, 2:3] * 4
        hips = observation[:, 3:7]
        x = (hips * self.left).sum(1, keepdim=True) + 1e-4
        y = (hips * self.front).sum(1, keepdim=True)
        size = (x * x + y * y).sqrt()
        cosine = (x * math.cos(self.turn) - y * math.sin(self.turn)) / size
        sine = (x * math.sin(self.turn) + y * math.cos(self.turn)) / size
        pair = self.left * self.front
        lift = 1.2 * (pair * sine).relu()
        reach = pair * (1.2 * cosine - 0.5 * sine)  # a little early, since the joints lag
        hips = -reach * vy + 0.01 * (cosine * self.left + sine * self.front)
        thighs = reach * (vx + 0.04 - 0.55 * wz * self.left) + 0.5 * lift
        return torch.cat([hips, thighs, -lift], 1)
