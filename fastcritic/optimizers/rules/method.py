"""A reward of a few rules, found by racing small changes and refitting the weights. No solver is used."""

import functools
import math
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Whole
from fastcritic.critics import RULES, Critic
from fastcritic.domains import Simulator, as_rules, fixed_critic
from fastcritic.engine import cohorts_of, step_seconds
from fastcritic.optimizers.rules import safety
from fastcritic.optimizers.rules.expensive import designed_by_screening
from fastcritic.optimizers.rules.sampled_terms import SampledTerms, SampledVariation
from fastcritic.optimizers.rules.selection import Ranked, race
from fastcritic.optimizers.rules.stages import Stages
from fastcritic.optimizers.rules.terms import FITNESS, STEP, Reward, Terms
from fastcritic.optimizers.rules.trials import LONGER, OWN, Trials
from fastcritic.optimizers.rules.variation import Variation
from fastcritic.optimizers.search import FALLBACK, SHORTER, Method, Milestone, Search

TERMS = 6
_STEPS, _MOST_LIFETIMES, _CACHED_CELLS = 5e9, 160_000, 20_000
_CHEAP_SECONDS, _EXPENSIVE_SECONDS = 30.0, 200.0  # of one core, for cheap lifetimes and for expensive ones
_RESTARTS, _RESTART_GENERATIONS = 3, 6  # the most, and the fewest that one is worth making with
_PROVING, _LEAST_PROOF = 0.25, 1_500  # a share of the budget, and lifetimes
_APART, _TOGETHER, _FITTING, _SHORTENING = 0.45, 0.4, 0.035, 0.06  # shares of the rest
_FIRST_LIFETIMES = 300  # for the rewards to start from: with fewer, luck would often choose a trap
_MOST_CHANGES, _EPISODE_COST, _MOST_SLOWNESS = 4, 1.25, 2.0


class Rules(Method):
    """Grows a reward rule by rule, fits its weights, and proves that it harms no learner. With a start, it makes the
    fewest changes to that which end any farming and raise the score.

    Attributes:
        terms: The most rules, with fitness itself and any cost of a step among them. By default 6, or with a start
            as many as its changes come to.
    """

    name: ClassVar[str] = RULES
    terms: Annotated[Whole, Field(ge=1, le=20)] | None = None

    def check(self, search: Search) -> None:
        if reason := why_unfit(search):
            other = "" if isinstance(search.domain, Simulator) else ", or choose another method"
            raise InputError(f"The search for rules {reason}: leave that out{other}.")
        for agent in () if search.has_tables else search.served:  # a cohort refuses a learner that does not fit
            next(cohorts_of(search.domain, fixed_critic(search.domain, "naive"), agent, search.steps, 0, range(1)))
        if search.start and self.terms and self.terms < len(as_rules(search.start) or ()):
            raise InputError(f"The start has more than {self.terms} rules: raise terms, or drop some of them.")

    def default_budget(self, search: Search) -> int:
        if not search.has_tables:
            seconds = search.steps * np.mean([step_seconds(search.domain, each) for each in search.served])
            allowed = _EXPENSIVE_SECONDS if search.is_expensive else _CHEAP_SECONDS
            return int(np.clip(allowed / seconds, 300, _MOST_LIFETIMES))
        slowness = min(1 + math.prod(search.domain.q_shape) / _CACHED_CELLS, _MOST_SLOWNESS) * search.agent.updates
        slowness *= _EPISODE_COST if any(mdp.episodic for mdp in search.domain.environments) else 1
        return int(np.clip(_STEPS / slowness / search.steps, 400, _MOST_LIFETIMES))

    def run(self, search: Search) -> Iterator[Milestone]:
        start = (search.start and as_rules(search.start)) or {}
        most_terms = self.terms or (len(start) + _MOST_CHANGES if start else TERMS)
        discount, is_sampled = search.start.discount if search.start else None, isinstance(search.domain, Simulator)
        terms: Any = SampledTerms(search, start, discount) if is_sampled else Terms(search.domain, start, discount)
        variation = (SampledVariation if is_sampled else Variation)(terms, most_terms, search.random)
        stages = Stages(Trials(search, terms), variation, self.iterations)
        if not search.has_tables:
            leaders = designed_by_screening(stages.trials, variation, start, self.iterations)
        else:
            leaders = _repaired(stages, start) if start else _designed(stages)
        agent = None if search.agent == search.domain.agent else search.agent
        for (reward, merit), stage in leaders:
            weights = dict(reward if start else sorted(reward.items(), key=_order)) or {FITNESS: 0.0}
            critic = Critic(weights, features=RULES, agent=agent).at_discount(terms.discount)
            at_limit = tuple(
                rule for rule in weights if abs(weights[rule]) == terms.limit(rule) and start.get(rule) != weights[rule]
            )
            yield Milestone(critic, merit, stage, at_limit)


