"""Masses and springs: the engine, a mattress for the Go1, and a soft robot."""
