"""The numbers in `config/safety.yaml`, which explains them."""

from soft_locomotion.files.resources import share_directory
from soft_locomotion.files.settings import Positive, Settings, parse_settings, read_yaml


class SafetyLimits(Settings):
    """Gains, durations and thresholds of the mode machine."""

    damping: Positive
    scripted_kp: Positive
    scripted_kd: Positive
    crouch_height: Positive
    lean_share: Positive
    lean_time_constant: Positive
    tuck_seconds: Positive
    rise_seconds: Positive
    hold_seconds: Positive
    handover_seconds: Positive
    lower_seconds: Positive
    release_seconds: Positive
    still_joint_speed: Positive
    still_seconds: Positive
    settle_timeout: Positive
    support_time_constant: Positive
    support_seconds: Positive
    bearing_share: Positive
    lifted_share: Positive
    max_tilt: Positive
    max_state_age: Positive
    max_state_delay: Positive
    max_target_age: Positive
    max_time_out_of_servo: Positive
    joint_range_margin: Positive
    max_torque_share: Positive
    torque_time_constant: Positive
    max_power: Positive
    power_time_constant: Positive
    max_rising_error: Positive
    warn_temperature: Positive
    max_temperature: Positive
    warn_battery: Positive
    min_battery: Positive
    quiet_seconds: Positive
    quiet_joint_speed: Positive
    quiet_torque: Positive
    quiet_trunk_speed: Positive
    get_up_timeout: Positive
    upright_seconds: Positive
    max_switch_time: Positive
    max_hanging_tilt: Positive
    min_hanging_depth: Positive
    min_leg_gap: Positive
    chirp_margin: Positive
    max_free_torque: Positive
    touch_time_constant: Positive


def load_safety_limits() -> SafetyLimits:
    """Return the shipped limits."""
    path = share_directory() / "config" / "safety.yaml"
    return parse_settings(SafetyLimits, read_yaml(path, "safety"), path)
