# The default recipe, tuned for small computers. It explains every key. Your own recipe needs only
# the keys that differ from its `base`.
#
# Units are SI.
# [low, high] is a range. Each episode draws a value from it, uniformly unless noted.
# [[iteration, value], ...] is a schedule: linear between its points, and constant beyond them.
# `train --minutes` stretches all schedules to fit its time.
#
# Why it differs from the paper's recipe, paper.yaml:
# - Batches, networks and the run are smaller, since learning costs most of the time. Implicit
#   contact allows the long time step. These PPO settings learned faster in short runs.
# - The delay is longer, since ROS and the robot's send loop add to the paper's figure.
# - Soft ground comes early, and floors stay in the mix. The softest ground is the hardest to walk
#   on. Blocks and bumps are there because the robot has to get onto the mattress.
# - Commands change and can be slow, as those of a driver or of Nav2 do. Many episodes start
#   standing, since a standing start across a slope is the hardest.
# - Masses, motors and sensors vary, and robots are pushed, as real ones are.
# - Past angular velocity is observed, since the gyro is noisy.
# - A short stride and a high kp track better, and fall less on slopes.
# - The paper's height band would leave the knees almost straight.
# - The barrier reward is exponential, since a negative sum would reward falling.
# - Tracking is sharper, and the added penalties stop the legs from shaking and striking.
format_version: 1
base: default # the shipped recipe that gives every key which is missing here

task: walking # the starts, commands, rewards and endings: a name in soft_training.tasks.TASKS
iterations: 1400 # each collects one batch of samples and learns from it
robots: 3072 # simulated at the same time, over all ranks
steps_per_iteration: 12 # control steps of each robot in a batch
episode_seconds: 7.0 # the longest episode
time_step: 0.0025 # s, of the physics; a shorter one is slower and more exact
checkpoint_seconds: 30 # wall-clock time between saves

control: # how the policy is run; stored in the policy file
  period: 0.01 # s between actions
  stand_pose: [-0.04, 0.7, -1.32] # rad: hip, thigh, calf of the front right leg
  kp: 36.0 # N m/rad, the joints' stiffness; at most 40
  kd: 0.8 # N m s/rad, the joints' damping; at most 1. More rings, since the speed is filtered
  action_scale: 0.28 # a joint's target is the stand pose plus this many rad per unit of action
  # rad/s, for the norm over all twelve targets. It keeps the kick at an edge under the power guard.
  # Only the controller applies it: in training, the noise of exploring would use it up.
  target_speed_limit: 36.0
  gait:
    period: 0.36 # s, one stride of the trot's clock
    stand_below: 0.03 # the robot stands if the norm of its command is at most this
  observation: # the policy's input: each signal as it was `lags` seconds ago (default: now)
    - { signal: up, lags: [0, 0.2] } # the world's z axis in the trunk's frame
    - { signal: angular_velocity, lags: [0, 0.01, 0.02, 0.04, 0.08, 0.14] }
    - { signal: joint_position }
    - { signal: joint_velocity, lags: [0, 0.01, 0.02, 0.04] }
    - { signal: joint_error, lags: [0.01, 0.02, 0.04, 0.08, 0.14, 0.2] } # target - position
    - { signal: foot_position, lags: [0, 0.03, 0.08, 0.2] } # in the trunk's frame
    - { signal: joint_target, lags: [0, 0.01] }
    - { signal: command }
    - { signal: clock } # sine and cosine of the gait's phase
    - { signal: standing } # 1 in stand mode

commands:
  limit: [1.1, 1.1, 1.1] # the largest vx, vy (m/s) and wz (rad/s), in either direction
  stand_share: 0.18 # of new commands that are zero
  first_stand_share: 0.35 # the same, for the first command of an episode
  slow_share: 0.15 # of commands that are scaled down to between 5 and 50%
  axis_off_chance: 0.1 # that vx is zero; likewise vy and wz
  changes_per_second: 0.5 # how often a robot gets a new command, on average
  run_share: 0.1 # of the commands on an open, nearly level plane that are faster than the limit
  run_speed: [[35, 1.3], [455, 3.8]] # m/s, the highest vx of those

