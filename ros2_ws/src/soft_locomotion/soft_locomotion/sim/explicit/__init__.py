"""Simulation as the paper does it: another engine's bodies, under the law's forces at 5 kHz."""