def _order(term: tuple[str, float]) -> tuple[bool, bool, float]:
    return term[0] != FITNESS, term[0] != STEP, -abs(term[1])


def why_unfit(search: Search) -> str | None:
    """What the search for rules cannot do of what is asked, if anything."""
    constraints, start = search.constraints, search.start
    if search.features:
        return "takes no feature set"
    if constraints.bounds or constraints.fixed or constraints.tune or constraints.signals:
        return "takes no bounds, fixed weights, tuned settings or signals"
    if start and (not as_rules(start) or start.initial_q):
        return "can start only from rules"
    return None


def changes(old: Reward, new: Reward) -> list[str]:
    """The rules that were added, dropped or given another weight."""
    return [rule for rule in {**old, **new} if old.get(rule) != new.get(rule)]


def _is_within(start: Reward, most_changes: int, reward: Reward) -> bool:
    return len(changes(start, reward)) <= most_changes


def _designed(stages: Stages) -> Iterator[tuple[Ranked, str]]:
    """From fitness alone. The first rules that are found shut others out, so it starts several times, and then lets
    the results compete and trade rules."""
    whole, found = stages.search.left, list[Reward]()
    budget = whole - max(_PROVING * whole, min(whole / 2, _LEAST_PROOF))
    yield (own := stages.measure_own(min(0.01 * budget, 400))), "start"
    choosing = max(0.01 * budget, min(_FIRST_LIFETIMES, 0.1 * budget))
    raced = race(stages.trials, stages.variation.first_rewards(), choosing)
    yield from ((ranked, "start") for ranked in raced[:1] if not math.isnan(ranked.merit))
    firsts = [each.reward for each in raced]
    restarts = int(np.clip(_APART * budget // (_RESTART_GENERATIONS * stages.generation), 1, _RESTARTS))
    for restart in range(restarts):
        stages.pool, stages.variation.promising = firsts[3 * restart : 3 * restart + 2] or firsts[:2], []
        yield from ((ranked, f"start {restart + 1}") for ranked in stages.grown(_APART * budget / restarts))
        found.append(stages.pool[0])
    stages.pool, stages.variation.promising = found, [term for reward in found for term in reward.items()] * 3
    for _ in range(2):
        yield from ((ranked, "growing") for ranked in stages.grown(_TOGETHER * budget / 2))
        yield from ((ranked, "fitting") for ranked in stages.fitted(_FITTING * budget))
    shorter = list(stages.shortened(_SHORTENING * budget))
    yield from ((ranked, SHORTER) for ranked in shorter)
    best = stages.proved([ranked.reward for ranked in shorter], stages.search.left)
    yield (best, "proved") if best and best.reward != OWN else (own, FALLBACK)


def _repaired(stages: Stages, start: Reward) -> Iterator[tuple[Ranked, str]]:
    """With one change, or failing that with two, and so on."""
    trials, search = stages.trials, stages.search
    lifetimes = search.sample_size(min(0.05 * search.left / safety.farming_cost(trials, 1, 1), 48))
    if (
        safety.farming_cost(trials, 1, lifetimes) < search.left / 4
        and not safety.unfarmed(trials, [start], lifetimes)[0]
    ):
        trials.length = LONGER  # where farming shows
    unchanged = race(trials, [start], 0.01 * search.left)[0]
    if trials.cost(0) <= search.left:
        stages.measure_own(min(0.01 * search.left, 400 * trials.length))
    yield unchanged, "start"
    stages.pool = [start]
    for count in range(1, _MOST_CHANGES + 1):
        budget, stage = (
            search.left / (_MOST_CHANGES + 1 - count) * (1.4 if count < _MOST_CHANGES else 1),
            f"{count} changed",
        )
        stages.pool = [
            *stages.pool[:2],
            *(
                {rule: start[rule] for rule in start if rule != gone}
                for gone in list(start)[:8]
                if gone != FITNESS and len(start) > 1
            ),
            start,
        ]
        yield from (
            (ranked, stage) for ranked in stages.grown(0.6 * budget, functools.partial(_is_within, start, count))
        )
        if best := stages.proved(
            [], 0.4 * budget, lambda reward, lifetimes: safety.improves(trials, reward, start, lifetimes)
        ):
            yield best, "proved"
            return
    yield unchanged, FALLBACK
