"""Walking without a learned policy, after Alarazah et al. (J. Advanced Research Design, 2025)."""
