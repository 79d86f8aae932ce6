# The recipe of toy_reward.py. A term that should be small goes under `penalties` instead.
base: fast
standard_reward:
  bonuses:
    steady_trunk: 2.0
