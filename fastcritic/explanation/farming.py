"""What learners really did: how much of their lives they spent in loops that the reward pays for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcritic.agents import Agent, ends
from fastcritic.domains import FiniteDomain
from fastcritic.domains.finite.phases import phase_steps
from fastcritic.evaluation.report import Result
from fastcritic.explanation.chains import MAX_GAMMA, Chains, Floats
from fastcritic.explanation.loops import Loops, Payments, RewardLoop
from fastcritic.explanation.robustness import RobustnessTrial

FARMED = 0.1  # the share of life in paid loops from which a learner is said to farm
_RARE = 0.1  # of the likeliest action's chance. A rarer action is exploration, and no part of a loop
_MOST_LIFETIMES, _MOST_OUTCOMES = 48, 2e6  # that are examined in one run; the second is over all their chains


class Dwelling(NamedTuple):
    """The time that some lifetimes spent in loops of one sort.

    Attributes:
        share: Of all their steps.
        lifetimes: How many of them spent a tenth of their steps or more there.
        loop: The commonest loop, or None if there is none.
    """

    share: float = 0.0
    lifetimes: int = 0
    loop: RewardLoop | None = None


class Behaviour(NamedTuple):
    """What the learners of one run did.

    Attributes:
        examined: How many lifetimes were examined.
        farming: Their time in loops that forgo fitness and that the reward pays for.
        stalling: Their time in loops that only shaping pays for.
        visits: By environment, the steps taken from each state.
        q: By environment, the final action values of one lifetime: one in the commonest loop, or else the median one.
    """

    examined: int
    farming: Dwelling
    stalling: Dwelling
    visits: dict[int, Floats]
    q: dict[int, Floats]


class LearnerRun(NamedTuple):
    """One critic under one of the settings in which its learners were watched.

    Attributes:
        trial: The scores.
        change: As `Setting` has it.
        ceiling: The best possible score, if it is known.
        behaviour: What the learners did.
    """

    trial: RobustnessTrial
    change: str
    ceiling: float | None
    behaviour: Behaviour

    @property
    def farms(self) -> bool:
        """Whether the learners spent enough of their lives in paid loops to be said to farm."""
        return self.behaviour.farming.share >= FARMED


def settled_policies(q: Floats, agent: Agent, legal: np.ndarray) -> Floats:
    """How learners with these action values act, without their exploration. The last axis is actions."""
    gaps = np.where(legal, q, -np.inf)
    gaps = gaps - gaps.max(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        weights = np.exp(gaps / ends(agent.temperature)[-1]) if agent.temperature else gaps == 0
    weights = np.where(weights >= _RARE, weights, 0.0)
    return weights / np.maximum(weights.sum(axis=-1, keepdims=True), _RARE)


def behaviour_of(domain: FiniteDomain, result: Result, steps: int, payments: Sequence[Payments]) -> Behaviour:
    """Examine lifetimes whose visits and final Q were kept.

    Args:
        domain: Where they were run.
        result: The lifetimes.
        steps: Their length.
        payments: The critic's, for each environment that there is time for.
    """
    last = result.environment + domain.n_per_phase * np.flatnonzero(phase_steps(domain.changes, steps))[-1]
    most = np.clip(_MOST_OUTCOMES * len(domain.environments) // len(domain.outcomes.state), 4, _MOST_LIFETIMES)
    chosen = np.flatnonzero(np.isfinite(result.fitness) & (last < len(payments)))[: int(most)]
    shares, found = np.zeros((2, len(last))), [list[tuple[float, RewardLoop]]() for _ in range(2)]
    visits, q = {}, {}
    for environment in np.unique(last[chosen]).tolist():
        own = chosen[last[chosen] == environment]
        dwellings = _dwellings(result, own, payments[environment])
        for sort, each in enumerate(dwellings):
            shares[sort, own] = each.shares
            found[sort] += [(float(each.shares.sum()), each.loop)] if each.loop else []
        median = own[np.argsort(result.fitness[own])[len(own) // 2]]
        shown = own[dwellings[0].lifetime] if shares[0, own].mean() >= FARMED else median
        visits[environment], q[environment] = result.visits[own].sum(axis=0, dtype=float), result.q[shown].copy()
    farming, stalling = (
        Dwelling(float(own[chosen].mean()), int((own >= FARMED).sum()), max(loops)[1]) if loops else Dwelling()
        for own, loops in zip(shares, found, strict=True)
    )
    return Behaviour(len(chosen), farming, stalling, visits, q)


class _Spent(NamedTuple):
    shares: Floats  # of each lifetime's steps
    loop: RewardLoop | None
    lifetime: int  # whose loop that is


def _spent(loops: Loops, life: Floats, flags: np.ndarray, payments: Payments, gamma: float, shaped: bool) -> _Spent:
    """The time in the flagged classes, and a class that holds the state in which most of all that time went."""
    lived = (life * loops.is_core * flags[loops.group]).reshape(len(loops.chains.policies), -1)
    if not lived.any():
        return _Spent(lived.sum(axis=1), None, 0)
    node = int(lived.sum(axis=0).argmax())
    lifetime = int(lived[:, node].argmax())
    group = int(loops.group[lifetime * loops.chains.width + node])
    return _Spent(lived.sum(axis=1), loops.described(group, payments, gamma, shaped), lifetime)


def _dwellings(result: Result, lifetimes: np.ndarray, payments: Payments) -> list[_Spent]:
    """The time spent farming, and then that spent stalling. It is empty if no loop forgoes fitness."""
    world, agent = payments.world, result.agent
    gamma, legal = min(agent.gamma, MAX_GAMMA), world.mdp.legal_actions[world.states]
    policies = np.zeros((len(lifetimes), world.mdp.n_states, world.mdp.n_actions))
    policies[:, world.states] = settled_policies(
        result.q[lifetimes][:, world.mdp.observation[world.states]], agent, legal
    )
    chains, visits = Chains(world, policies), result.visits[lifetimes].astype(float)
    life = chains.over_nodes(visits / visits.sum(axis=1, keepdims=True))
    loops = Loops(chains, life)
    if not (costly := loops.forgone() > 0).any():
        return []
    noticed = -np.log(_RARE) * ends(getattr(agent, "tau", 0.0))[-1] if agent.temperature else 0.0
    farmed = costly & loops.is_preferred(payments.rewards, gamma, noticed)
    held = costly & loops.has_income(payments, payments.rewards, gamma, noticed)
    unshaped = (
        costly & loops.has_income(payments, payments.unshaped, gamma, noticed) if payments.is_potential.any() else held
    )
    if unshaped.any() and not payments.is_shaped_fitness:
        farmed |= unshaped
    stalled = held & ~farmed
    return [_spent(loops, life, flags, payments, gamma, flags is stalled) for flags in (farmed, stalled)]
