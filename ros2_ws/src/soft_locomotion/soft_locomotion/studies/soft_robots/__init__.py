"""Six-legged soft robots of masses and springs, and their evolution."""
