"""Six-legged soft robots, which `soft_training.evolution` evolves."""
