"""Add a reward term and an observation. The recipe beside this file puts them to use.

soft-locomotion train --plugin examples/toy_plugin.py --config examples/toy_plugin.yaml --out runs/a
"""

import numpy as np

from soft_training import Sensors, Step, observation, reward_term


@reward_term
def steady_trunk(step: Step) -> np.ndarray:
    """Return (n,): 1 if the trunk neither rolls nor pitches, and less the faster it does."""
    rates = step.snapshot.state.angular_velocity[:, :2]  # (n, 2) rad/s
    return np.exp(-np.square(rates).sum(axis=1))


@observation
def leg_power(sensors: Sensors) -> np.ndarray:
    """Return (n, 4) rad2/s, in proportion to the power that each leg's motors give."""
    by_joint = sensors("joint_error") * sensors("joint_velocity", lag=0.01)  # (n, 12)
    return by_joint.reshape(-1, 4, 3).sum(axis=2)