ground:
  soft_share: [[0, 0.75]] # of episodes on soft ground; the rest are rigid, or soil
  max_slope: [[30, 0.0], [280, 0.51]] # rise over run
  level_share: 0.58 # of episodes without a slope
  steepest_share: 0.17 # of episodes at max_slope; the rest draw their slope from 0 to that
  k_min: [700, 40000] # N/m, the stiffness at the surface; drawn log-uniformly
  k_max_ratio: [1.5, 2.5] # the stiffness deep down, over k_min
  l_t: [0.02, 0.08] # m, the depth over which the ground stiffens
  c_down: [10, 500] # N s/m, the damping of a sinking foot; drawn log-uniformly
  c_up_ratio: [0.2, 0.8] # the damping of a rising foot, over c_down
  mu_k: [0.4, 1.1] # the coefficient of sliding friction
  mu_s_ratio: [1.0, 1.4] # static friction, over mu_k
  v_coulomb: [0.01, 0.03] # m/s, the slip speed over which sliding friction builds up
  v_stribeck: [0.05, 0.15] # m/s, the slip speed that sets where friction peaks
  grip_margin: 0.17 # mu_k is raised to at least the slope plus this
  softest_share: 0.2 # of soft grounds that take k_min and c_down from the lowest quarter
  soil_share: 0.4 # of the grounds that are not soft; their friction is drawn as mu_k is
  young_modulus: [1.0e+5, 1.0e+8] # Pa, of those soils; drawn log-uniformly
  sand_share: 0.3 # of the soft grounds that are loose sand instead; its friction is drawn as mu_k is
  sigma_flat: [7.0e+5, 8.0e+6] # N/m3, the sand's resistance at first; drawn log-uniformly
  sigma_cone: [2.0e+5, 6.0e+5] # N/m3, likewise deeper down
  terrain_share: [[70, 0.0], [210, 0.07]] # of episodes among blocks and bumps, without a slope
  terrain_seed: 0 # fixes the layout of those blocks and bumps
  max_step: 0.08 # m, the thickest block. Blocks have vertical sides; most are soft, some rigid
  max_bump: 0.06 # m, the highest bumps, from trough to crest
  focus: null # a ground to train on most: a ground file's keys. `train --ground` sets it
  focus_share: 0.6 # of episodes on it; stiffness, damping and friction vary by up to 1.4 times

# A course of mattresses, sofas and boxes with vertical sides. Robots are steered over one each.
climbing:
  share: [[30, 0.0], [70, 0.3]] # of episodes
  height: [0.04, 0.46] # m, of the lowest and the highest block
  first_height: 0.08 # m, the frontier at first: 95% of the attempts are at lower blocks
  last_height: 0.34 # m, up to which the frontier grows as the robots get onto them
  success_share: 0.55 # of the hardest attempts, above which it grows
  # Half of the low blocks and most high ones are beds, with a k_min of 600 to 5,000 N/m. Of the
  # others, this share is soft, with laws drawn as under `ground`. With 0, there is no bed either.
  soft_share: 0.8
  steered_share: 0.9 # of the robots; the rest meet their block in any direction
  speed: [0.3, 1.0] # m/s, of a steered robot's command
  askew: 0.45 # rad, the most by which it meets the edge at an angle
  # At an edge, one score from 0 to 1 replaces tracking and the barriers. After a shove, another does.
  progress_share: 0.35 # of the score is for the speed across the edge; the rest is for feet on top
  standard_reward: 14.0 # for a full score. With more, a robot would rather stay on the edge
  barrier_reward: 0.5 # likewise
  style_share: 0.1 # of the penalties that count there; more of those for smoothness and safety
  # Once a robot has touched the side, its actions are drawn toward a swing up it and onto the top.
  hint_weight: [[560, 1.0], [1120, 0.2]]
  discount: 0.99 # at an edge, these three replace the learner's
  gae_lambda: 0.95
  min_deviation: 0.25

robot: # how the simulated robots differ. A scale multiplies the robot's nominal value
  delay: [0.005, 0.035] # s from a sensor sample to its torque
  payload: [-1.0, 2.5] # kg added to the trunk
  trunk_shift: 0.02 # m, the largest shift of the trunk's centre of mass along each axis
  leg_mass_scale: [0.9, 1.1]
  motor_strength: [0.8, 1.1] # torque given, over torque asked for
  kp_scale: [0.9, 1.1]
  kd_scale: [0.7, 1.25]
  rotor_inertia_scale: [0.8, 1.8]
  joint_friction_scale: [0.25, 2.0] # dry friction
  joint_damping_scale: [0.0, 6.0] # viscous friction
  strength_spread: 0.06 # each motor's strength differs from the others' by up to this share
  weak_share: 0.1 # of robots with one weak motor, most often a knee's
  weak_strength: [0.28, 0.6] # of that motor
  torque_lag: [0.0, 0.007] # s, added to the robot's own, as are the last two of these four
  speed_filter_scale: [0.5, 1.5]
  backlash: [0.0, 0.025] # rad
  friction_per_torque: [0.0, 0.18] # joint_friction_scale multiplies it
  held_share: 0.04 # of episodes on a plane: the trunk is held in the air, and the legs have to rest
  start_joint_offset: 0.25 # rad, the most by which a joint starts away from the stand pose
  start_speed: 0.5 # m/s and rad/s, the trunk's highest starting speed along and about each axis
  start_tilt: 0.2 # rad, the largest starting roll and pitch
  pushes_per_second: 0.15 # how often a robot is pushed, on average
  push_speed: 0.5 # m/s, the most that a push adds along each axis of the ground
  shoves_per_second: 0.2 # how often a robot on an open, nearly level plane is shoved
  shove_speed: [[40, 0.8], [490, 2.9]] # m/s, the hardest shove; the lightest is 40% of it
  # N of the ground on the knees and thighs together; more counts as a fall. With null, a new policy
  # kneels through whole episodes, and learns more slowly.
  max_knee_load: 90.0
  max_self_load: 5.0 # N, likewise for the legs on each other; not at an edge or after a shove

