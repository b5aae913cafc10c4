"""The built-in signals. Importing this package registers them."""

from fastcritic.kernels.signals import body, counts, prediction
