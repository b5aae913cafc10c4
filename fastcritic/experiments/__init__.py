"""Systems that need more than a table of rewards, by name. Nothing heavy is imported until one is asked for.

One cell of a sweep is `experiment_type(name)(**settings).measure(seed, indices)`, and `to_data()` identifies it.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from fastcritic._support.errors import resolve_name

if TYPE_CHECKING:
    from fastcritic.experiments.base import Experiment
    from fastcritic.experiments.findings import Findings

LIFETIMES = 30


class Entry(NamedTuple):
    home: str
    purpose: str


EXPERIMENTS = {
    "subgoals": Entry(
        "experiments.skills.subgoals:Subgoals", "Find subgoals by diverse density, and reuse their options."
    ),
    "playroom": Entry(
        "experiments.skills.salience:Playroom", "Learn a skill for each salient event, driven by surprise."
    ),
    "competence": Entry("experiments.skills.competence:Competence", "Choose goals by competence, or by its progress."),
    "activities": Entry(
        "experiments.sensorimotor.activities:Activities", "Choose among easy, hard and noisy tasks by progress."
    ),
    "curiosity": Entry(
        "experiments.sensorimotor.curiosity:Curiosity", "Let a robot explore by Intelligent Adaptive Curiosity."
    ),
    "homeokinesis": Entry("experiments.sensorimotor.homeokinesis:Homeokinesis", "Let a robot find its own behaviour."),
    "behaviours": Entry(
        "experiments.sensorimotor.behaviours:Behaviours", "Freeze homeokinetic behaviours, and use them as options."
    ),
    "inverse": Entry("experiments.recovery:Recovery", "Measure how well inverse RL recovers a known demonstrator."),
}


def experiment_type(name: str) -> type["Experiment"]:
    """The class whose fields are the experiment's settings."""
    module, attribute = EXPERIMENTS[resolve_name("experiment", name, EXPERIMENTS)].home.split(":")
    return getattr(importlib.import_module(f"fastcritic.{module}"), attribute)


def experiment(
    name: str,
    /,
    *,
    lifetimes: int = LIFETIMES,
    seed: int = 0,
    baselines: bool = True,
    jobs: int | None = None,
    progress: bool = False,
    out: str | os.PathLike[str] | None = None,
    **settings: Any,
) -> "Findings":
    """Run a system and its baselines over the same random draws.

    Args:
        name: A key of `EXPERIMENTS`. `fastcritic NAME --help` lists its settings.
        lifetimes: For each variant. Each has a random stream of its own.
        baselines: Whether to run the variants that the system is compared with.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        out: A folder for the tables, the figure and the settings.
    """
    from fastcritic.experiments.findings import gather

    return gather(experiment_type(name)(**settings), lifetimes, seed, baselines, jobs, progress, out)
