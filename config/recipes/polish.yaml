# The second stage of the shipped policy: `train --from RUN_FOLDER --config polish`.
format_version: 1
base: finetune

iterations: 900
time_step: 0.00125 # halves the damping that implicit contact adds, so that feet bounce more truly

commands:
  slow_share: 0.25

ground:
  soft_share: [[0, 0.8]]
  c_down: [8, 500]
  terrain_share: [[0, 0.25]]

standard_reward:
  penalties:
    target_second_difference: 1.1
    power: 0.004
    self_contact: 0.0

barrier_reward:
  swing_height: 0.095

learner:
  learning_rate: [[0, 0.0002], [300, 0.0002], [900, 0.00001]]
  critic_warmup: 10
  gae_lambda: 0.88
