# The third stage of the shipped policy, sized for 16 ranks: `train --from RUN_FOLDER --config refine`.
# On a laptop, use a file with `base: refine` and `robots: 1024`.
format_version: 1
base: finetune

iterations: 400
robots: 20480
time_step: 0.0005 # stiff, undamped ground then bounces nearly as it does in MuJoCo

commands:
  slow_share: 0.3

ground:
  soft_share: [[0, 0.8]]
  c_down: [4, 500]
  terrain_share: [[0, 0.35]]

learner:
  learning_rate: [[0, 0.0006], [200, 0.0005], [400, 0.00002]]
  critic_warmup: 5
