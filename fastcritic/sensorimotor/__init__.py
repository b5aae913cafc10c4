"""Developmental robots: adaptive curiosity and homeokinesis."""

from fastcritic.sensorimotor.robots import Robot

__all__ = ["Robot"]
