# The recipe of Lee et al., "Soft Contact Model for Robust Locomotion of Legged Robots".
# default.yaml explains the keys. Each value is marked by where it comes from:
#   paper      published in the paper
#   framework  from public code of the barrier-reward framework that the paper builds on
#   (no mark)  not published; chosen here
#
# Every recipe, this one too, differs from the paper or its framework in these ways:
# - The simulator is the native engine, unless --backend names another. Rigid ground is the stiff
#   limit of the soft law. The whole body collides, and a robot on its knees or its trunk counts as fallen.
# - Table I is garbled in the copy that was read. Its deltas "0.0" and "0.01" are taken as parts of
#   merged cells, so both rotation rates have 0.3 and both heights 0.04.
# - Foot clearance counts from the undisturbed surface, and body height from the dent under the feet.
# - Rewards are taken once a control step. The optimiser is Adam, minibatches are shuffled, and value
#   losses are not clipped. Stand mode does not narrow the bands of the trunk's motion.
format_version: 1
base: paper # so that neither this file nor a copy of it inherits from the default recipe

task: walking
iterations: 20000 # paper
robots: 400 # paper
steps_per_iteration: 400 # paper
episode_seconds: 4.0 # paper
time_step: 0.0002 # paper
checkpoint_seconds: 120

control:
  period: 0.01 # paper
  stand_pose: [0.0, 0.64, -1.281] # tall enough for Table I's height band
  kp: 30.0 # framework
  kd: 1.0 # framework
  action_scale: 0.3 # framework
  gait: { period: 0.72, stand_below: 0.2 } # framework
  observation: &observation # lags: paper; signals: framework
    - { signal: up }
    - { signal: angular_velocity }
    - { signal: joint_position }
    - { signal: joint_velocity, lags: [0, 0.01, 0.02, 0.03, 0.04, 0.06, 0.12, 0.18] }
    - { signal: joint_error, lags: [0.01, 0.02, 0.03, 0.04, 0.06, 0.12, 0.18] }
    - { signal: foot_position, lags: [0, 0.01, 0.02, 0.03, 0.04] }
    - { signal: joint_target, lags: [0, 0.01] }
    - { signal: command }
    - { signal: clock }
    - { signal: standing }

commands:
  limit: [1.0, 1.0, 1.0] # paper (its evaluation)
  stand_share: 0.1
  first_stand_share: 0.1 # framework
  slow_share: 0.0
  axis_off_chance: 0.0
  changes_per_second: 0.0
  run_share: 0.0
  run_speed: [[0, 1.0]]

ground:
  soft_share: [[4000, 0.0], [7000, 1.0]] # paper
  max_slope: [[0, 0.0], [4000, 0.51]] # 51%: paper
  level_share: 0.0 # paper
  steepest_share: 0.0 # paper
  k_min: [1000, 20000]
  k_max_ratio: [1.5, 2.5] # paper
  l_t: [0.02, 0.08]
  c_down: [20, 400]
  c_up_ratio: [0.2, 0.8] # paper
  mu_k: [0.4, 1.0] # framework
  mu_s_ratio: [1.0, 1.4]
  v_coulomb: [0.01, 0.03]
  v_stribeck: [0.05, 0.15]
  grip_margin: 0.1
  softest_share: 0.0
  soil_share: 0.0
  young_modulus: [1.0e+5, 1.0e+8]
  sand_share: 0.0
  sigma_flat: [1.0e+6, 1.0e+7]
  sigma_cone: [2.0e+5, 6.0e+5]
  terrain_share: [[0, 0.0]]
  terrain_seed: 0
  max_step: 0.0
  max_bump: 0.0
  focus: null
  focus_share: 0.6

climbing:
  share: [[0, 0.0]]
  height: [0.04, 0.38]
  first_height: 0.06
  last_height: 0.38
  success_share: 0.5
  soft_share: 0.8
  steered_share: 0.9
  speed: [0.3, 1.0]
  askew: 0.45
  progress_share: 0.55
  standard_reward: 8.0
  barrier_reward: 0.0
  style_share: 0.1
  hint_weight: [[0, 0.0]]
  discount: 0.99
  gae_lambda: 0.95
  min_deviation: 0.0

