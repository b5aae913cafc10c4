"""Gradient ascent critic optimization, and its extensions."""
