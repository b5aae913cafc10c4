"""How long a search with a learner that has no table will take."""

import time

from fastcritic.domains import fixed_critic
from fastcritic.engine import cohorts_of, is_expensive, simulate
from fastcritic.optimizers.search import Search

_TIMED_STEPS = 2**13
_AFTER_EXPENSIVE, _AFTER_CHEAP = 140, 8000  # about so many lifetimes score and assess the answer


def forecast(search: Search) -> str:
    """A sentence, from the time that a short life of each learner takes once it is compiled."""
    domain = search.domain.replace(episodes=None, objective="total")
    own, seconds = fixed_critic(domain, "naive"), 0.0
    for agent in search.served:
        lifetimes = range(1 if is_expensive(domain, agent) else 8)  # cheap ones share a vector
        for steps in (1, _TIMED_STEPS):
            began = time.perf_counter()
            simulate(list(cohorts_of(domain, own, agent, steps, search.seed, lifetimes)), jobs=1)
        seconds += (time.perf_counter() - began) / _TIMED_STEPS / len(lifetimes) / len(search.served)
    afterwards = _AFTER_EXPENSIVE if search.is_expensive else _AFTER_CHEAP
    seconds *= search.steps * (search.budget + afterwards) / search.jobs
    taken = f"{seconds / 60:,.0f} minutes" if seconds >= 90 else f"{max(seconds, 1):.0f} seconds"
    cores = f"{search.jobs} cores" if search.jobs > 1 else "one core"
    return f"A budget of {search.budget:,} lifetimes should take about {taken} on {cores}; --budget changes it."
