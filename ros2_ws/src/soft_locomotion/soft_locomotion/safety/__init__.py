"""The mode machine and its guards: what stands between a policy and the motors."""
