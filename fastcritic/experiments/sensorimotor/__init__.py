"""Developmental robots: adaptive curiosity and homeokinesis."""
