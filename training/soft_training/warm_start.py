"""Starting from a policy file, whose networks become the agent's, or from a whole earlier run."""

from dataclasses import dataclass
from typing import Any

import onnx
import torch
from onnx import numpy_helper

from soft_locomotion.control.contract import ESTIMATE_SIZE
from soft_locomotion.control.policy import Policy
from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.paths import user_path
from soft_locomotion.settings import parse_settings
from soft_training.checkpoint import CHECKPOINT_NAME, POLICY_NAME, load_checkpoint
from soft_training.networks import Agent
from soft_training.recipe import Recipe

_INHERITED_FROM_LEARNER = ("actor", "estimator", "critic", "critic_observation", "mirror_symmetry")


@dataclass(frozen=True)
class Parent:
    """What a run starts from. Only a run's folder has the whole agent, with its critics."""

    policy: Policy
    agent: dict[str, Any] | None

    @classmethod
    def load(cls, name: str) -> "Parent":
        """Return the run in that folder, or else the policy of that file or name."""
        folder = user_path(name)
        if not folder.is_dir():
            return cls(Policy(name), None)
        return cls(Policy(folder / POLICY_NAME), load_checkpoint(folder / CHECKPOINT_NAME)["agent"])

    def hand_down(self, agent: Agent) -> None:
        """Give `agent` all that is known."""
        if self.agent is None:
            adopt_policy(agent, self.policy)
        else:
            agent.load_state_dict(self.agent)


def fit_recipe(recipe: Recipe, policy: Policy) -> Recipe:
    """Return `recipe` with the gains, observation and network sizes that `policy` has."""
    theirs = parse_settings(Recipe, policy.metadata.provenance.recipe, policy.path)
    learner = {name: getattr(theirs.learner, name) for name in _INHERITED_FROM_LEARNER}
    changes = {"control": theirs.control, "learner": recipe.learner.model_copy(update=learner)}
    return recipe.model_copy(update=changes)


@torch.no_grad()
def adopt_policy(agent: Agent, policy: Policy) -> None:
    """Make `agent` act and estimate as `policy` does. A policy file holds no critics."""
    graph = onnx.load_from_string(policy.content).graph
    constants = {item.name: torch.tensor(numpy_helper.to_array(item)) for item in graph.initializer}

    def operands(*operators: str) -> list[Any]:
        nodes = (node for node in graph.node if node.op_type in operators)
        return [constants[name] for node in nodes for name in node.input if name in constants]

    inputs, truth = agent.observation_normaliser, agent.critic_normaliser
    layers = (*agent.estimator.layers, *agent.actor.layers)
    ours = [
        *(inputs.offset, inputs.scale, truth.scale[:ESTIMATE_SIZE], truth.offset[:ESTIMATE_SIZE]),
        *(tensor for layer in layers for tensor in (layer.weight, layer.bias)),
    ]
    theirs = [*operands("Sub", "Mul", "Div", "Add"), *operands("Gemm")]
    if [tensor.shape for tensor in ours] != [tensor.shape for tensor in theirs]:
        raise SoftLocomotionError(
            f"{policy.path}: its network is not as 'soft-locomotion train' wrote it, so it cannot "
            "be trained further"
        )
    for target, source in zip(ours, theirs, strict=True):
        target.copy_(source)
