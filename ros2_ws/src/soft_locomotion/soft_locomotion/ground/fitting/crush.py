"""A law as it acts in a block, which stiffens as it is crushed: for fits and for plots."""

from dataclasses import dataclass

from soft_locomotion.ground.laws import MAX_STATE_SIZE, ContactLaw, Normal
from soft_locomotion.ground.step import crushed
from soft_locomotion.util.arrays import Array, Numeric


@dataclass(frozen=True)
class CrushedLaw(ContactLaw):
    """The curves of `law` in a block that bottoms out at `crush_depth`, m. No engine takes it."""

    law: ContactLaw
    crush_depth: float

    STATE_SIZE = MAX_STATE_SIZE

    def normal(self, depth: Numeric, velocity: Numeric, state: Array) -> Normal:
        """See `ContactLaw`."""
        own = self.law.normal(depth, velocity, state[: self.law.STATE_SIZE])
        return crushed(own, depth, self.crush_depth)

    def friction_coefficient(self, slip_speed: Numeric) -> Numeric:
        """See `ContactLaw`."""
        return self.law.friction_coefficient(slip_speed)

    def resting_depth(self, load: float) -> float:
        """What lies below bears the load that the block cannot."""
        return min(super().resting_depth(load), self.crush_depth)
