"""Policies from other trainers: their layouts and networks, made into our policy files."""
