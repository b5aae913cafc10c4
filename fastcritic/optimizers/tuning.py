"""Tuning a learner's settings for one critic, so that a reward is not credited with what a better setting would do."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.agents import Agent
from fastcritic.critics import Critic
from fastcritic.engine import cohorts_of
from fastcritic.optimizers.racing import rounds
from fastcritic.optimizers.search import Search

# Each is drawn on a log scale between these: gamma as its distance from 1, and two in units of the largest reward.
_RANGES = {
    "alpha": (0.01, 1.0),
    "gamma": (0.001, 0.5),
    "tau": (1e-5, 1.0),
    "epsilon": (1e-3, 0.5),
    "eta": (0.003, 3.0),
    "initial_q": (1e-3, 100.0),
}
_STAGES = ((0.4, None), (0.3, 0.2), (0.3, 0.08))  # shares of the budget, and how far to look from the best so far
_LIFETIMES_EACH = 12


def _varied(agent: Agent, size: float, spread: float | None, random: np.random.Generator) -> Agent:
    """With its settings drawn anew, or moved by about `spread` of their ranges."""
    changes = {}
    for name, (low, high) in _RANGES.items():
        if not isinstance(value := getattr(agent, name, None), float):  # it has none, or a schedule
            continue
        unit = size if name in ("tau", "initial_q") else 1 / size if name == "eta" else 1.0
        now, sign = 1 - value if name == "gamma" else abs(value) / unit, -1 if value < 0 else 1
        if spread is None:
            new, sign = (
                low * (high / low) ** random.random(),
                random.choice([1, 0, -1], p=[0.6, 0.3, 0.1]) if name == "initial_q" else 1,
            )
        else:
            new = min(now * (high / low) ** random.normal(0, spread), max(high, now))
        changes[name] = (
            round(1 - float(f"{max(new, low):.2g}"), 6) if name == "gamma" else float(f"{sign * new * unit:.2g}")
        )
    for name, value in changes.items():
        try:
            agent = agent.replace(**{name: value})
        except InputError:  # this learner's own range is narrower
            continue
    return agent


def tuned(search: Search, critic: Critic, agent: Agent, budget: int) -> Agent:
    """The best settings of a learner that races find with so many lifetimes. They are added to the search's budget."""
    domain, search.budget = search.domain, search.used + budget
    [usual] = cohorts_of(domain, critic, agent, search.steps, search.seed, range(1))
    size = float(abs(usual.rewards).max()) or 1.0

    def fitness(agents: Sequence[Agent], indices: range) -> NDArray[np.float64]:
        cohorts = (dataclasses.replace(usual, agent=each, indices=indices) for each in agents)
        return search.run(cohorts, len(usual.rewards)).reshape(len(agents), -1)

    best = [agent]
    for share, spread in _STAGES:
        count = math.floor(share * budget / _LIFETIMES_EACH)
        agents = list(
            dict.fromkeys(
                [*best, agent, *(_varied(best[at % len(best)], size, spread, search.random) for at in range(count))]
            )
        )
        for ranked, _ in rounds(search, agents, math.floor(share * budget), fitness=fitness):
            best = [agents[at] for at in ranked[:2]]
    return best[0]
