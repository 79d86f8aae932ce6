"""Evolving the soft robot's control and body. It needs no torch."""
