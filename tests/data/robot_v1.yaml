format_version: 1
base: go1
description: Every key of the first format
delay: {value: 0.018, interval: [0.017, 0.019]}
payloads:
  - {name: lidar, mass: 2.0, centre: [0.05, 0, 0.1], size: [0.2, 0.12, 0.08]}
joints:
  all: {torque_lag: 0.002, speed_filter: 0.007, backlash: 0.01, damping: 0.02}
  calf: {friction: 0.8, friction_per_torque: 0.2, armature: 0.012, max_torque: 30, max_speed: 18}
  RL: {encoder_offset: 0.01}
  FR_calf: {strength: {value: 0.7, interval: [0.68, 0.72]}}
sensors: {gyro_noise: 0.05}