robot:
  delay: [0.01, 0.02] # paper
  payload: [0.0, 0.0]
  trunk_shift: 0.0
  leg_mass_scale: [1.0, 1.0]
  motor_strength: [1.0, 1.0]
  kp_scale: [0.917, 1.083] # framework
  kd_scale: [0.9, 1.1] # framework
  rotor_inertia_scale: [1.0, 1.0]
  joint_friction_scale: [1.0, 1.0]
  joint_damping_scale: [1.0, 1.0]
  strength_spread: 0.0
  weak_share: 0.0
  weak_strength: [0.3, 0.7]
  torque_lag: [0.0, 0.0]
  speed_filter_scale: [1.0, 1.0]
  backlash: [0.0, 0.0]
  friction_per_torque: [0.0, 0.0]
  held_share: 0.0
  start_joint_offset: 0.2 # framework
  start_speed: 0.5 # framework
  start_tilt: 0.4 # framework
  pushes_per_second: 0.0
  push_speed: 0.0
  shoves_per_second: 0.0
  shove_speed: [[0, 1.0]]
  max_knee_load: 30.0
  max_self_load: null

sensors:
  tilt_noise: 0.03 # framework
  gyro_noise: 0.1 # framework
  joint_position_noise: 0.05 # framework
  joint_velocity_noise: 0.5 # framework
  tilt_offset: 0.0
  gyro_bias: 0.0
  joint_zero_offset: 0.0

standard_reward: # framework
  linear_tracking: 8.0
  yaw_tracking: 8.0
  tracking_sharpness: 5.0
  fine_tracking: 0.0
  fine_tracking_sharpness: 1.0
  penalty_scale: 0.2
  penalties:
    foot_slip: 0.5
    target_step: 2.5
    target_second_difference: 1.2
    tilt: 0.5
    torque: 0.0001
    power: 0.0
    target_offset: 0.1
    joint_offset: 0.1
    foot_placement: 0.0
    standing_lifted_feet: 0.0
    standing_joint_speed: 0.0
    standing_offset: 0.0
    target_jump: 0.0
    leg_crossing: 0.0
    self_contact: 0.0
  smoothness_scale: [[0, 1.0]]
  style_scale: [[0, 1.0]]
  bonuses: {}
  fall: -10.0

barrier_reward:
  form: sum # framework
  scale: 0.1 # framework
  floor: -300.0 # framework
  swing_height: 0.1
  bands: # paper, Table I
    gait: { bounds: [-0.6, 2.0], delta: 0.05 }
    foot_clearance: { bounds: [-0.05, 1.0], delta: 0.01 }
    hip_angle: { bounds: [-0.5235988, 0.5235988], delta: 0.02 }
    thigh_angle: { bounds: [-0.7853982, 0.7853982], delta: 0.02 }
    calf_angle: { bounds: [-1.2566371, 0.3926991], delta: 0.02 }
    body_height: { bounds: [0.35, 0.43], delta: 0.04 }
    velocity_error: { bounds: [-0.4, 0.4], delta: 0.2 }
    roll_pitch_rate: { bounds: [-0.3, 0.3], delta: 0.3 }
    vertical_velocity: { bounds: [-0.3, 0.3], delta: 0.2 }
    joint_velocity: { bounds: [-8.0, 8.0], delta: 2.0 }

hardening: null

learner: # framework
  actor: [256, 128, 64]
  estimator: [256, 128]
  critic: [256, 128, 64]
  added_observations: []
  critic_observation: *observation
  critic_details: false
  mirror_symmetry: false
  bfloat16: false
  optimiser: adam
  epochs: 4
  minibatches: 8
  discount: 0.99
  gae_lambda: 0.95
  clip: 0.2
  barrier_share: 0.5
  value_weight: 0.5
  estimator_weight: 0.1
  velocity_weight: 0.0
  split_advantages: false
  entropy_weight: 0.01
  max_gradient_norm: 0.5
  learning_rate: [[1999, 0.00025], [2000, 0.000125]]
  target_kl: null
  first_deviation: 1.5
  min_deviation: [[2999, 0.8], [3000, 0.55], [9999, 0.55], [10000, 0.5]]
  max_deviation: [[0, 1.5]]
  critic_warmup: 0
  anchor_weight: 0.0
