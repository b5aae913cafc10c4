"""Slow, obvious versions of the kernels, one lifetime and one step at a time, and small domains to run them on."""
