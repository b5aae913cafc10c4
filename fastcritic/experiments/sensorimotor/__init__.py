"""Developmental robots: adaptive curiosity and homeokinesis."""

from fastcritic.experiments.sensorimotor.robots import Robot

__all__ = ["Robot"]
