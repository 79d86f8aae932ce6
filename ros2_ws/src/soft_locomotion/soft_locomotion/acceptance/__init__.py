"""`policy check`: whether a policy is safe to try on a robot, judged by how it behaves."""
