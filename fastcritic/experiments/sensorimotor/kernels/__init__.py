"""Compiled loops for robots, on flat arrays."""
