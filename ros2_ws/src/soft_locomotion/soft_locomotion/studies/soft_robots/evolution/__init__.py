"""Evolving the soft robot's control and body."""
