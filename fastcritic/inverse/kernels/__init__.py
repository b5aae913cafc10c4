"""Compiled soft planning, on flat arrays."""
