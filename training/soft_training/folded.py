"""The agent's networks as training computes them: with half the multiplications.

Features that mirror each other are folded into their mean, which is even, and half their
difference, which is odd. A symmetric layer takes even to even and odd to odd, so its matrix is two
blocks of a quarter of its size. Without symmetry all features count as even.

`Agent` keeps the plain weights, for Adam, checkpoints and the policy file. Values here are
(features, samples), as the simulator lays them out.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from soft_locomotion.util.arrays import Array
from soft_training import kernels
from soft_training.kernels import Halves
from soft_training.networks import MLP, Agent, Normaliser
from soft_training.soap import parts
from soft_training.symmetry import Mirror


class Folding:
    """The even and the odd part of features with this mirror. Each keeps the features' order.

    Attributes:
        sizes: how many even and odd values there are.
        bases: for each part, the sparse (features, its size) matrix that unfolds it.
    """

    def __init__(self, mirror: Mirror, dtype: torch.dtype = torch.float32) -> None:
        """Folded values are kept as `dtype`."""
        self._dtype = dtype
        source, sign, own = mirror.source.numpy(), mirror.sign.numpy(), np.arange(len(mirror))
        identity = sparse.identity(len(own), np.float32, "csr")
        image = sparse.csr_matrix((sign, (own, source)))
        self.bases, self._pairs = [], []
        for parity in (1, -1):
            rows = np.flatnonzero((own < source) | ((own == source) & (sign == parity)))
            self.bases.append((identity + parity * image)[:, rows].sign())
            self._pairs.append((np.stack([rows, source[rows]], axis=1), parity * sign[rows]))
        self.sizes = (self.bases[0].shape[1], self.bases[1].shape[1])

    def empty(self, samples: int, device: torch.device) -> Halves:
        """Return room for that many samples."""
        even, odd = (torch.zeros(n, samples, dtype=self._dtype, device=device) for n in self.sizes)
        return even, odd

    def normalise(self, values: Array, first: int, normaliser: Normaliser, out: Halves) -> None:
        """Fill `out` from (features, n) raw `values`, beginning with sample `first`."""
        scales = normaliser.offset.cpu().numpy(), normaliser.scale.cpu().numpy()
        for half, pairs in zip(out, self._pairs, strict=True):
            on_cpu = half if half.is_cpu else torch.empty(half.shape, dtype=half.dtype)
            kernels.normalise_and_fold(values, first, *scales, *pairs, kernels.as_array(on_cpu))
            half.copy_(on_cpu)  # does nothing if they are the same


@dataclass(frozen=True)
class _Layer:
    even: Tensor  # (outputs, inputs) the weights of the even inputs
    odd: Tensor
    bias: Tensor


class FoldedMLP:
    """An `MLP` that takes folded inputs.

    Attributes:
        inputs: how its inputs are folded.
        weights: each layer's even and odd matrix and its bias, end to end.
        shapes: of those.
        gradient: by `weights`, summed over the calls of `backward`.
    """

    def __init__(
        self, network: MLP, symmetric: bool, device: torch.device, dtype: torch.dtype
    ) -> None:
        """Products are computed in `dtype`. Weights, gradients and outputs stay in float32."""
        mirrors = [each if symmetric else Mirror.identity(len(each)) for each in network.mirrors]
        self.inputs, *self._outputs = foldings = [Folding(mirror, dtype) for mirror in mirrors]
        self._parameters, self._device = list(network.parameters()), device
        self._unfold_output = torch.tensor(sparse.hstack(foldings[-1].bases).toarray()).to(device)
        # Folding is linear, so one sparse matrix does it for all parameters. Its rows are
        # orthogonal, so its transpose takes gradients back, and weights too once it is scaled.
        blocks, self.shapes = [], list[tuple[int, ...]]()
        for before, after in itertools.pairwise(foldings):
            means = [basis.T.multiply(1.0 / abs(basis.T).sum(axis=1)) for basis in after.bases]
            halves = zip(means, before.bases, strict=True)
            blocks.append(sparse.vstack([sparse.kron(a, b.T, "csr") for a, b in halves]))
            blocks.append(means[0])  # a symmetric bias is even
            self.shapes += [*zip(after.sizes, before.sizes, strict=True), (after.sizes[0],)]
        self._fold = sparse.block_diag(blocks, "csr", np.float32)
        self._unfold = self._fold.T.tocsr()
        self._squares = torch.from_numpy(self._fold.power(2).sum(axis=1).A1).to(device)
        self.weights, self.gradient = (torch.zeros_like(self._squares) for _ in range(2))
        self._factors = self.weights.to(dtype)  # in float32 this is no copy
        self._layers, self._gradients = map(self._by_layer, (self._factors, self.gradient))
        self._biases = [layer.bias for layer in self._by_layer(self.weights)]
        self._buffers: dict[int, list[tuple[Halves, Halves]]] = {}

    def load_weights(self) -> None:
        """Take over the plain network's weights."""
        plain = parameters_to_vector(self._parameters).detach().cpu().numpy()
        self.weights.copy_(torch.from_numpy(self._fold @ plain))
        self.round_weights()

    def round_weights(self) -> None:
        """Compute with `weights` as they are now."""
        self._factors.copy_(self.weights)

    def store_weights(self) -> None:
        """Give the plain network these weights."""
        for parameter, values in self._plain(self.weights / self._squares):
            parameter.data.copy_(values)

    def store_gradient(self) -> None:
        """Give the plain network the gradient, as samples and their mirror images would."""
        for parameter, values in self._plain(self.gradient):
            parameter.grad = values

    def squared_gradient(self) -> Tensor:
        """Return the squared norm of that plain gradient."""
        return self.gradient.square().mul_(self._squares).sum()

    def folded_output(self, values: Halves) -> Halves:
        """Return the folded output, in buffers that the next call may overwrite."""
        room = self._room(values)
        for layer, bias, (result, _) in zip(self._layers, self._biases, room, strict=True):
            torch.mm(layer.even, values[0], out=result[0])
            torch.mm(layer.odd, values[1], out=result[1])
            if layer is not self._layers[-1]:
                kernels.activate_(result, bias)
            values = result
        return values[0] + self._biases[-1][:, None], values[1].float()

    def forward(self, values: Halves) -> Tensor:
        """Return the plain (outputs, samples)."""
        return self._unfold_output @ torch.cat(self.folded_output(values))

    def backward(self, inputs: Halves, by_output: Tensor) -> None:
        """Add to `gradient`, given the gradient by the result of the last `forward`."""
        room, folded = self._room(inputs), self._unfold_output.T @ by_output
        evens = self._outputs[-1].sizes[0]
        self._gradients[-1].bias.add_(folded[:evens].sum(dim=1))
        folded = folded.to(self._factors.dtype)
        above = folded[:evens], folded[evens:]
        for index in reversed(range(len(self._layers))):
            layer, gradient = self._layers[index], self._gradients[index]
            values = room[index - 1][0] if index else inputs
            gradient.even.add_(above[0] @ values[0].T)
            gradient.odd.add_(above[1] @ values[1].T)
            if index:
                below = room[index - 1][1]
                torch.mm(layer.even.T, above[0], out=below[0])
                torch.mm(layer.odd.T, above[1], out=below[1])
                kernels.backpropagate_(below, values, self._gradients[index - 1].bias)
                above = below

    def _by_layer(self, whole: Tensor) -> list[_Layer]:
        views = parts(whole, self.shapes)
        return [_Layer(*views[first : first + 3]) for first in range(0, len(views), 3)]

    def _plain(self, folded: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        whole = torch.from_numpy(self._unfold @ folded.cpu().numpy()).to(self._device)
        views = parts(whole, [parameter.shape for parameter in self._parameters])
        return zip(self._parameters, views, strict=True)

    def _room(self, inputs: Halves) -> list[tuple[Halves, Halves]]:
        """Return each layer's buffers: for its values, and for the gradient by them."""
        samples = inputs[0].shape[1]
        if samples not in self._buffers:
            self._buffers[samples] = [
                (each.empty(samples, self._device), each.empty(samples, self._device))
                for each in self._outputs
            ]
        return self._buffers[samples]


class FoldedAgent:
    """All networks of an agent, folded. Call `load_weights` after the agent has changed."""

    def __init__(self, agent: Agent, dtype: torch.dtype = torch.float32) -> None:
        self.agent, symmetric = agent, agent.symmetric
        self.networks = [FoldedMLP(each, symmetric, agent.device, dtype) for each in agent.networks]
        self.estimator, self.actor, *self.critics = self.networks

    def load_weights(self) -> None:
        """Take over the agent's weights."""
        for network in self.networks:
            network.load_weights()

    def observation_in(self, actor_input: Halves) -> Halves:
        """Return the part of the actor's input that is the estimator's."""
        even, odd = self.estimator.inputs.sizes
        return actor_input[0][:even], actor_input[1][:odd]

    def act(self, actor_input: Halves) -> Tensor:
        """Write the estimate after the observation, and return the (12, samples) mean action."""
        observation = self.observation_in(actor_input)
        estimate = self.estimator.folded_output(observation)
        for half, filled, values in zip(actor_input, observation, estimate, strict=True):
            half[len(filled) :] = values
        return self.actor.forward(actor_input)
