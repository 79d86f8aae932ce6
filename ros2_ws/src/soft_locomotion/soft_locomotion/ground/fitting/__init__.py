"""Fitting a ground to measurements."""
