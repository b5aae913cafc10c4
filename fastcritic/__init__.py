"""Find the reward under which a learner does best, by simulating whole lifetimes fast."""

import lazy_loader

__version__ = "0.3.0"
# Stored lifetimes are keyed by this: the last version in which a seed gave other lifetimes in every domain.
LIFETIMES_VERSION = "0.2.0"

# Each name in __init__.pyi loads on first use, so that `fastcritic --help` waits for neither Numba nor pandas.
__getattr__, _, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("gym")  # which needs an optional extra
__dir__ = __all__.copy
