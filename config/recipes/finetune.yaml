# What `train --from POLICY` uses: the default recipe at the end of its curriculum, in smaller steps.
# Gains, observation and the networks' sizes always come from that policy.
format_version: 1
base: default

iterations: 300

ground:
  soft_share: [[0, 0.75]]
  max_slope: [[0, 0.51]]
  terrain_share: [[0, 0.2]]

learner:
  critic_warmup: 50
  gae_lambda: 0.93 # new critics miss what an action gains later, which teaches slowing down
  learning_rate: [[0, 0.00015], [150, 0.00015], [300, 0.00001]]
  target_kl: 0.04
  first_deviation: 0.15
