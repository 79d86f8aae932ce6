"""The robot's left-right symmetry, which doubles the data at no cost.

A network whose weights are their own mirror image answers a mirrored state with the mirrored
action. Starting from such weights and averaging each gradient with its mirror image keeps them so,
and is the same as training on every sample and on its reflection.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch

from soft_locomotion.control.observation import Term
from soft_locomotion.errors import SoftLocomotionError
from soft_training.observations import NetworkInput, agree


@dataclass(frozen=True)
class Mirror:
    """A signed permutation: entry i of the mirror image is `sign[i]` times entry `source[i]`."""

    source: torch.Tensor
    sign: torch.Tensor

    @classmethod
    def of(cls, source: Iterable[int], sign: Iterable[float]) -> "Mirror":
        """Return the mirror with these entries."""
        return cls(torch.tensor(list(source)), torch.tensor(list(sign), dtype=torch.float32))

    @classmethod
    def joined(cls, mirrors: Iterable["Mirror"]) -> "Mirror":
        """Return the mirror of several vectors put end to end."""
        source: list[int] = []
        sign: list[float] = []
        for mirror in mirrors:
            source += (mirror.source + len(source)).tolist()
            sign += mirror.sign.tolist()
        return cls.of(source, sign)

    @classmethod
    def of_hidden_layer(cls, size: int) -> "Mirror":
        """Hidden units swap in pairs, which commutes with any activation."""
        return cls.of(reversed(range(size)), [1.0] * size)

    @classmethod
    def identity(cls, size: int) -> "Mirror":
        """Return the mirror that changes nothing."""
        return cls.of(range(size), [1.0] * size)

    def __len__(self) -> int:
        return len(self.source)

    def __call__(self, values: torch.Tensor) -> torch.Tensor:
        """Return the mirror image of (..., size) values."""
        return values.index_select(-1, self.source) * self.sign

    def to(self, device: torch.device) -> "Mirror":
        """Return the same mirror, for values on that device."""
        return Mirror(self.source.to(device), self.sign.to(device))

    def first(self, size: int) -> "Mirror":
        """Return the mirror of the leading entries, which must not swap with later ones."""
        return Mirror(self.source[:size], self.sign[:size])

    def unsigned(self) -> "Mirror":
        """Return the mirror of the entries' magnitudes."""
        return Mirror(self.source, self.sign.abs())

    def of_weights_from(self, inputs: "Mirror") -> "Mirror":
        """Return the mirror of a flattened (len(self), len(inputs)) weight matrix."""
        source = self.source[:, None] * len(inputs) + inputs.source
        return Mirror(source.flatten(), torch.outer(self.sign, inputs.sign).flatten())

    def symmetrise_(self, values: torch.Tensor) -> None:
        """Average `values`, of any shape with this many entries, with their image in place."""
        flat = values.view(-1)
        flat.add_(self(flat)).mul_(0.5)


_OTHER_SIDE = (1, 0, 3, 2)
_BY_LEG = [3 * leg + component for leg in _OTHER_SIDE for component in range(3)]

SCALAR = Mirror.of([0], [1])
JOINTS = Mirror.of(_BY_LEG, [-1, 1, 1] * 4)
_VECTOR = Mirror.of(range(3), [1, -1, 1])
_PER_FOOT = Mirror.of(_OTHER_SIDE, [1] * 4)
_SIGNALS = {
    "up": _VECTOR,
    "angular_velocity": Mirror.of(range(3), [-1, 1, -1]),
    "joint_position": JOINTS,
    "joint_velocity": JOINTS,
    "joint_target": JOINTS,
    "joint_error": JOINTS,
    "foot_position": Mirror.of(_BY_LEG, [1, -1, 1] * 4),
    "command": Mirror.of(range(3), [1, -1, -1]),
    "clock": Mirror.of(range(2), [-1, -1]),  # a mirrored trot is half a cycle on
    "cycle": Mirror.of(range(2), [-1, -1]),
    "standing": SCALAR,
    "elapsed": SCALAR,
    "last_action": JOINTS,
    "trunk_velocity": _VECTOR,
}
# The true values that only the critics see, as `Environment` lists them: the trunk's velocity; each
# foot's clearance, contact and load; the ground's normal; the height; and five values of the scene.
PRIVILEGED = Mirror.joined([_VECTOR, *[_PER_FOOT] * 3, _VECTOR, *[SCALAR] * 6])
# With `critic_details`: those of `Course.edges`; each motor's strength; whether the robot is held;
# and for how long it may still stagger.
_EDGES = [*[SCALAR] * 7, _PER_FOOT, _PER_FOOT, Mirror.of([0], [-1])]
DETAILS = Mirror.joined([*_EDGES, JOINTS.unsigned(), SCALAR, SCALAR])


def observation_mirror(terms: tuple[Term, ...]) -> Mirror:
    """Return the mirror of an observation with these terms."""
    return Mirror.joined(_SIGNALS[term.signal] for term in terms for _ in term.lags)


def input_mirror(inputs: NetworkInput, symmetric: bool) -> Mirror:
    """Return the mirror of the networks' input. Those of added observations are found by trial."""
    added = (_found_mirror(inputs, name, symmetric) for name in inputs.added)
    return Mirror.joined([observation_mirror(inputs.own), *added])


@np.errstate(all="ignore")
def _found_mirror(inputs: NetworkInput, name: str, symmetric: bool) -> Mirror:
    probes = inputs.probes()
    mirrored = observation_mirror(inputs.terms)(torch.from_numpy(probes)).numpy()
    plain, image = (inputs.compute(name, each).astype(float).T for each in (probes, mirrored))
    if not symmetric:
        return Mirror.identity(len(plain))
    source, sign = np.full(len(plain), -1), np.ones(len(plain))
    while len(free := np.flatnonzero(source < 0)):
        one, candidates = free[0], itertools.product(free, (1.0, -1.0))
        found = next((c for c in candidates if agree(image[one], c[1] * plain[c[0]])), None)
        if found is None:
            raise SoftLocomotionError(
                f"value {one} of the observation '{name}' has no mirror image among its values; "
                "give it for both sides of the robot, or set learner.mirror_symmetry to false"
            )
        source[[one, found[0]]], sign[[one, found[0]]] = (found[0], one), found[1]
    return Mirror.of(source.tolist(), sign.tolist())
