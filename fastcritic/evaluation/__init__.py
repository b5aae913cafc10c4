"""Scoring critics over the same lifetimes, and the statistics of those scores."""
