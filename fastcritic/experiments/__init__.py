"""Systems that need more than a table of rewards, by name. Nothing heavy is imported until one is asked for.

One cell of a sweep is `experiment_type(name)(**settings).measure(seed, indices)`, and `to_data()` identifies it.
"""

import os
import pkgutil
from typing import TYPE_CHECKING, Any, NamedTuple

import lazy_loader

from fastcritic._support.errors import resolve_name

if TYPE_CHECKING:
    from fastcritic.experiments.base import Experiment
    from fastcritic.experiments.findings import experiment

__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs={"findings": ["experiment"]})

LIFETIMES = 30


class Registered(NamedTuple):
    """Where an experiment's class is, as module:name within this package, and the first line of its command's help."""

    home: str
    purpose: str


EXPERIMENTS = {
    "subgoals": Registered("skills.subgoals:Subgoals", "Find subgoals by diverse density, and reuse their options."),
    "playroom": Registered("skills.salience:Playroom", "Learn a skill for each salient event, driven by surprise."),
    "competence": Registered("skills.competence:Competence", "Choose goals by competence, or by its progress."),
    "activities": Registered("sensorimotor.activities:Activities", "Choose among easy, hard and noisy tasks."),
    "curiosity": Registered("sensorimotor.curiosity:Curiosity", "Explore by Intelligent Adaptive Curiosity."),
    "homeokinesis": Registered("sensorimotor.homeokinesis:Homeokinesis", "Let a robot find its own behaviour."),
    "behaviours": Registered("sensorimotor.behaviours:Behaviours", "Use frozen homeokinetic behaviours as options."),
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
