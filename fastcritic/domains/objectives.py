"""The ways to score a lifetime, the choice among them, and whether a domain leaves anything to gain."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fastcritic.errors import InputError, resolve_name
from fastcritic.mdp import MDP

if TYPE_CHECKING:
    from fastcritic.domains.domain import Domain

TOTAL, EPISODE_RETURN, POLICY_VALUE, AUTO = "total", "episode-return", "policy-value", "auto"
MEANINGS = {
    TOTAL: "fitness summed over the lifetime",
    EPISODE_RETURN: "mean fitness of an episode",
    POLICY_VALUE: "exact discounted value of the final greedy policy",
}
SCORE_NAMES = {TOTAL: "fitness", EPISODE_RETURN: "episode return", POLICY_VALUE: "policy value"}


def _usual(environments: Sequence[MDP]) -> str:
    """The total, unless episodes end and no ending pays better than going on. The total is then blind to finishing:
    where every step costs 1, the last one too, an agent that never arrives scores as well as any."""
    last = max(mdp.fitness[mdp.ends_episode & mdp.possible].max(initial=-np.inf) for mdp in environments)
    others = max(mdp.fitness[~mdp.ends_episode & mdp.possible].max(initial=0) for mdp in environments)
    return EPISODE_RETURN if -np.inf < last <= others else TOTAL


def resolve(name: str, domain: "Domain") -> str:
    name = resolve_name("objective", name, [*MEANINGS, AUTO])
    if name == POLICY_VALUE and domain.agent.gamma == 1:
        raise InputError(f"The objective {name} discounts by the domain's gamma, which must then be below 1.")
    if name == EPISODE_RETURN and not any(mdp.episodic for mdp in domain.environments):
        raise InputError(f"The objective {name} needs episodes, but {domain.name} has no terminal step or time limit.")
    return _usual(domain.environments) if name == AUTO else name


def require_fitness(domain: "Domain") -> None:
    """One environment with something to gain is enough."""
    faults = []
    for mdp in domain.environments:
        if (fault := _fault(domain, mdp)) is None:
            return
        faults.append(fault)
    raise InputError(f"Fitness can never be reached in {domain.name}, so no reward can help: {faults[0]}.")


def _fault(domain: "Domain", mdp: MDP) -> str | None:
    state = mdp.row // mdp.n_actions
    in_time = mdp.possible & (mdp.distance[state] < (mdp.time_limit or np.inf))
    paying, ending = (mdp.fitness > 0) & (mdp.probability > 0), mdp.ends_episode & (mdp.probability > 0)
    sought, what = (paying, "pays fitness") if paying.any() else (ending, "ends an episode")
    if sought.any() and not (sought & in_time).any():
        if (late := sought & mdp.possible).any():
            least = mdp.distance[state[late]].min() + 1
            return f"the nearest step that {what} takes {least:,} steps, and the time limit is {mdp.time_limit:,}"
        source = domain.states[state[np.argmax(sought)]]
        return f"no way leads from a start state to a step that {what}, such as one from state {source}"
    fitness = mdp.fitness[in_time]
    if not fitness.any():
        return "every step that can be taken from the start states pays 0"
    if fitness.min() == fitness.max() and (domain.objective == TOTAL or not (ending & in_time).any()):
        advice = f"; try the objective {EPISODE_RETURN}" if (ending & in_time).any() else ""
        return f"every step pays {fitness[0]:g}, whatever the agent does{advice}"
    return None
