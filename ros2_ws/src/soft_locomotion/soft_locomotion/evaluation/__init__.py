"""The tracking protocol and its metrics."""
