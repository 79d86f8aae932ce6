"""The flawed robots and sensors of `policy check`, and of the tries at getting up."""

from dataclasses import replace

import numpy as np

from soft_locomotion.robot.description import Robot, go1
from soft_locomotion.sim.interface import Variation
from soft_locomotion.sim.sensor_errors import SensorErrors
from soft_locomotion.util.arrays import Numeric

SENSORS = SensorErrors(
    tilt_noise=0.02,
    gyro_noise=0.1,
    joint_position_noise=0.005,
    joint_velocity_noise=0.5,
    tilt_offset=0.02,
    gyro_bias=0.02,
    joint_zero_offset=0.02,
)
# Each motor's values are drawn from these. The filter and the friction follow logs of a real Go1.
_FLAWS: dict[str, tuple[float, Numeric]] = {
    "torque_lag": (0.0, 0.004),
    "speed_filter": (0.006, 0.010),
    "backlash": (0.0, 0.01),
    "friction": (0.1, np.tile([0.4, 0.4, 1.0], 4)),
    "friction_per_torque": (0.0, 0.25),
    "damping": (0.01, 0.05),
}
_STRENGTH = (0.85, 1.05)  # of a whole robot; each motor has up to 5% less
# Each robot's are drawn from these.
_VARIATION = {"payload": (0.0, 2.0), "kd_scale": (0.8, 1.2), "rotor_inertia_scale": (1.0, 1.6)}


def imperfect(robot: Robot, random: np.random.Generator, count: int) -> Variation:
    """Return that many robots with flawed motors and an extra load.

    Of a robot file's motors, each flaw counts where it is worse than the Go1 and the draw. Its
    masses and armatures count as given.
    """
    own, new, drawn = robot.motors, go1().motors, {}
    for name, (low, high) in _FLAWS.items():
        # Motors of one robot are alike, so that some robots have all twelve near an end.
        shares = np.clip(random.random((count, 1)) + random.uniform(-0.2, 0.2, (count, 12)), 0, 1)
        least = getattr(own, name) * (getattr(own, name) > getattr(new, name))
        drawn[name] = np.maximum(low + shares * (high - low), least)
    strength = random.uniform(*_STRENGTH, (count, 1)) * random.uniform(0.95, 1.0, (count, 12))
    drawn["strength"] = np.minimum(strength, np.where(own.strength < 1.0, own.strength, np.inf))
    scales = {name: random.uniform(*bounds, count) for name, bounds in _VARIATION.items()}
    return Variation(motors=replace(own, **drawn), **scales)
