"""RaiSim as the engine of an explicit simulator. It has only run against a test double."""
