# Getting up after a fall: `train --config get_up`.
# default.yaml explains the keys that it shares with walking. All that matter are given here, so
# that a change to walking leaves this run as it is.
format_version: 1
base: default

task: get_up
iterations: 4500
robots: 2048
steps_per_iteration: 16
episode_seconds: 8.0 # only a robot that is stuck gets that far
time_step: 0.0025

control:
  task: getting_up
  period: 0.02
  stand_pose: [0.0, 0.78, -1.48]
  kp: 20.0
  kd: 1.0
  # A target is a bounded step from the measured angle. So a knee pushes with at most 22 N m and
  # another joint with 14, which the torque guard allows for any length of time.
  relative_to: joint_position
  action_scale: [0.35, 0.35, 0.55, 0.35, 0.35, 0.55, 0.35, 0.35, 0.55, 0.35, 0.35, 0.55]
  action_limit: 2.0
  offset_limit: 1.9 # rad, the norm of all twelve steps; it keeps the power under 400 W
  target_speed_limit: null
  ramp_seconds: 1.5 # kp rises from zero, so that legs which lie across each other part slowly
  gait: { period: 1.2 }
  observation:
    - { signal: up }
    - { signal: angular_velocity }
    - { signal: joint_position }
    - { signal: joint_velocity }
    - { signal: joint_error }
    - { signal: foot_position }
    # Without these, a robot that is stuck would push in one way for ever, and one that lies
    # squarely on its back could choose no side.
    - { signal: cycle }
    - { signal: elapsed }

commands: { limit: [0.0, 0.0, 0.0], changes_per_second: 0.0, run_share: 0.0 }
climbing: { share: [[0, 0.0]] }
hardening: null

ground:
  soft_share: [[0, 0.7]]
  max_slope: [[0, 0.15]]
  level_share: 0.7
  steepest_share: 0.0
  k_min: [700, 20000]
  k_max_ratio: [1.5, 2.5]
  l_t: [0.02, 0.08]
  c_down: [10, 300]
  c_up_ratio: [0.2, 0.8]
  mu_k: [0.3, 1.2]
  mu_s_ratio: [1.0, 1.4]
  softest_share: 0.3
  soil_share: 0.0
  sand_share: 0.75
  sigma_flat: [8.0e+5, 6.0e+6]
  sigma_cone: [2.0e+5, 8.0e+5]
  terrain_share: [[0, 0.0]]

robot:
  delay: [0.0, 0.04] # from 0, since at 100 Hz the policy answers sooner than at its own period
  payload: [-1.0, 3.0]
  trunk_shift: 0.03
  leg_mass_scale: [0.9, 1.1]
  motor_strength: [0.78, 1.1]
  kp_scale: [0.9, 1.1]
  kd_scale: [0.75, 1.25]
  rotor_inertia_scale: [0.8, 1.8]
  joint_friction_scale: [0.25, 2.2]
  joint_damping_scale: [0.0, 6.0]
  strength_spread: 0.06
  weak_share: 0.04
  weak_strength: [0.55, 0.8]
  torque_lag: [0.0, 0.007]
  speed_filter_scale: [0.5, 1.5]
  backlash: [0.0, 0.025]
  friction_per_torque: [0.0, 0.18]
  held_share: 0.0
  pushes_per_second: 0.1
  push_speed: 0.4
  shoves_per_second: 0.0

sensors:
  tilt_noise: 0.02
  gyro_noise: 0.1
  joint_position_noise: 0.005
  joint_velocity_noise: 0.5
  tilt_offset: 0.03
  gyro_bias: 0.03
  joint_zero_offset: 0.03

# The reward is the bonuses less the costs. soft_training.tasks.get_up has the terms.
get_up_reward:
  bonuses: # each term is at most 1
    rolled_over: 1.5 # 0 on its back, 1 when level
    tucked: 0.8 # upright, with the feet under the hips
    risen: 2.0 # the same, with the trunk as far above them as in the stand pose
    in_pose: 1.0 # upright, and near the stand pose
    worst_joint: 2.2 # the same, by the joint that is farthest from it
    settled: 1.2 # the same, from 0.55 to 0.25 rad; within 0.4 the robot counts as up
    still: 1.0 # the same, with the joints at rest and the feet on the ground
    in_range: 0.25 # less the rad that targets ask beyond their range, where learning would stall
  costs: # the first five are sums of squared shares by which a limit is passed
    high_power: 1.0 # 100 W
    fast_joints: 2.5 # 4.5 rad/s
    fast_spin: 1.0 # 2.5 rad/s of the trunk
    fast_trunk: 0.6 # 0.5 m/s
    strong_action: 0.5 # 1.2; it also keeps actions where they still have an effect
    action: 0.01 # the sum of their squares
    splay: 0.3 # the same of the hips' angles, once upright
    stray_foot: 3.5 # for load on a foot that is over 6 cm from its place
    target_step: 0.25 # as in walking
    close_legs: 4.5 # for legs within 6 cm of each other, more so if they close in or any joint is fast
    self_strike: 40.0 # the square of the force of its parts on each other, over 100 N; at most 1
  hints: # bonuses that fade as the costs grow
    rolled_over: 3.0
    roll: 3.0 # the same, but only about the long axis
    aim: 2.0 # targets near the stand pose; noise alone never lifts the trunk off the ground
  # The roll from the back is found by iteration 300 to 450. If the costs rise before that, lying
  # still wins for good.
  cost_scale: [[0, 0.015], [650, 0.02], [1250, 1.0]]

learner:
  actor: [256, 160, 96]
  estimator: [16] # the file format has one, but getting up needs none
  critic: [192, 96]
  critic_observation:
    - { signal: angular_velocity }
    - { signal: joint_position }
    - { signal: joint_velocity }
    - { signal: joint_error }
    - { signal: foot_position }
    - { signal: cycle }
    - { signal: elapsed }
  critic_details: false
  mirror_symmetry: true
  bfloat16: true
  optimiser: soap
  epochs: 1
  minibatches: 8
  discount: 0.99
  gae_lambda: 0.92
  clip: 0.2
  barrier_share: 0.0
  value_weight: 1.0
  estimator_weight: 1.0
  velocity_weight: 0.0
  split_advantages: false
  entropy_weight: 0.005
  max_gradient_norm: 1.0
  learning_rate: [[0, 0.004], [1100, 0.0018], [4500, 0.00005]]
  target_kl: 0.04
  first_deviation: 0.8
  min_deviation: [[650, 0.55], [1300, 0.3], [3400, 0.12]]
  max_deviation: [[650, 1.0], [1350, 0.45], [3600, 0.18]] # the finished policy has no noise to free it
  critic_warmup: 0
