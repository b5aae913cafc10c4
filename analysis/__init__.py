"""Experiments from the literature, on the public interface."""
