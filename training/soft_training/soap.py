"""SOAP: Adam in the eigenbasis of each weight matrix's gradients (Vyas et al., 2024).

Our inputs are strongly correlated, since most are one signal at several lags. Adam scales each
weight on its own, and so learns slowly from the small differences between them. Only the inputs'
side of a matrix is turned; turning both learned no faster.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

Shapes = Sequence[tuple[int, ...]]

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.99, 1e-8
_AVERAGES = ("mean", "square")  # Adam's, of the gradient as it is in the bases
_REFRESH_STEPS = 20  # between two updates of the bases
_RIDGE = 1e-6  # of the mean eigenvalue; it holds the directions that have had no gradient


def parts(whole: Tensor, shapes: Shapes) -> list[Tensor]:
    """Return views with these shapes, of a vector that holds them end to end."""
    pieces = torch.split(whole, [torch.Size(shape).numel() for shape in shapes])
    return [piece.view(shape) for piece, shape in zip(pieces, shapes, strict=True)]


class Soap(torch.optim.Optimizer):
    """Each parameter is a vector that holds matrices and biases end to end. Biases get Adam."""

    def __init__(self, parameters: Sequence[tuple[Tensor, Shapes]], rate: float) -> None:
        super().__init__([parameter for parameter, _ in parameters], {"lr": rate})
        self._parameters = parameters

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Move each parameter that has a gradient. The gradients are used up."""
        for parameter, shapes in self._parameters:
            if parameter.grad is not None:
                self._move(parameter, parameter.grad, shapes)

    def _move(self, parameter: Tensor, values: Tensor, shapes: Shapes) -> None:
        state = self.state[parameter] = self.state[parameter] or _first_state(parameter, shapes)
        state["step"] = step = state["step"] + 1
        matrices = list(_matrices(values, shapes))
        for index, matrix in matrices:
            basis, moment = state[f"basis{index}"], state[f"moment{index}"]
            moment.addmm_(matrix.T, matrix, beta=_SQUARE_DECAY, alpha=1.0 - _SQUARE_DECAY)
            if step % _REFRESH_STEPS == 1:
                _refresh(basis, moment, *(parts(state[k], shapes)[index] for k in _AVERAGES))
            matrix.copy_(matrix @ basis)
        mean = state["mean"].lerp_(values, 1.0 - _MEAN_DECAY)
        square = state["square"].lerp_(values.square_(), 1.0 - _SQUARE_DECAY)
        torch.div(square, 1.0 - _SQUARE_DECAY**step, out=values)
        torch.div(mean, values.sqrt_().add_(_EPSILON), out=values)
        for index, matrix in matrices:
            matrix.copy_(matrix @ state[f"basis{index}"].T)
        parameter.sub_(values, alpha=self.param_groups[0]["lr"] / (1.0 - _MEAN_DECAY**step))


def _matrices(whole: Tensor, shapes: Shapes) -> Iterator[tuple[int, Tensor]]:
    numbered = enumerate(parts(whole, shapes))
    return ((index, part) for index, part in numbered if part.dim() == 2 and part.numel())


def _first_state(parameter: Tensor, shapes: Shapes) -> dict[str, Any]:
    state: dict[str, Any] = {name: torch.zeros_like(parameter) for name in _AVERAGES} | {"step": 0}
    for index, matrix in _matrices(parameter, shapes):
        state[f"basis{index}"] = torch.eye(matrix.shape[1], device=parameter.device)
        state[f"moment{index}"] = torch.zeros_like(state[f"basis{index}"])
    return state


def _refresh(basis: Tensor, moment: Tensor, mean: Tensor, square: Tensor) -> None:
    """Turn `basis` towards the eigenvectors of `moment`, and the averages along with it."""
    scaled = moment / (moment.trace() / len(moment) + _EPSILON**2)
    image = torch.addmm(basis, scaled, basis, beta=_RIDGE)
    order = (basis * image).sum(dim=0).argsort(descending=True, stable=True)
    turned = torch.linalg.qr(image[:, order])[0]  # one step of orthogonal iteration
    mean.copy_(mean @ basis.T @ turned)
    square.copy_(square[:, order])
    basis.copy_(turned)
