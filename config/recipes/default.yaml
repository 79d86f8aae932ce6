# The default recipe, tuned for small machines. docs/training.md lists where it departs from the
# paper, and why. A recipe of your own needs only the keys that differ from this one.
#
# SI units. [low, high] is drawn uniformly for each episode. [[iteration, value], ...] is a
# schedule, linear between its points; `train --minutes` stretches schedules to fit its time.
format_version: 1
base: default

iterations: 2000
robots: 1024
steps_per_iteration: 24
episode_seconds: 6.0
time_step: 0.0025
checkpoint_seconds: 30

control:
  period: 0.01
  stand_pose: [0.0, 0.78, -1.48] # hip, thigh, calf of the front right leg
  kp: 40.0
  kd: 1.0
  action_scale: 0.25 # rad of target per unit of action
  gait:
    period: 0.36
    stand_below: 0.03 # norm of the command
  observation:
    - { signal: up }
    - { signal: angular_velocity, lags: [0, 0.01, 0.02, 0.04, 0.06, 0.12] }
    - { signal: joint_position }
    - { signal: joint_velocity, lags: [0, 0.01, 0.02, 0.03, 0.04, 0.06, 0.12, 0.18] }
    - { signal: joint_error, lags: [0.01, 0.02, 0.03, 0.04, 0.06, 0.12, 0.18] }
    - { signal: foot_position, lags: [0, 0.01, 0.02, 0.03, 0.04] }
    - { signal: joint_target, lags: [0, 0.01] }
    - { signal: command }
    - { signal: clock }
    - { signal: standing }

commands:
  limit: [1.1, 1.1, 1.1] # vx, vy, wz
  stand_share: 0.08
  first_stand_share: 0.35 # of the commands that episodes begin with
  slow_share: 0.15 # scaled down to between 5 and 50%
  axis_off_chance: 0.1 # of each component being zero
  changes_per_second: 0.4

ground:
  soft_share: [[30, 0.0], [200, 0.75]] # the rest is rigid, or soil
  max_slope: [[100, 0.0], [500, 0.51]] # rise over run
  level_share: 0.4
  steepest_share: 0.2 # at max_slope; the rest are drawn from 0 to that
  k_min: [700, 40000] # drawn log-uniformly
  k_max_ratio: [1.5, 2.5]
  l_t: [0.02, 0.08]
  c_down: [10, 500] # drawn log-uniformly
  c_up_ratio: [0.2, 0.8]
  mu_k: [0.4, 1.1]
  mu_s_ratio: [1.0, 1.4]
  v_coulomb: [0.01, 0.03]
  v_stribeck: [0.05, 0.15]
  grip_margin: 0.17 # mu_k is raised to at least the slope plus this
  softest_share: 0.2 # of soft grounds, from the lowest quarter of k_min's and c_down's ranges
  soil_share: 0.4 # of the grounds that are not soft; their friction is drawn as mu_k is
  young_modulus: [1.0e+5, 1.0e+8] # Pa, drawn log-uniformly
  terrain_share: [[200, 0.0], [500, 0.2]] # start among patches of other grounds, on the level
  terrain_seed: 0
  max_step: 0.08 # the highest of those patches
  max_bump: 0.06 # from trough to crest
  focus: null # a ground file's keys, as `train --ground` sets them
  focus_share: 0.6 # on that ground, with stiffness, damping and friction each off by up to 1.4 times

robot:
  delay: [0.005, 0.035] # from sensor sample to torque
  payload: [-1.0, 2.5]
  trunk_shift: 0.02 # of its centre of mass, along each axis
  leg_mass_scale: [0.9, 1.1]
  motor_strength: [0.9, 1.1]
  kp_scale: [0.9, 1.1]
  kd_scale: [0.8, 1.2]
  rotor_inertia_scale: [0.8, 1.8]
  joint_friction_scale: [0.25, 2.0]
  joint_damping_scale: [0.0, 6.0]
  start_joint_offset: 0.25
  start_speed: 0.5 # m/s and rad/s
  start_tilt: 0.2
  pushes_per_second: 0.15
  push_speed: 0.5 # m/s added along each axis of the ground
  least_foot_gap: null # m between neighbouring feet, below which an episode ends as a fall does

