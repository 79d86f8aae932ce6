# What `train --from POLICY` uses: the default recipe at the end of its curriculum, in smaller steps.
# Gains, observation and the networks' sizes always come from that policy, and cannot be set.
format_version: 1
base: default

iterations: 300
# New critics miss an action's later gains, and a policy that trusts them slows down. So each robot
# runs for longer than a stride, and gae_lambda lets the rewards themselves count.
robots: 1024
steps_per_iteration: 48

ground:
  max_slope: [[0, 0.51]]
  terrain_share: [[0, 0.07]]

commands:
  run_speed: [[0, 3.8]]

climbing:
  share: [[0, 0.3]]
  hint_weight: [[0, 0.2]] # for the robots that the anchor does not hold
  gae_lambda: 0.98

robot:
  shove_speed: [[0, 2.9]]

standard_reward:
  smoothness_scale: [[0, 1.0]]
  style_scale: [[0, 1.0]]

learner:
  critic_warmup: 30
  gae_lambda: 0.98
  learning_rate: [[0, 0.00015], [150, 0.00015], [300, 0.00001]]
  target_kl: 0.04
  first_deviation: 0.1
  min_deviation: [[0, 0.1]]
  max_deviation: [[0, 0.15]]
  anchor_weight: 0.5
