"""Writing an agent as one self-describing ONNX file, and reading its weights back."""

import json
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from soft_locomotion.control import contract
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.util.arrays import Array
from soft_training.networks import LEAK, MLP, NORMALISED_LIMIT, Agent
from soft_training.recipe import Recipe

# Old enough for every onnxruntime that runs on ROS 2 Humble's Python.
_OPSET = 13
_IR_VERSION = 7
_EXAMPLES = 3


class _Graph:
    """An ONNX graph being built. The networks are so plain that torch's exporter is not needed."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[torch.Tensor] = []  # the agent's own, in the order of their use

    def add(
        self, operator: str, *inputs: str | torch.Tensor, name: str = "", **attributes: Any
    ) -> str:
        name = name or f"{operator.lower()}_{len(self.nodes)}"
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def add_mlp(self, network: MLP, values: str, name: str = "") -> str:
        *hidden, last = network.layers
        for layer in hidden:
            values = self.add("Gemm", values, layer.weight, layer.bias, transB=1)
            values = self.add("LeakyRelu", values, alpha=LEAK)
        return self.add("Gemm", values, last.weight, last.bias, name=name, transB=1)

    def constants(self) -> list[onnx.TensorProto]:
        arrays = (tensor.numpy() for tensor in self.tensors)
        return [numpy_helper.from_array(array, f"constant_{i}") for i, array in enumerate(arrays)]

    def _constant(self, tensor: torch.Tensor) -> str:
        self.tensors.append(tensor.detach())
        return f"constant_{len(self.tensors) - 1}"


def export_policy(
    agent: Agent,
    recipe: Recipe,
    trained: contract.TrainedRanges,
    provenance: contract.Provenance,
    observations: Array,
) -> bytes:
    """Return the policy file; the first few of the (n, size) `observations` become its examples."""
    graph = _network_graph(agent)
    sizes = (observations.shape[1], 12, contract.ESTIMATE_SIZE)
    source, *results = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["robots", size])
        for name, size in zip((contract.INPUT_NAME, *contract.OUTPUT_NAMES), sizes, strict=True)
    )
    model = helper.make_model(
        helper.make_graph(graph.nodes, "policy", [source], results, graph.constants()),
        producer_name="soft_locomotion",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    metadata = contract.Metadata(
        contract=recipe.contract(),
        trained=trained,
        provenance=provenance,
        examples=_examples(agent, observations[:_EXAMPLES]),
    )
    values = {"format_version": contract.FORMAT_VERSION, **metadata.model_dump(mode="json")}
    helper.set_model_props(model, {contract.METADATA_KEY: json.dumps(values)})
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


def is_export_of(policy: Policy, recipe: Recipe, agent_state: dict[str, Any]) -> bool:
    """Return whether `policy` has the weights of that saved agent and its recipe's contract."""
    agent = Agent(recipe)
    agent.load_state_dict(agent_state)
    weights = list(onnx.load_from_string(policy.content).graph.initializer)
    same_contract = policy.metadata.contract == recipe.contract()
    return same_contract and weights == _network_graph(agent).constants()


def copy_policy_weights(agent: Agent, policy: Policy) -> None:
    """Make `agent` act and estimate as `policy` does. A policy file holds no critics."""
    graph, ours = onnx.load_from_string(policy.content).graph, _network_graph(agent).tensors
    stored = {item.name: torch.tensor(numpy_helper.to_array(item)) for item in graph.initializer}
    theirs = [stored[name] for node in graph.node for name in node.input if name in stored]
    if [tensor.shape for tensor in ours] != [tensor.shape for tensor in theirs]:
        raise SoftLocomotionError(
            f"{policy.path}: its network is not as 'soft-locomotion train' wrote it, so it cannot "
            "be trained further"
        )
    for target, source in zip(ours, theirs, strict=True):
        target.copy_(source)


def _network_graph(agent: Agent) -> _Graph:
    graph, inputs, truth = _Graph(), agent.observation_normaliser, agent.critic_normaliser
    action_name, estimate_name = contract.OUTPUT_NAMES
    limit = torch.tensor(NORMALISED_LIMIT)
    scaled = graph.add("Mul", graph.add("Sub", contract.INPUT_NAME, inputs.offset), inputs.scale)
    normalised = graph.add("Clip", scaled, -limit, limit)
    estimate = graph.add_mlp(agent.estimator, normalised)
    graph.add_mlp(agent.actor, graph.add("Concat", normalised, estimate, axis=1), action_name)
    unscaled = graph.add("Div", estimate, truth.scale[: contract.ESTIMATE_SIZE])
    graph.add("Add", unscaled, truth.offset[: contract.ESTIMATE_SIZE], name=estimate_name)
    return graph


def _examples(agent: Agent, observations: Array) -> tuple[contract.Example, ...]:
    with torch.no_grad():
        actions, _ = agent(torch.from_numpy(np.ascontiguousarray(observations)))
    return tuple(
        contract.Example(observation=observation, action=action)
        for observation, action in zip(observations.tolist(), actions.tolist(), strict=True)
    )
