# What `train --from POLICY` uses: the default recipe at the end of its curriculum, in smaller steps.
# Gains, observation and the networks' sizes always come from that policy, and cannot be set.
format_version: 1
base: default

iterations: 300

ground:
  soft_share: [[0, 0.75]]
  max_slope: [[0, 0.51]]
  terrain_share: [[0, 0.2]]

# As in the shipped policy's last stage, so that it keeps its gait smooth and its legs apart.
standard_reward:
  penalties:
    target_second_difference: 8.0
    power: 0.008
    self_contact: 5.0

barrier_reward:
  swing_height: 0.11 # a hind foot that swings lower catches on a mattress's edge

learner:
  critic_warmup: 50
  gae_lambda: 0.93 # with less, new critics miss an action's later gains, and the policy slows down
  learning_rate: [[0, 0.00015], [150, 0.00015], [300, 0.00001]]
  target_kl: 0.04
  first_deviation: 0.15
