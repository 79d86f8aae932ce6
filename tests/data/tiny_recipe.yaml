iterations: 4
robots: 32
steps_per_iteration: 8
checkpoint_seconds: 0
ground:
  soft_share: [[0, 0.5]]
  max_slope: [[0, 0.3]]
learner:
  actor: [8]
  estimator: [6]
  critic: [8]
  minibatches: 2
