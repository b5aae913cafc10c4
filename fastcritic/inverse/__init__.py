"""Inverse reinforcement learning: from demonstrations to a critic."""

from fastcritic.inverse.inference import Inferred, infer

__all__ = ["Inferred", "infer"]
