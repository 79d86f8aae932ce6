# A first walking policy in two minutes, for trying things in simulation: `train --config fast`.
# It is not for the robot: it meets no slope, block, sand or shove.
format_version: 1
base: default

iterations: 600
robots: 768
steps_per_iteration: 12

control:
  target_speed_limit: null
  observation: # a short run learns sooner from fewer lags, and each sample costs less
    - { signal: up }
    - { signal: angular_velocity, lags: [0, 0.02, 0.06] }
    - { signal: joint_position }
    - { signal: joint_velocity, lags: [0, 0.02, 0.06] }
    - { signal: joint_error, lags: [0.01, 0.03, 0.06] }
    - { signal: foot_position }
    - { signal: joint_target, lags: [0, 0.01] }
    - { signal: command }
    - { signal: clock }
    - { signal: standing }

commands:
  first_stand_share: 0.1
  slow_share: 0.05
  run_share: 0.0

ground:
  soft_share: [[0, 0.75]]
  max_slope: [[0, 0.0]]
  sand_share: 0.0
  terrain_share: [[0, 0.0]]

climbing:
  share: [[0, 0.0]]

robot:
  max_knee_load: 30.0
  max_self_load: null
  weak_share: 0.0
  held_share: 0.0
  shoves_per_second: 0.0

standard_reward: # wider, so that a robot which is far off its command is still drawn toward it
  tracking_sharpness: 2.0
  fine_tracking_sharpness: 2.5
  penalty_scale: 0.1
  penalties: { narrow_stance: 0.0 }
  smoothness_scale: [[0, 0.15]]
  style_scale: [[0, 1.0]]

hardening: null

learner:
  actor: [128, 64]
  estimator: [96, 48]
  critic: [96, 64]
  critic_details: false
  minibatches: 6
  min_deviation: [[0, 0.1]]
  discount: 0.97
  learning_rate: [[0, 0.004], [360, 0.002], [600, 0.0001]]