sensors: # each error is uniform within plus or minus this. Noise is drawn every step
  tilt_noise: 0.02 # rad
  gyro_noise: 0.1 # rad/s
  joint_position_noise: 0.005 # rad
  joint_velocity_noise: 0.5 # rad/s
  tilt_offset: 0.03 # rad; this and the next two are drawn once an episode
  gyro_bias: 0.03 # rad/s
  joint_zero_offset: 0.03 # rad

# The standard reward is (tracking + bonuses) x exp(-penalty_scale x penalties).
standard_reward:
  linear_tracking: 8.0 # weight of exp(-tracking_sharpness x the squared error in vx and vy)
  yaw_tracking: 4.0 # weight of exp(-tracking_sharpness x the squared error in wz)
  tracking_sharpness: 2.5
  fine_tracking: 26.0 # weight of exp(-fine_tracking_sharpness x the norm of the whole error)
  fine_tracking_sharpness: 5.0
  penalty_scale: 0.2
  # The weight of each term in soft_training.tasks.rewards.REWARD_TERMS. A term is a sum of squares,
  # except for the two powers, the two forces and the three that count only while standing.
  penalties:
    foot_slip: 0.3 # m/s, of the feet that bear load
    target_step: 2.0 # rad, the change of the joint targets since the last step
    target_second_difference: 6.0 # rad, the change of that change
    tilt: 5.0 # rad, between the trunk and the ground
    torque: 0.0005 # N m
    power: 0.003 # W, the sum of |torque x speed|
    target_offset: 0.0 # rad, of the joint targets from the stand pose
    joint_offset: 0.0 # rad, of the joints from the stand pose; half for thigh and calf
    foot_placement: 6.0 # m, of each foot from its place in the stance; half along x
    standing_lifted_feet: 0.9 # the number of feet without load
    standing_joint_speed: 0.25 # rad/s, the norm over the joints
    standing_offset: 12.0 # m, from the trunk to the vertical line through the middle of its feet
    target_jump: 30.0 # rad, the part of a target's step beyond 0.25 rad
    leg_crossing: 800.0 # m, by which two feet are closer than 0.08 m; it speeds up finding the trot
    narrow_stance: 45.0 # m by which left and right feet are within 0.2 m; less in a side step
    kneeling: 3.0 # the force of the ground on the knees and thighs, over 20 N; at most 1
    self_contact: 6.0 # the force of the legs on each other or the trunk, over 20 N; at most 1
    power_surge: 6.0 # the power beyond 400 W, over 400 W
    overload: 5.0 # the share of each motor's limit that its torque has beyond 0.55
  smoothness_scale: [[0, 0.04], [630, 0.3], [1120, 1.0]] # of the weights of the three target_ steps
  style_scale: [[0, 0.4], [700, 1.0]] # of all other penalties, except the last four
  bonuses: {} # weights of terms from the same table that are added to the tracking
  fall: -100.0 # the reward of a step that ends in a fall

