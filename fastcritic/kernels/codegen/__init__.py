"""Joining the small functions of signals and learners into the calls of one step."""
