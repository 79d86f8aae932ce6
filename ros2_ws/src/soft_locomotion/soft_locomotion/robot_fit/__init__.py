"""Fitting a robot's motors, delay and payload to its recorded runs."""
