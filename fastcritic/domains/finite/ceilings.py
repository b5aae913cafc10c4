"""What a domain's tables say of its scores before any lifetime is run: the best, and what a sample would miss."""

import math
from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains.finite import solvers
from fastcritic.domains.finite.mdp import MDP, RESTART
from fastcritic.domains.finite.phases import phase_steps
from fastcritic.domains.finite.tables import DomainTables
from fastcritic.domains.objectives import POLICY_VALUE, TOTAL

_WIDE_SPREAD = 1000  # of the sizes of payoffs
_OCCURRENCES = 10  # lifetimes that must meet a payoff, for a mean to reflect it
_MATTERS = 0.05  # of the best total without the payoff
_MOST_NEEDED = 10_000  # lifetimes, unless more are asked for
_rarest_payoff: WeakKeyDictionary[DomainTables, dict[int, tuple[float, str]]] = WeakKeyDictionary()  # by steps


def ceiling(domain: DomainTables, steps: int, patience: float) -> float | None:
    """The highest mean score of any learner under any critic, or None where that would be slow to find."""
    if domain.changes and domain.objective != TOTAL:
        return None
    mean, effort = 0.0, patience * solvers.QUICK / domain.n_per_phase
    for first, share in enumerate(np.bincount(domain.deck) / domain.round_size):
        if (best := _best_score(domain, first, steps, effort)) is None:
            return None
        mean += float(share) * best
    return mean


def _best_score(domain: DomainTables, first: int, steps: int, effort: float) -> float | None:
    mdp = domain.environments[first]
    if domain.objective == POLICY_VALUE:
        return solvers.best_value(mdp, domain.agent.gamma, effort)
    if domain.objective == TOTAL and not domain.episodes:
        phases = zip(domain.environments[first :: domain.n_per_phase], phase_steps(domain.changes, steps), strict=True)
        return solvers.best_total([(phase, length) for phase, length in phases if length], effort)
    best = solvers.best_return(mdp, domain.life_steps(steps), effort)
    return best * domain.episodes if best and domain.episodes and domain.objective == TOTAL else best


def lifetimes_needed(domain: DomainTables, steps: int, asked: int = 0) -> int:
    """How many lifetimes it takes to meet each payoff that matters to the mean.

    Args:
        steps: The length of a lifetime.
        asked: How many are to be run. A domain that needs more than these, and very many, is refused.
    """
    known = _rarest_payoff.setdefault(domain, {})
    if steps not in known:
        known[steps] = min(_rare_payoffs(domain, steps), default=(1.0 * _OCCURRENCES, ""))
    chance, complaint = known[steps]
    if (needed := math.ceil(_OCCURRENCES / chance)) > max(asked, _MOST_NEEDED):
        raise InputError(
            f"{complaint} Replace it by its mean payoff in the steps before it, use the objective {POLICY_VALUE}, "
            f"which is exact, or evaluate at least {needed:,} lifetimes."
        )
    return needed


def _rare_payoffs(domain: DomainTables, steps: int) -> Iterator[tuple[float, str]]:
    """For each rare payoff that matters, a lifetime's chance of meeting it, and a message that says so."""
    for mdp in domain.environments if domain.objective != POLICY_VALUE else ():
        kinds = _payoff_sizes(mdp)
        for paying in kinds:
            effort = solvers.QUICK / len(kinds) / len(domain.environments)
            if chance := _chance_of_meeting(mdp, paying, domain.life_steps(steps), effort):
                yield chance, _too_rare(domain, mdp, paying, chance)


def _payoff_sizes(mdp: MDP) -> list[NDArray[np.bool_]]:
    """The outcomes of each sign and power of ten; none where a rare payoff could not outweigh the common ones."""
    paid = mdp.possible & (mdp.fitness != 0)
    sizes = abs(mdp.fitness[paid])
    if not len(sizes) or not (mdp.has_rare_outcomes or sizes.max() >= _WIDE_SPREAD * sizes.min()):
        return []
    kind = np.zeros(len(paid))
    kind[paid] = np.sign(mdp.fitness[paid]) * (np.floor(np.log10(sizes)) + 400)
    return [kind == each for each in np.unique(kind[paid])]


def _chance_of_meeting(mdp: MDP, paying: NDArray[np.bool_], steps: int, effort: float) -> float | None:
    """The best chance of meeting one of some outcomes in a life, if that is small and they matter all the same."""

    def best(world: MDP, fitness: NDArray[Any]) -> float | None:
        return solvers.best_total([(world.replace(fitness=fitness), steps)], effort)

    chance = best(_stopping_at(mdp, paying), np.append(paying, np.zeros(mdp.n_actions)))
    if not chance or chance > 0.1:
        return None
    stake, rest = best(mdp, abs(mdp.fitness) * paying), best(mdp, mdp.fitness * ~paying)
    return chance if stake and stake > _MATTERS * abs(rest or 0.0) else None


def _stopping_at(mdp: MDP, outcomes: NDArray[np.bool_]) -> MDP:
    """A copy that pays nothing, in which `outcomes` lead to a new absorbing state."""
    n_actions, sink = mdp.n_actions, mdp.n_states
    return MDP(
        n_actions=n_actions,
        row_start=np.append(mdp.row_start, mdp.row_start[-1] + 1 + np.arange(n_actions)),
        probability=np.append(mdp.probability, np.ones(n_actions)),
        next_state=np.append(np.where(outcomes, sink, mdp.next_state), np.full(n_actions, sink)),
        fitness=np.zeros(len(outcomes) + n_actions),
        terminated=np.append(mdp.terminated & ~outcomes, np.zeros(n_actions)),
        start=np.append(mdp.start, 0.0),
        time_limit=mdp.time_limit,
        legal=np.vstack([mdp.legal_actions, np.ones(n_actions, bool)]),
    )


def _too_rare(domain: DomainTables, mdp: MDP, paying: NDArray[np.bool_], chance: float) -> str:
    outcome = int(np.argmax(paying * abs(mdp.fitness) * mdp.probability))
    state, action = mdp.state[outcome], mdp.action[outcome]
    ahead = "a start" if mdp.next_state[outcome] == RESTART else domain.states[mdp.next_state[outcome]]
    return (
        f"In state {domain.states[state]}, action {domain.actions[action]} leads to {ahead} with chance "
        f"{mdp.probability[outcome]:.3g} and pays {mdp.fitness[outcome]:g}. That outcome weighs on the mean score, yet "
        f"a lifetime's chance of meeting it is at most {chance:.2g}, so simulated scores would miss it."
    )
