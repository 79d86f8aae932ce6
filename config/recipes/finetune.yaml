# What `train --from POLICY` uses: the default recipe at the end of its curriculum, in smaller steps.
# Gains, observation and the actor's and estimator's sizes always come from that policy.
format_version: 1
base: default

iterations: 300

ground:
  soft_share: [[0, 0.75]]
  max_slope: [[0, 0.51]]
  terrain_share: [[0, 0.2]]

learner:
  critic_warmup: 15
  learning_rate: [[0, 0.0004], [100, 0.0004], [300, 0.00001]]
  target_kl: 0.04
  first_deviation: 0.25
