"""A law for each robot, of which the kernel works out only those that the batch needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from soft_locomotion.ground.laws import MAX_STATE_SIZE, ContactLaw, Normal, Tangential
from soft_locomotion.ground.mixed_law import Kinds, parameter_names
from soft_locomotion.ground.soft_law import SoftLaw
from soft_locomotion.util.arrays import Array, Numeric
from soft_locomotion.util.flow import Flow
from soft_locomotion.util.lanes import Traced


@dataclass(frozen=True, eq=False)
class BranchingLaw(ContactLaw):
    """Like a `MixedLaw`. A robot whose choice is -1 follows none, and gets zeros."""

    flow: Flow
    kinds: Kinds
    choice: Traced
    parameters: Array  # as in the rows of a `LawTable`
    radius: Traced  # m, of the shape that touches

    def normal(self, depth: Numeric, velocity: Numeric, state: Array) -> Normal:
        """See `ContactLaw`."""
        return Normal(*self._choose(5, state, lambda law, own: law.normal(depth, velocity, own)))

    def tangential(self, load: Numeric, slip_speed: Numeric, state: Array) -> Tangential:
        """See `ContactLaw`."""

        def flat(law: ContactLaw, own: Array) -> list[Numeric]:
            *numbers, stretch = law.tangential(load, slip_speed, own)
            return [*numbers, *(stretch * np.ones(2))]

        damping, limit, stiffness, *stretch = self._choose(5, state, flat)
        return Tangential(damping, limit, stiffness, np.array(stretch))

    def next_state(
        self, state: Array, depth: Numeric, velocity: Array, load: Numeric, time_step: Numeric
    ) -> Array:
        """See `ContactLaw`."""
        return self._choose(
            MAX_STATE_SIZE,
            state,
            lambda law, own: law.next_state(own, depth, velocity, load, time_step),
        )

    def _choose(
        self, size: int, state: Array, answer: Callable[[ContactLaw, Array], Traced]
    ) -> Array:
        """Return `size` numbers, which begin with each robot's own law's answer."""
        result = self.flow.memory((size,), 0.0)

        def work_out(chosen: Traced, law: ContactLaw) -> None:
            law = law.for_radius(self.radius)
            for row, value in enumerate(answer(law, state[: law.STATE_SIZE])):
                result[row] = np.where(chosen, value, result[row])

        for index, kind in enumerate(self.kinds):
            with self.flow.when(chosen := self.choice == index):
                law = kind(*self.parameters[: len(parameter_names(kind))])
                if type(law) is not SoftLaw:
                    work_out(chosen, law)
                    continue
                # On rigid ground, its power and its hump are multiplied by zero, and drop out.
                curved = chosen & ((law.k_max != law.k_min) | (law.mu_s != law.mu_k))
                with self.flow.when(curved):
                    work_out(chosen, law)
                with self.flow.unless(curved):
                    work_out(chosen, replace(law, k_max=law.k_min, mu_s=law.mu_k))
        numbers: Array = result[...]
        return numbers
