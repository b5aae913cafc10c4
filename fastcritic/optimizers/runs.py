"""Every run of a gradient ascent, for studying the method itself."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.agents import AgentLike
from fastcritic.critics import Critic
from fastcritic.domains import CriticLike, DomainLike
from fastcritic.optimizers.gradient.method import GradientAscent
from fastcritic.optimizers.search import Search
from fastcritic.optimizers.space import Constraints


class Runs(NamedTuple):
    """The result of `gradient_runs`.

    Attributes:
        critics: Where each run ended.
        fitness: The mean of each iteration's lifetimes: (run, iteration).
    """

    critics: list[Critic]
    fitness: NDArray[np.float64]


def gradient_runs(
    domain: DomainLike,
    runs: int = 16,
    *,
    features: str | None = None,
    start: CriticLike | None = None,
    tune: Iterable[str] = (),
    signals: Iterable[str] = (),
    agent: AgentLike = None,
    steps: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **options: Any,
) -> Runs:
    """Run independent gradient ascents side by side, and choose none over the others.

    Args:
        domain: A domain, or a name or file that `fc.domain` can load.
        runs: How many.
        features: The feature set whose weights are searched. By default, the start's or else the domain's.
        start: The critic that every run starts from. By default each draws small negative weights.
        tune: What else to search: "alpha", "gamma", "tau", "epsilon", "initial_q", or a whole "q_table".
        signals: Motivation signals whose weights to search as well, such as "count". The start's always are.
        agent: A learner, its name, or changes to the settings of the start's learner or else the domain's.
        steps: The length of a lifetime. By default, the domain's.
        seed: Fixes every random draw.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        **options: Settings of the gradient method, such as `iterations`, `step` and `batch`.

    Returns:
        Each run's last critic, and its fitness on the way.
    """
    search = Search(domain, features, agent, start, Constraints(tune=tune, signals=signals), steps, seed, jobs)
    method = GradientAscent(**{**search.domain.method_defaults.get("gradient", {}), **options, "runs": runs})
    method.check(search)
    search.budget = method.default_budget(search)
    ascent = method.ascent(search)
    fitness = np.array([lived.mean(axis=1) for lived in method.iterate(ascent)]).T
    return Runs([candidate.critic() for candidate in ascent.space.candidates(ascent.vectors)], fitness)
