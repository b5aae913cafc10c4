"""Tuning a learner's settings for one critic, so that a reward is not credited with what a better setting would do."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.agents import PPO, Agent, NetworkLearner, ends
from fastcritic.critics import Critic
from fastcritic.engine import Cohort, cohorts_of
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


def _usual_remedies(agent: NetworkLearner) -> list[Agent]:
    """What people try first, since there are too few lifetimes for a search: normalizing, haste, and less discount."""
    quick = agent.hastened(4).replace(net_arch=agent.net_arch, learning_rate=min(3 * max(ends(agent.learning_rate)), 1))
    quick = (
        quick.replace(n_epochs=agent.n_epochs) if isinstance(agent, PPO) else quick.replace(target_update_interval=500)
    )
    scaled = [each.replace(norm_obs=True, norm_reward=isinstance(agent, PPO)) for each in (agent, quick)]
    return list(dict.fromkeys([agent, quick, *scaled, *(each.replace(gamma=0.95) for each in (quick, *scaled))]))


def tuned(search: Search, critic: Critic, agent: Agent, budget: int) -> Agent:
    """The best settings of a learner that races find with so many lifetimes. They are added to the search's budget."""
    domain, search.budget = search.domain, search.used + budget
    [usual] = cohorts_of(domain, critic, agent, search.steps, search.seed, range(1))
    paid = usual.rewards if isinstance(usual, Cohort) else np.array([*usual.weights.values()])
    size = float(abs(paid).max()) or 1.0

    def fitness(agents: Sequence[Agent], indices: range) -> NDArray[np.float64]:
        cohorts = (dataclasses.replace(usual, agent=each, indices=indices) for each in agents)
        return search.run(cohorts, len(paid)).reshape(len(agents), -1)

    best = [agent]
    if isinstance(agent, NetworkLearner):
        agents = _usual_remedies(agent)
        for ranked, _ in rounds(search, agents, budget, finalists=2, fitness=fitness):
            best = [agents[ranked[0]]]
        return best[0]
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
