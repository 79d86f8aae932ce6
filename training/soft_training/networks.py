"""The actor, the state estimator, the two critics, and their normalisers."""

import itertools
import math
from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from soft_locomotion.control.contract import ESTIMATE_SIZE
from soft_training import symmetry
from soft_training.ranks import SINGLE_PROCESS, ProcessGroup
from soft_training.recipe import Recipe
from soft_training.symmetry import Mirror

LEAK = 0.1
NORMALISED_LIMIT = 10.0  # standard deviations
_MIN_STD = 0.005


class Normaliser(nn.Module):
    """The running mean and standard deviation of each feature.

    Attributes:
        frozen: how many leading features keep their offset and scale.
    """

    mean: Tensor
    mean_square: Tensor
    count: Tensor
    offset: Tensor
    scale: Tensor

    def __init__(self, mirror: Mirror, symmetric: bool) -> None:
        super().__init__()
        self._mirror, self.frozen = mirror if symmetric else None, 0
        self.register_buffer("mean", torch.zeros(len(mirror), dtype=torch.float64))
        self.register_buffer("mean_square", torch.zeros(len(mirror), dtype=torch.float64))
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("offset", torch.zeros(len(mirror)))
        self.register_buffer("scale", torch.ones(len(mirror)))

    def forward(self, values: Tensor) -> Tensor:
        """Return all features, or the leading ones, in standard deviations from the mean."""
        size = values.shape[-1]
        scaled = (values - self.offset[:size]).mul_(self.scale[:size])
        return scaled.clamp_(-NORMALISED_LIMIT, NORMALISED_LIMIT)

    def restore(self, normalised: Tensor) -> Tensor:
        """Undo `forward`."""
        size = normalised.shape[-1]
        return normalised / self.scale[:size] + self.offset[:size]

    def update(self, values: Tensor, ranks: ProcessGroup = SINGLE_PROCESS) -> None:
        """Take in (n, size) more samples from each rank."""
        count, mean, mean_square = ranks.moments(values)
        self.count += count
        weight = count / float(self.count)
        self.mean.lerp_(mean, weight)
        self.mean_square.lerp_(mean_square, weight)
        if self._mirror is not None:
            mirror = self._mirror.to(values.device)
            mirror.symmetrise_(self.mean)
            mirror.unsigned().symmetrise_(self.mean_square)
        variance = self.mean_square - self.mean.square()
        self.offset[self.frozen :] = self.mean[self.frozen :]
        self.scale[self.frozen :] = variance.clamp(min=_MIN_STD**2).rsqrt()[self.frozen :]


class MLP(nn.Module):
    """Linear layers with leaky ReLUs.

    Attributes:
        mirrors: of the input, each hidden layer and the output.
    """

    def __init__(self, inputs: Mirror, hidden: tuple[int, ...], outputs: Mirror) -> None:
        super().__init__()
        self.mirrors = [inputs, *map(Mirror.of_hidden_layer, hidden), outputs]
        self.layers = [nn.Linear(len(a), len(b)) for a, b in itertools.pairwise(self.mirrors)]
        for index, layer in enumerate(self.layers):
            self.add_module(f"layer{index}", layer)

    def forward(self, values: Tensor) -> Tensor:
        """Return (n, outputs)."""
        for layer in self.layers[:-1]:
            values = functional.leaky_relu_(layer(values), LEAK)
        return functional.linear(values, self.layers[-1].weight, self.layers[-1].bias)

    def mirrored_parameters(self) -> Iterator[tuple[Tensor, Mirror]]:
        """Yield each parameter with the mirror that a symmetric network leaves it unchanged by."""
        mirrors = itertools.pairwise(self.mirrors)
        for layer, (inputs, outputs) in zip(self.layers, mirrors, strict=True):
            yield layer.weight, outputs.of_weights_from(inputs)
            yield layer.bias, outputs


class Agent(nn.Module):
    """All that is learned. Training computes with it through `FoldedAgent`."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        learner, symmetric = recipe.learner, recipe.learner.mirror_symmetry
        self.inputs = recipe.network_input()
        observation = symmetry.input_mirror(self.inputs, symmetric)
        estimate = symmetry.PRIVILEGED.first(ESTIMATE_SIZE)
        noiseless = symmetry.observation_mirror(learner.critic_observation)
        details = [symmetry.DETAILS] if learner.critic_details else []
        critic_input = Mirror.joined([symmetry.PRIVILEGED, noiseless, *details])
        self.observation_normaliser = Normaliser(observation, symmetric)
        self.critic_normaliser = Normaliser(critic_input, symmetric)
        self.return_normaliser = Normaliser(Mirror.joined([symmetry.SCALAR] * 2), symmetric)
        self.estimator = MLP(observation, learner.estimator, estimate)
        self.actor = MLP(Mirror.joined([observation, estimate]), learner.actor, symmetry.JOINTS)
        self.standard_critic = MLP(critic_input, learner.critic, symmetry.SCALAR)
        self.barrier_critic = MLP(critic_input, learner.critic, symmetry.SCALAR)
        self.log_std = nn.Parameter(torch.full((12,), math.log(learner.first_deviation)))
        self.networks = (self.estimator, self.actor, self.standard_critic, self.barrier_critic)
        self.symmetric = symmetric

        self._mirrored: list[tuple[Tensor, Mirror]] = []
        if symmetric:
            self._mirrored.append((self.log_std, symmetry.JOINTS.unsigned()))
            for network in self.networks:
                self._mirrored += network.mirrored_parameters()
        with torch.no_grad():
            # The first actions then scatter around the stand pose.
            self.actor.layers[-1].weight.mul_(0.1)
            self.actor.layers[-1].bias.zero_()
        self.symmetrise_weights()

    @property
    def device(self) -> torch.device:
        """Where it computes."""
        return self.log_std.device

    def move_to(self, device: torch.device) -> "Agent":
        """Compute on that device from now on; return the agent itself."""
        self._mirrored = [(parameter, mirror.to(device)) for parameter, mirror in self._mirrored]
        return self.to(device)

    def freeze_normalisers(self) -> None:
        """Stop updating the scales on which a trained actor and estimator rely."""
        self.observation_normaliser.frozen = len(self.observation_normaliser.offset)
        self.critic_normaliser.frozen = ESTIMATE_SIZE

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean action and the estimate, in SI units, as the exported policy does."""
        inputs = torch.from_numpy(self.inputs(observation.numpy()))
        normalised = self.observation_normaliser(inputs)
        estimate = self.estimator(normalised)
        action = self.actor(torch.cat([normalised, estimate], dim=1))
        return action, self.critic_normaliser.restore(estimate)

    def symmetrise_weights(self) -> None:
        """Make the networks symmetric, if the recipe asks for that."""
        for parameter, mirror in self._mirrored:
            mirror.symmetrise_(parameter.data)
