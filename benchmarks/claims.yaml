# The recipe that claims.py leaves things out of: 9.8M samples on the paper's kind of ground, planes
# of the soft law, without the penalties that only polish the shipped policy.
base: default
iterations: 400
control:
  gait: { period: 0.4 }
ground:
  soft_share: [[10, 0.0], [60, 0.8]]
  max_slope: [[20, 0.0], [140, 0.51]]
  softest_share: 0.0
  soil_share: 0.0
  sand_share: 0.0
  terrain_share: [[0, 0.0]]
  max_step: 0.0
  max_bump: 0.0
climbing: { share: [[0, 0.0]] }
commands: { run_share: 0.0 }
robot: { shoves_per_second: 0.0 }
sensors: { joint_zero_offset: 0.025 }
standard_reward:
  fine_tracking: 16.0
  fine_tracking_sharpness: 5.0
  penalties:
    target_second_difference: 0.6
    power: 0.003
    standing_offset: 0.0
    target_jump: 0.0
    leg_crossing: 0.0
barrier_reward:
  bands:
    foot_clearance: { weight: 1.0 }
learner:
  barrier_share: 0.35
  learning_rate: [[0, 0.002], [200, 0.001], [400, 0.00003]]
