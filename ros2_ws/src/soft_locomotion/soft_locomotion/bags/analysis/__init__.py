"""From a bag's messages to a run, and from a run to its figures."""
