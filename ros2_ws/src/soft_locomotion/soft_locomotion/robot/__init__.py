"""The Go1: description, joint table, kinematics, state and command."""
