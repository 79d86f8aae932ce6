"""Masses and springs: the engine, and a mattress for the Go1."""
