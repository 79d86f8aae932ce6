# The values are chosen, not measured.
format_version: 1
base: go1
description: A Go1 with tired motors, play in its gears and noisy sensors
joints:
  all:
    strength: 0.85
    torque_lag: 0.004 # s
    backlash: 0.01 # rad
sensors: # half-widths of uniform noise
  tilt_noise: 0.01 # rad
  gyro_noise: 0.05 # rad/s
  joint_position_noise: 0.001 # rad
  joint_velocity_noise: 0.2 # rad/s
