"""Training a policy for soft ground. The only package that imports torch."""
