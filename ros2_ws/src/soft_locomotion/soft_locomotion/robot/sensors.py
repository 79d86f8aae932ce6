"""How wrong a robot's sensors are."""

from soft_locomotion.files.settings import NonNegative, Settings


class SensorErrors(Settings):
    """Half-widths of uniform errors: noise is drawn every step, the rest once an episode."""

    tilt_noise: NonNegative = 0.0  # rad
    gyro_noise: NonNegative = 0.0  # rad/s
    joint_position_noise: NonNegative = 0.0  # rad
    joint_velocity_noise: NonNegative = 0.0  # rad/s
    tilt_offset: NonNegative = 0.0  # rad
    gyro_bias: NonNegative = 0.0  # rad/s
    joint_zero_offset: NonNegative = 0.0  # rad

    def at_least(self, other: "SensorErrors | None") -> "SensorErrors":
        """Return the larger of each error."""
        larger = {name: max(value, getattr(self, name)) for name, value in other or ()}
        return self.model_copy(update=larger)
