"""Contact laws and the ground files that choose their parameters."""
