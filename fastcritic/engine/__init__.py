"""The one engine: it packs any batch of lifetimes into lanes, and spreads them over cores.

A lifetime is a pure function of its environment, agent, rewards, seed and index. Its lane, its neighbours
and the number of workers change no bit of it.
"""

from fastcritic.engine.cohort import Cohort, deal_environments
from fastcritic.engine.gradient import BackwardOptions, Gradients, differentiate
from fastcritic.engine.simulate import Lifetimes, Recording, curve_steps, kept_bytes, simulate
from fastcritic.engine.workers import Progress, worker_count

__all__ = [
    "BackwardOptions",
    "Cohort",
    "Gradients",
    "Lifetimes",
    "Progress",
    "Recording",
    "curve_steps",
    "deal_environments",
    "differentiate",
    "kept_bytes",
    "simulate",
    "worker_count",
]
