"""Turning a NumPy function into ONNX nodes, by calling it with arrays that record their use."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from onnx import TensorProto, numpy_helper

from soft_locomotion.errors import SoftLocomotionError
from soft_locomotion.util.arrays import Array

AddNode = Callable[..., str]  # takes an operator, its inputs and attributes; names its output

# All values are float32 in the graph, and a truth value is 0 or 1.
_OPERATORS = {
    **{"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow"},
    **{"negative": "Neg", "absolute": "Abs", "sign": "Sign", "sqrt": "Sqrt", "exp": "Exp"},
    **{"log": "Log", "sin": "Sin", "cos": "Cos", "tanh": "Tanh", "arctan": "Atan"},
    **{"arcsin": "Asin", "arccos": "Acos", "minimum": "Min", "maximum": "Max", "matmul": "MatMul"},
    **{"logical_and": "Min", "bitwise_and": "Min", "logical_or": "Max", "bitwise_or": "Max"},
}
_COMPARISONS = {
    **{"less": "Less", "less_equal": "LessOrEqual"},
    **{"greater": "Greater", "greater_equal": "GreaterOrEqual"},
}
_REDUCTIONS = {"mean": "ReduceMean", "max": "ReduceMax", "min": "ReduceMin", "norm": "ReduceL2"}
_REDUCTIONS |= {"amax": "ReduceMax", "amin": "ReduceMin", "sum": "ReduceSum"}
_JOINS = ("concatenate", "stack", "hstack", "column_stack")
_REARRANGEMENTS = ("reshape", "roll", "flip", "repeat", "tile", "take", "swapaxes", "transpose")
_ROBOTS = 7  # in the examples; no signal has a width that this could be taken for


class Traced(NDArrayOperatorsMixin):
    """A value of the graph, with robots along its first axis.

    Attributes:
        name: of the node's output.
        example: an array of its shape.
    """

    def __init__(self, add: AddNode, name: str, example: Array) -> None:
        if example.shape[:1] != (_ROBOTS,):
            raise SoftLocomotionError("the robots have to stay along the first axis")
        self._add, self.name, self.example = add, name, example
        self.shape, self.size, self.ndim = example.shape, example.size, example.ndim

    @classmethod
    def input(cls, add: AddNode, name: str, width: int) -> "Traced":
        """Return the graph's (robots, width) value of that name."""
        return cls(add, name, np.ones((_ROBOTS, width), np.float32))

    def __len__(self) -> int:
        return _ROBOTS

    def __bool__(self) -> bool:
        raise SoftLocomotionError("a graph has no 'if'; use np.where")

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise SoftLocomotionError("it makes a plain array of a signal; join with np.stack instead")

    def __setitem__(self, *_: Any) -> None:
        raise SoftLocomotionError("it writes into an array; use np.where or np.stack instead")

    def __getitem__(self, key: Any) -> "Traced":
        return self._rearranged([self], lambda arrays: arrays[0][key])

    def __getattr__(self, method: str) -> Any:
        if method in (*_REDUCTIONS, *_REARRANGEMENTS, "clip"):
            return functools.partial(getattr(np, method), self)
        kind = AttributeError if method.startswith("_") else SoftLocomotionError
        raise kind(f"a graph has no '.{method}'")

    def reshape(self, *shape: Any) -> "Traced":
        """As NumPy's."""
        return self._rearranged([self], lambda arrays: arrays[0].reshape(*shape))

    def copy(self, _: str = "C") -> "Traced":
        """As NumPy's."""
        return Traced(self._add, self.name, self.example)

    def astype(self, _: Any) -> "Traced":
        """Stay float32. A conversion that changes values shows when the graph is tried."""
        return self.copy()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> "Traced":
        name, in_place = ufunc.__name__, options.pop("out", None)
        if method != "__call__" or options:
            raise SoftLocomotionError(f"a graph has no np.{name} with those options")
        if name == "square":
            return self * self  # type: ignore[no-any-return]
        if name in ("invert", "logical_not"):
            return 1.0 - self  # type: ignore[no-any-return]
        if name not in _OPERATORS | _COMPARISONS:
            raise SoftLocomotionError(f"a graph has no np.{name}")
        node = self._add((_OPERATORS | _COMPARISONS)[name], *map(self._name, inputs))
        if name in _COMPARISONS:
            node = self._add("Cast", node, to=TensorProto.FLOAT)
        shapes = [np.shape(each.example if isinstance(each, Traced) else each) for each in inputs]
        example = np.matmul(*map(np.ones, shapes)) if name == "matmul" else None
        result = self._like(
            node, np.broadcast_shapes(*shapes) if example is None else example.shape
        )
        if in_place and isinstance(in_place[0], Traced):
            in_place[0].name = node
        return result

    def __array_function__(self, function: Any, _: Any, given: Any, options: Any) -> Any:
        name, (first, *rest) = function.__name__, given
        if name in _JOINS:
            return self._rearranged(first, lambda arrays: function(arrays, *rest, **options))
        if name in _REARRANGEMENTS:
            return self._rearranged([first], lambda arrays: function(arrays[0], *rest, **options))
        if name in _REDUCTIONS and not (name == "norm" and rest):
            return self._reduced(_REDUCTIONS[name], *rest, **options)
        if name == "clip" and len(rest) == 2:
            raised = first if rest[0] is None else np.maximum(first, rest[0])
            return raised if rest[1] is None else np.minimum(raised, rest[1])
        if name == "where" and len(rest) == 2:
            condition = self._add("Cast", self._name(first), to=TensorProto.BOOL)
            shapes = (each.shape if isinstance(each, Traced) else np.shape(each) for each in given)
            node = self._add("Where", condition, *map(self._name, rest))
            return self._like(node, np.broadcast_shapes(*shapes))
        raise SoftLocomotionError(f"a graph has no np.{name}")

    def _reduced(self, operator: str, axis: Any = None, *, keepdims: bool = False) -> "Traced":
        example = self.example.sum(axis, keepdims=keepdims)
        axes, keep = np.atleast_1d(0 if axis is None else axis).tolist(), int(keepdims)
        if any(each % self.ndim == 0 for each in axes):
            raise SoftLocomotionError("it mixes the robots; give an axis other than the first")
        if operator == "ReduceSum":  # the only one that takes its axes as an input
            node = self._add(operator, self.name, self._constant(axes, np.int64), keepdims=keep)
        else:
            node = self._add(operator, self.name, axes=axes, keepdims=keep)
        return self._like(node, example.shape)

    def _rearranged(self, parts: Any, arrange: Callable[[list[Array]], Array]) -> "Traced":
        """Let NumPy arrange the entries' numbers, and gather the entries in that order."""
        if not all(isinstance(part, Traced) for part in parts):
            raise SoftLocomotionError("it joins a signal with a constant, which tells nothing")
        widths = [part.size // _ROBOTS for part in parts]
        numbers = np.arange(_ROBOTS * sum(widths)).reshape(_ROBOTS, -1)
        pieces = np.split(numbers, np.cumsum(widths)[:-1], axis=1)
        order = arrange([a.reshape(part.shape) for a, part in zip(pieces, parts, strict=True)])
        if order.shape[:1] != (_ROBOTS,) or (order.T // sum(widths) != range(_ROBOTS)).any():
            raise SoftLocomotionError("the robots have to stay along the first axis")
        flat = self._add("Concat", *(self._add("Flatten", part.name) for part in parts), axis=1)
        node = self._add("Gather", flat, self._constant(order[0], np.int64), axis=1)
        return self._like(node, order.shape)

    def _like(self, name: str, shape: tuple[int, ...]) -> "Traced":
        return Traced(self._add, name, np.ones(shape, np.float32))

    def _name(self, value: Any) -> str:
        return value.name if isinstance(value, Traced) else self._constant(value, np.float32)

    def _constant(self, value: Any, kind: type) -> str:
        return self._add("Constant", value=numpy_helper.from_array(np.array(value, kind)))
