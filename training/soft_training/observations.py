"""Observations that a user adds: NumPy functions of the signals that a Go1 supplies.

A policy's contract lists only those signals. The functions become the first part of its graph, so
the file runs without them.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from soft_locomotion.control.observation import SIGNAL_WIDTHS, Term, observation_size
from soft_locomotion.errors import SoftLocomotionError, suggest
from soft_locomotion.files.settings import parse_settings
from soft_locomotion.util.arrays import Array
from soft_training.user_code import faults_in

_PROBES = 96


class Sensors(Protocol):
    """What an added observation is computed from."""

    def __call__(self, signal: str, lag: float = 0.0) -> Array:
        """Return (n, width) of a signal, such as `joint_velocity`, as measured `lag` s ago."""


Observation = Callable[[Sensors], Array]
OBSERVATIONS: dict[str, Observation] = {}


def observation(function: Observation) -> Observation:
    """Let a recipe list this function, by its name, under `learner.added_observations`.

    It returns (n,) or (n, k) numbers for n robots. It must have no memory and no randomness.
    """
    OBSERVATIONS[function.__name__] = function
    return function


class NetworkInput:
    """Turns the observation of a policy's contract into the input of its networks.

    Attributes:
        own: the recipe's terms. The input begins with them, and the added values follow.
        terms: of the contract: `own`, then whatever else the added observations read.
        added: those functions, by name.
    """

    def __init__(self, own: tuple[Term, ...], names: Sequence[str] = ()) -> None:
        for name in names:
            if name not in OBSERVATIONS:
                hint = suggest(name, OBSERVATIONS) if OBSERVATIONS else ""
                advice = hint or "give --plugin the Python file that defines it"
                raise SoftLocomotionError(f"unknown added observation '{name}'; {advice}")
        self.own = self.terms = own
        self.added = {name: OBSERVATIONS[name] for name in names}
        self._columns = self._columns_by_signal()
        with np.errstate(all="ignore"):
            for name in self.added:
                self._call(name, self._note, 2)

    def __call__(self, observation: Array) -> Array:
        """Return (n, inputs) for the (n, size) observation."""
        if not self.added:
            return observation
        parts = [observation.T[: observation_size(self.own)]]
        for name in self.added:
            parts.append(self.compute(name, observation).T)
            if not np.isfinite(parts[-1]).all():
                raise SoftLocomotionError(
                    f"the observation '{name}' gave a number that is not finite"
                )
        return np.concatenate(parts, dtype=np.float32).T

    def compute(self, name: str, observation: Any, problem: str = "failed") -> Any:
        """Return (n, k) of one added observation. `observation` may be traced."""

        def sensors(signal: str, lag: float = 0.0) -> Any:
            if (signal, lag) not in self._columns:
                raise SoftLocomotionError("it should read the same signals at every call")
            return observation[:, self._columns[signal, lag]].copy("K")

        return self._call(name, sensors, len(observation), problem)

    def probes(self) -> Array:
        """Return (n, size) random observations, small and large, to try the functions on."""
        shape = (_PROBES, observation_size(self.terms))
        sizes = np.geomspace(0.03, 10.0, _PROBES)[:, None]
        return (np.random.default_rng(0).normal(size=shape) * sizes).astype(np.float32)

    def _call(self, name: str, sensors: Sensors, count: int, problem: str = "failed") -> Any:
        function = self.added[name]
        with faults_in(function.__code__.co_filename, f"the observation '{name}' {problem}"):
            values = function(sensors)
            if (shape := getattr(values, "shape", ()))[:1] != (count,) or not values.size:
                raise SoftLocomotionError(
                    f"it should give an array with one row for each robot, not {shape} for {count}"
                )
            return values.reshape(count, -1)

    def _note(self, signal: str, lag: float = 0.0) -> Array:
        """Add the signal to the contract, if it is not there yet."""
        if (signal, lag) not in self._columns:
            self.terms += (parse_settings(Term, {"signal": signal, "lags": [lag]}, "sensors"),)
            self._columns = self._columns_by_signal()
        return np.full((2, SIGNAL_WIDTHS[signal]), 0.5, np.float32)

    def _columns_by_signal(self) -> dict[tuple[str, float], slice]:
        columns, first = {}, 0
        for term in self.terms:
            for lag in term.lags:
                columns[term.signal, lag] = slice(
                    first, first := first + SIGNAL_WIDTHS[term.signal]
                )
        return columns


def agree(found: Array, expected: Array) -> bool:
    """Return whether two results on the probes differ only by rounding, where the second is finite.

    The probes need not be within a function's domain.
    """
    known = np.isfinite(expected)
    size = np.abs(expected[known]).mean() if known.any() else 0.0
    return bool(np.allclose(found[known], expected[known], rtol=1e-3, atol=1e-5 * size))
