"""Simulators and their learners, beside Stable-Baselines3, JAX and a textbook loop."""
