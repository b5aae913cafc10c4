"""Every run of a gradient ascent, for studying the method itself."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.agents import AgentLike
from fastcritic.critics.critic import Critic
from fastcritic.domains.critics import CriticLike
from fastcritic.domains.loading import DomainLike
from fastcritic.optimizers.gradient.method import GradientAscent
from fastcritic.optimizers.objective import new_search
from fastcritic.optimizers.space import Constraints


class Runs(NamedTuple):
    critics: list[Critic]  # where each run ended
    fitness: NDArray[np.float64]  # (run, iteration): of the lifetimes on the way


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
    """Independent ascents side by side, with none chosen over the others. The arguments are those of `optimize`."""
    search = new_search(domain, features, agent, start, Constraints(tune=tune, signals=signals), steps, seed, jobs)
    method = GradientAscent(**{**search.domain.method_defaults.get("gradient", {}), **options, "runs": runs})
    method.check(search)
    search.budget = method.default_budget(search)
    ascent = method.ascent(search)
    fitness = np.array([lived.mean(axis=1) for lived in method.climbs(ascent)]).T
    return Runs([candidate.critic() for candidate in ascent.space.candidates(ascent.vectors)], fitness)