# The barrier reward pays for style. Each variable earns ln(its distance from a bound), for both of
# its bounds. Closer than `delta`, and outside, the logarithm continues as a parabola.
barrier_reward:
  # sum: scale x the sum of the barriers. exponential: exp of that, with each barrier's peak at 0.
  form: exponential
  scale: 0.02
  floor: -25.0 # the lowest value of one barrier
  swing_height: 0.08 # m, the wanted height of a swinging sole above the undisturbed surface
  bands: # the paper's Table I. `weight` multiplies a band's barrier (default: 1)
    gait: { bounds: [-0.6, 2.0], delta: 0.1 } # from -1 to 1: a foot's agreement with the clock
    foot_clearance: { bounds: [-0.05, 1.0], delta: 0.01, weight: 1.5 } # m above swing_height
    hip_angle: { bounds: [-0.5235988, 0.5235988], delta: 0.08 } # rad from the stand pose
    thigh_angle: { bounds: [-0.7853982, 0.7853982], delta: 0.08 }
    calf_angle: { bounds: [-1.35, 0.38], delta: 0.08 }
    body_height: { bounds: [0.28, 0.42], delta: 0.04 } # m, of the hips above the feet's dents
    velocity_error: { bounds: [-0.4, 0.4], delta: 0.2 } # m/s and rad/s, in vx, vy and wz
    roll_pitch_rate: { bounds: [-0.3, 0.3], delta: 0.3, weight: 0.5 } # rad/s
    vertical_velocity: { bounds: [-0.3, 0.3], delta: 0.2 } # m/s, of the trunk
    joint_velocity: { bounds: [-12.0, 12.0], delta: 2.0, weight: 0.3 } # rad/s

# A short run ends with the rare cases in which it would still fall. They cost some tracking; null
# leaves them out. Only the task `walking` is hardened, and never with `train --from`.
hardening:
  last_share: 0.322 # of the run
  most_samples: 1.8e+8 # a run that will have more needs no hardening, and gets none
  extreme_commands: 0.4 # the share of commands that are at 1 to 1.2 times the limit
  long_delays: 0.25 # the share of episodes with 0.9 to 1.15 times the longest delay
  short_delays: 0.3 # the share of the others with 0 to 1.2 times the shortest
  middle_slopes: 0.35 # the share of planes that have 0.4 to 0.75 times max_slope
  change_scale: 1.6 # multiplies changes_per_second, except on the way over a block
  push_scale: 2.0 # multiplies push_speed and pushes_per_second
  fall_scale: 7.0 # multiplies the reward of a fall
  min_foot_gap: 0.06 # m between two feet's centres; less is a fall, except at an edge or after a shove

learner: # PPO, with one critic for each of the two rewards
  actor: [384, 192, 96] # sizes of the hidden layers
  estimator: [160, 64] # it estimates the trunk's velocity and the feet's state for the actor
  critic: [192, 96] # each of the two
  added_observations: [] # names of your own inputs to both, from the file of `train --plugin`
  critic_observation: # the critics see this without sensor errors, and the true state as well
    - { signal: up }
    - { signal: angular_velocity }
    - { signal: joint_position }
    - { signal: joint_velocity }
    - { signal: foot_position }
    - { signal: joint_target, lags: [0, 0.01, 0.02] }
    - { signal: command }
    - { signal: clock }
    - { signal: standing }
  critic_details: true # also the edges ahead, each motor's strength, and whether it is held
  mirror_symmetry: true # keep the networks left-right symmetric, which doubles the data
  bfloat16: true # compute in it where the processor has it; the policy file is always float32
  optimiser: soap # or adam; soap costs a little more time, and needs far fewer samples
  epochs: 1 # passes over each batch
  minibatches: 12 # gradient steps in each pass
  discount: 0.98 # per control step
  gae_lambda: 0.89 # of generalised advantage estimation
  clip: 0.2 # PPO clips the probability ratio to 1 plus or minus this
  barrier_share: 0.3 # the barrier reward's share of the policy's objective
  value_weight: 1.0 # of the critics' loss
  estimator_weight: 1.0 # of the estimator's loss
  velocity_weight: 12.0 # of a Huber loss on the estimated velocity, which tracking needs exact
  # Standardise the advantages within each situation, such as walking, climbing or staggering, and
  # end their sums at a push or a new command. Otherwise the rare large ones drown the rest.
  split_advantages: true
  entropy_weight: 0.003 # of the bonus for exploration
  max_gradient_norm: 1.0 # a longer gradient is scaled down to this
  learning_rate: [[0, 0.004], [140, 0.0015], [910, 0.0006], [1400, 0.00002]] # the optimiser's
  target_kl: 0.035 # the rate is lowered to hold this KL divergence; null follows the schedule alone
  first_deviation: 0.7 # the standard deviation of the exploration noise at first; it is learned
  min_deviation: [[350, 0.25], [840, 0.1]] # its lower limit
  max_deviation: [[490, 1.0], [560, 0.3], [1050, 0.12], [1330, 0.1]] # its upper limit, unless the lower is higher
  critic_warmup: 0 # first iterations in which only the critics learn; at most a third of the run
  # With `train --from` and a new ground or robot: of the KL divergence from that policy, in the
  # episodes on the old ones.
  anchor_weight: 0.0
