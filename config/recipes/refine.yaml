# The third stage of the shipped policy, sized for 16 ranks: `train --from RUN_FOLDER --config refine`.
format_version: 1
base: polish

iterations: 400
robots: 20480
time_step: 0.0005 # stiff, undamped ground then bounces nearly as it does in MuJoCo

commands:
  slow_share: 0.3

ground:
  c_down: [4, 500]
  terrain_share: [[0, 0.35]]

robot:
  least_foot_gap: 0.05 # calves that cross hook each other, though not in the native engine

standard_reward:
  penalties:
    target_second_difference: 8.0
    power: 0.008

barrier_reward:
  swing_height: 0.11

learner:
  learning_rate: [[0, 0.0006], [200, 0.0005], [400, 0.00002]]
  critic_warmup: 5
  gae_lambda: 0.93
