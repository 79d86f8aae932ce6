# The recipe for toy_plugin.py. A term that should be small goes under `penalties` instead.
base: fast
standard_reward:
  bonuses:
    steady_trunk: 2.0
learner:
  added_observations: [leg_power]
