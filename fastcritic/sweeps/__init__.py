"""Sweeps: a spec becomes a plan of cells, whose lifetimes are run in batches and streamed to a folder."""

from fastcritic.sweeps.results import Results, load_sweep
from fastcritic.sweeps.runner import Swept, sweep

__all__ = ["Results", "Swept", "load_sweep", "sweep"]
