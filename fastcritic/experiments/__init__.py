"""Systems that need more than a table of rewards, by name. Nothing heavy is imported until one is asked for.

One cell of a sweep is `experiment_type(name)(**settings).measure(seed, indices)`, and `to_data()` identifies it.
"""

import os
import pkgutil
from typing import TYPE_CHECKING, Any, NamedTuple

from fastcritic._support.errors import resolve_name

if TYPE_CHECKING:
    from fastcritic.experiments.base import Experiment
    from fastcritic.experiments.findings import Findings

LIFETIMES = 30


class Registered(NamedTuple):
    """Where an experiment's class is, as module:name within this package, and the first line of its command's help."""

    home: str
    purpose: str


EXPERIMENTS = {
    "subgoals": Registered("skills.subgoals:Subgoals", "Find subgoals by diverse density, and reuse their options."),
    "playroom": Registered("skills.salience:Playroom", "Learn a skill for each salient event, driven by surprise."),
    "competence": Registered("skills.competence:Competence", "Choose goals by competence, or by its progress."),
    "activities": Registered(
        "sensorimotor.activities:Activities", "Choose among easy, hard and noisy tasks by progress."
    ),
    "curiosity": Registered(
        "sensorimotor.curiosity:Curiosity", "Let a robot explore by Intelligent Adaptive Curiosity."
    ),
    "homeokinesis": Registered("sensorimotor.homeokinesis:Homeokinesis", "Let a robot find its own behaviour."),
    "behaviours": Registered(
        "sensorimotor.behaviours:Behaviours", "Freeze homeokinetic behaviours, and use them as options."
    ),
    "inverse": Registered("recovery:Recovery", "Measure how well inverse RL recovers a known demonstrator."),
}


def experiment_type(name: str) -> type["Experiment"]:
    """Look up an experiment.

    Args:
        name: A key of `EXPERIMENTS`.

    Returns:
        Its class, whose fields are its settings.
    """
    return pkgutil.resolve_name(f"{__name__}.{EXPERIMENTS[resolve_name('experiment', name, EXPERIMENTS)].home}")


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
        name: A key of `EXPERIMENTS`.
        lifetimes: For each variant. Each has a random stream of its own.
        seed: With a lifetime's index, it fixes that stream.
        baselines: Whether to run the variants that the system is compared with.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        progress: Whether to show a progress bar.
        out: A folder for the tables, the figure and the settings.
        **settings: The experiment's own, which `fastcritic NAME --help` lists.

    Returns:
        Each variant's lifetimes, with their summary, curves and figure.
    """
    from fastcritic.experiments.findings import run_variants

    return run_variants(experiment_type(name)(**settings), lifetimes, seed, baselines, jobs, progress, out)
