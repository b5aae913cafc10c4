"""Inverse reinforcement learning."""
