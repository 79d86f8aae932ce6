"""Writing, reading and repairing the files of a bag."""
