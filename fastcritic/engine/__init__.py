"""The one engine: it packs any batch of lifetimes into lanes, and spreads them over cores.

A lifetime is a pure function of its environment, agent, rewards, seed and index. Its lane, its neighbours
and the number of workers change no bit of it.
"""

from fastcritic.engine.cohort import (
    LIFETIMES,
    AnyCohort,
    Cohort,
    SimulatorCohort,
    cohorts_of,
    default_lifetimes,
    environments_of,
    is_expensive,
    learner_of,
    step_seconds,
)
from fastcritic.engine.gradient import BackwardOptions, Gradients, Stretch, differentiate
from fastcritic.engine.lifetimes import Lifetimes, Recording, curve_steps
from fastcritic.engine.simulation import kept_bytes, simulate
from fastcritic.engine.tape import unit_peak
from fastcritic.engine.workers import Progress, run_tasks, worker_count
