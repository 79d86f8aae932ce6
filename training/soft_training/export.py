"""Writing an agent as one self-describing ONNX file, and reading its weights back."""

import json
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from soft_locomotion.control import contract
from soft_locomotion.control.observation import observation_size
from soft_locomotion.control.policy import Policy, new_session
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.util.arrays import Array
from soft_training.networks import LEAK, MLP, NORMALISED_LIMIT, Agent
from soft_training.observations import NetworkInput, agree
from soft_training.recipe import Recipe
from soft_training.tracing import Traced

# Old enough for every onnxruntime that runs on ROS 2 Humble's Python.
_OPSET = 13
_IR_VERSION = 7
_EXAMPLES = 3
_SAME_ACTION = 1e-4


class _Graph:
    """An ONNX graph being built. The networks are so plain that torch's exporter is not needed."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[torch.Tensor] = []  # the agent's own, in the order of their use

    def add(
        self, operator: str, *inputs: str | torch.Tensor, name: str = "", **attributes: Any
    ) -> str:
        name = name or f"{operator}_{len(self.nodes)}"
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

    def model(self, size: int, outputs: dict[str, int]) -> onnx.ModelProto:
        source, *results = (
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["robots", width])
            for name, width in ((contract.INPUT_NAME, size), *outputs.items())
        )
        return helper.make_model(
            helper.make_graph(self.nodes, "policy", [source], results, self.constants()),
            producer_name="soft_locomotion",
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
        )

    def _constant(self, tensor: torch.Tensor) -> str:
        self.tensors.append(tensor.detach())
        return f"constant_{len(self.tensors) - 1}"


def export_policy(
    agent: Agent,
    recipe: Recipe,
    trained: contract.TrainedRanges,
    provenance: contract.Provenance,
    observations: Array,
    robot: dict[str, Any] | None = None,
) -> bytes:
    """Return the policy file; the first few of the (n, size) `observations` become its examples."""
    outputs = dict(zip(contract.OUTPUT_NAMES, (12, contract.ESTIMATE_SIZE), strict=True))
    model = _network_graph(agent).model(observations.shape[1], outputs)
    metadata = contract.Metadata(
        contract=recipe.contract(),
        trained=trained,
        provenance=provenance,
        robot=robot,
        examples=_examples(agent, observations[:_EXAMPLES]),
    )
    values = {"format_version": contract.FORMAT_VERSION, **metadata.model_dump(mode="json")}
    helper.set_model_props(model, {contract.METADATA_KEY: json.dumps(values)})
    onnx.checker.check_model(model)
    return bytes(model.SerializeToString())


@np.errstate(all="ignore")
def require_exportable(inputs: NetworkInput) -> None:
    """Refuse an added observation whose graph would not give what its function does."""
    for name in inputs.added:
        graph, probes = _Graph(), inputs.probes()
        result = _traced(
            inputs, name, Traced.input(graph.add, contract.INPUT_NAME, probes.shape[1])
        )
        expected = inputs.compute(name, probes).astype(np.float32)
        try:
            model = graph.model(probes.shape[1], {result.name: result.shape[1]})
            session = new_session(model.SerializeToString())
            # One at a time, as on the robot.
            rows = [session.run(None, {contract.INPUT_NAME: row[None]})[0] for row in probes]
            same = all(map(agree, np.vstack(rows).T, expected.T))
        except Exception:  # onnxruntime's errors have no narrower base
            same = False
        if not same:
            raise SoftLocomotionError(
                f"the observation '{name}' cannot go into a policy file: its graph gives other "
                "numbers; it must depend on one robot's sensors alone, without memory or randomness"
            )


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
        if agent.inputs.added:
            raise SoftLocomotionError(_other_observations(agent, policy))
        raise SoftLocomotionError(
            f"{policy.path}: its network is not as 'soft-locomotion train' wrote it, so it cannot "
            "be trained further"
        )
    for target, source in zip(ours, theirs, strict=True):
        target.copy_(source)
    if agent.inputs.added:
        _require_same_answers(agent, policy)


def _require_same_answers(agent: Agent, policy: Policy) -> None:
    """The weights are the policy's, so any difference comes from the added observations."""
    seen = np.array([example.observation for example in policy.metadata.examples], np.float32)
    if policy.metadata.contract.observation == agent.inputs.terms:
        ours = [example.action for example in _examples(agent, seen)]
        if np.allclose(ours, policy.infer(seen)[0], rtol=0.0, atol=_SAME_ACTION):
            return
    raise SoftLocomotionError(_other_observations(agent, policy))


def _other_observations(agent: Agent, policy: Policy) -> str:
    names = ", ".join(agent.inputs.added)
    return f"{policy.path} was trained with other code for {names}; give --plugin that code"


def _network_graph(agent: Agent) -> _Graph:
    graph, inputs, truth = _Graph(), agent.observation_normaliser, agent.critic_normaliser
    action_name, estimate_name = contract.OUTPUT_NAMES
    limit = torch.tensor(NORMALISED_LIMIT)
    source = contract.INPUT_NAME
    if agent.inputs.added:
        observation = Traced.input(graph.add, source, observation_size(agent.inputs.terms))
        added = (_traced(agent.inputs, name, observation) for name in agent.inputs.added)
        joined: Any = np.hstack([observation[:, : observation_size(agent.inputs.own)], *added])
        source = joined.name
    scaled = graph.add("Mul", graph.add("Sub", source, inputs.offset), inputs.scale)
    normalised = graph.add("Clip", scaled, -limit, limit)
    estimate = graph.add_mlp(agent.estimator, normalised)
    graph.add_mlp(agent.actor, graph.add("Concat", normalised, estimate, axis=1), action_name)
    unscaled = graph.add("Div", estimate, truth.scale[: contract.ESTIMATE_SIZE])
    graph.add("Add", unscaled, truth.offset[: contract.ESTIMATE_SIZE], name=estimate_name)
    return graph


def _traced(inputs: NetworkInput, name: str, observation: Traced) -> Any:
    return inputs.compute(name, observation, "cannot go into a policy file")


def _examples(agent: Agent, observations: Array) -> tuple[contract.Example, ...]:
    with torch.no_grad():
        actions, _ = agent(torch.from_numpy(np.ascontiguousarray(observations)))
    return tuple(
        contract.Example(observation=observation, action=action)
        for observation, action in zip(observations.tolist(), actions.tolist(), strict=True)
    )
