"""Sweeps: a spec becomes a plan of cells, whose lifetimes are run in batches and streamed to a folder."""

from fastcritic.sweeps.results import Results, load_sweep
from fastcritic.sweeps.runner import FailedCells, Swept, sweep

__all__ = ["FailedCells", "Results", "Swept", "load_sweep", "sweep"]
