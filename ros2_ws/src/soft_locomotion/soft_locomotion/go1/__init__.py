"""The real Go1: its packets, the links to it, its 500 Hz driver, and a virtual stand-in."""
