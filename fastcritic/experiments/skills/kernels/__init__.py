"""Compiled loops for options, on flat arrays."""
