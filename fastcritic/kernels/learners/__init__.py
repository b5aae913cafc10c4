"""The built-in learners. Importing this package registers them."""

from fastcritic.kernels.learners import balance, crossing, dyna, plain

__all__ = ["balance", "crossing", "dyna", "plain"]
