"""From sensor samples to joint targets: history, observation, policy file, controller."""
