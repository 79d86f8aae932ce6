"""The mode machine and its guards, between a policy and the motors. Start at `guards.py`."""