sensors: # half-widths of uniform errors
  tilt_noise: 0.02
  gyro_noise: 0.1
  joint_position_noise: 0.005
  joint_velocity_noise: 0.5
  tilt_offset: 0.03
  gyro_bias: 0.03
  joint_zero_offset: 0.03

# (linear exp(-s |v error|^2) + yaw exp(-s (wz error)^2) + fine exp(-s_fine |error|))
#   x exp(-penalty_scale x the weighted sum of the penalties)
standard_reward:
  linear_tracking: 8.0
  yaw_tracking: 4.0
  tracking_sharpness: 4.0
  fine_tracking: 26.0
  fine_tracking_sharpness: 5.5
  penalty_scale: 0.2
  penalties: # sums of squares, but for power and the three while standing
    foot_slip: 0.3
    target_step: 0.5
    target_second_difference: 0.75
    tilt: 5.0
    torque: 0.0005
    power: 0.004
    target_offset: 0.0
    joint_offset: 0.0
    foot_placement: 6.0
    standing_lifted_feet: 0.7
    standing_joint_speed: 0.1
    standing_offset: 12.0 # m between the trunk and the plumb line through its feet
    target_jump: 15.0 # of target steps beyond 0.25 rad
    leg_crossing: 800.0 # of the m by which two feet come closer than 0.08 m
  fall: -100.0

barrier_reward:
  # sum: scale x the sum of the barriers. exponential: exp of that, each barrier less its peak.
  form: exponential
  scale: 0.02
  floor: -25.0 # of each barrier
  swing_height: 0.085 # of the sole above the undisturbed surface
  bands:
    gait: { bounds: [-0.6, 2.0], delta: 0.1 }
    foot_clearance: { bounds: [-0.05, 1.0], delta: 0.01, weight: 1.5 }
    roll_joint: { bounds: [-0.5235988, 0.5235988], delta: 0.08 }
    hip_joint: { bounds: [-0.7853982, 0.7853982], delta: 0.08 }
    knee_joint: { bounds: [-1.2566371, 0.3926991], delta: 0.08 }
    body_height: { bounds: [0.28, 0.36], delta: 0.04 }
    velocity_error: { bounds: [-0.4, 0.4], delta: 0.2 }
    roll_pitch_rate: { bounds: [-0.3, 0.3], delta: 0.3, weight: 0.5 }
    vertical_velocity: { bounds: [-0.3, 0.3], delta: 0.2 }
    joint_velocity: { bounds: [-12.0, 12.0], delta: 2.0, weight: 0.3 }

learner:
  actor: [192, 128]
  estimator: [128, 64]
  critic: [128, 96] # each of the two
  critic_observation: # without noise, and beside the true state
    - { signal: up }
    - { signal: angular_velocity }
    - { signal: joint_position }
    - { signal: joint_velocity }
    - { signal: foot_position }
    - { signal: joint_target, lags: [0, 0.01] }
    - { signal: command }
    - { signal: clock }
    - { signal: standing }
  mirror_symmetry: true
  bfloat16: true # where the processor has it; the exported policy is float32
  epochs: 2
  minibatches: 8
  discount: 0.98
  gae_lambda: 0.85
  clip: 0.2
  barrier_share: 0.3 # of the policy's objective
  value_weight: 1.0
  estimator_weight: 1.0
  entropy_weight: 0.002
  max_gradient_norm: 1.0
  learning_rate: [[0, 0.002], [800, 0.0008], [1600, 0.0002], [2000, 0.00001]]
  target_kl: 0.08 # the rate is lowered to hold this; null follows the schedule alone
  first_deviation: 0.7
  min_deviation: [[0, 0.1]]
  max_deviation: [[0, 1.0]]
  critic_warmup: 0 # iterations in which the actor waits; a policy file brings no critics
