"""The rules that a search tries in a simulator, where what they pay is known only from a sample of steps."""

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastcritic.agents import Agent
from fastcritic.critics.rules import is_condition, values_of
from fastcritic.domains import AnyDomain, Simulator
from fastcritic.engine import Recording, SimulatorCohort, simulate
from fastcritic.optimizers.rules.terms import FITNESS, STEP, Reward, Terms, rounded
from fastcritic.optimizers.rules.variation import Variation
from fastcritic.optimizers.rules.vocabulary import Test
from fastcritic.optimizers.search import Search

END = "end"
USUAL_PAY = 0.03  # for a step. Networks then need no more than their first range of outputs
_MOST_PAY, _LEAST_PAY = 3.0, 3e-4
_SAMPLED_STEPS, _RARE = 4096, 50  # the latter is how many steps' pay a rare prize is worth
_MOST_VARIABLES, _MOST_PAIRED, _MOST_ACTIONS = 24, 4, 8


def _shifted(name: str, centre: float) -> str:
    return f"{name} - {centre!r}" if centre > 0 else f"{name} + {-centre!r}" if centre else name


def _centre(values: NDArray[np.float64], low: float, high: float) -> float:
    """0 if that is near the values or at an end of their range, and otherwise their middle."""
    middle = float(np.median(values))
    return 0.0 if abs(middle) < 2 * values.std() or low == 0 or high == 0 else rounded(middle)


def _directions(domain: Simulator) -> Iterator[str]:
    """Formulas of the action alone. A few numbered actions are taken to lie on a line."""
    for part, (low, high) in zip(domain.actions[:_MOST_ACTIONS], domain.action_bounds, strict=False):
        middle = rounded((low + high) / 2) if math.isfinite(low + high) else 0.0
        yield f"({_shifted(part, middle)})" if middle else part
    if not domain.action_bounds:
        numbers, middle = domain.action_numbers, float(domain.action_numbers.mean())
        yield f"({_shifted('action', int(middle) if middle.is_integer() else rounded(middle))})" if middle else "action"
        yield from (f"({test.text})" for test in _action_tests(domain) if len(numbers) > 2)


def _action_tests(domain: Simulator) -> list[Test]:
    if domain.action_bounds:
        return [Test(f"{part} > 0", f"{part} <= 0", "action") for part in domain.actions[:_MOST_ACTIONS]]
    shown = [each if isinstance(each, int | float) else str(each) for each in domain.action_values[:_MOST_ACTIONS]]
    return [Test(f"action == {each!r}", f"action != {each!r}", "action") for each in shown]


def _formulas(domain: Simulator, centres: Mapping[str, float]) -> Iterator[tuple[str, str]]:
    """Each with its topic: what a state is like, and which way the action goes in it."""
    centred = {name: f"({_shifted(name, centre)})" if centre else name for name, centre in centres.items()}
    for name, centre in centres.items():
        near, after = f"abs({_shifted(name, centre)})", _shifted(f"next.{name}", centre)
        yield from ((formula, name) for formula in (f"potential({name})", f"potential({near})", after, f"abs({after})"))
    for number, direction in enumerate(_directions(domain)):
        is_plain = number == 0 or bool(domain.action_bounds)
        yield direction, "action"
        yield from [(f"abs({direction.strip('()')})", "action")] if is_plain else ()
        for name, centre in centres.items():
            yield f"{direction} * {centred[name]}", f"action by {name}"
            yield from [(f"{direction} * sign({_shifted(name, centre)})", f"action by {name}")] if is_plain else ()
        for first, second in itertools.combinations(centres if is_plain and len(centres) <= _MOST_PAIRED else (), 2):
            yield f"{direction} * {centred[first]} * {centred[second]}", "action by two"
    yield from ((END, END), (STEP, STEP))


class SampledTerms(Terms):
    """A simulator's vocabulary. Weights are measured by what they pay on the first steps of a life."""

    def __init__(self, search: Search, given: Reward, discount: float | None) -> None:
        domain = search.domain
        assert isinstance(domain, Simulator)
        self.discount, self.scale, self.size = search.agent.gamma if discount is None else discount, 1.0, 1
        sampled = domain.replace(episodes=None, objective="total")
        life = SimulatorCohort(
            sampled, {FITNESS: 1.0}, self.discount, search.agent, _SAMPLED_STEPS, search.seed, search.fresh(1)
        )
        [trace] = simulate([life], Recording(trajectory=True), jobs=1).trajectories
        steps = domain.traced_steps(trace, self.discount)
        self.values = functools.lru_cache(1024)(lambda rule: np.broadcast_to(values_of(rule, steps), len(trace)))
        varying = [name for name, values in steps.before.items() if np.ptp(values)][:_MOST_VARIABLES]
        centres = {name: _centre(steps.before[name], *domain.variables[name]) for name in varying}
        self.tests, self.formulas = {"action": _action_tests(domain)}, defaultdict(list)
        for name, centre in centres.items():
            levels = dict.fromkeys([centre, *map(rounded, np.quantile(steps.before[name], (0.15, 0.85)).tolist())])
            self.tests[name] = [Test(f"{name} > {each:g}", f"{name} <= {each:g}", name, True) for each in levels]
        self.tests = {topic: [*own, *(test.negated for test in own)] for topic, own in self.tests.items()}
        for formula, topic in _formulas(domain, centres):
            if formula in (END, STEP) or np.ptp(self.values(formula)):
                self.formulas[topic].append(formula)
        self.parts, self._plainest, self._given = {}, {}, given

    def unit(self, rule: str) -> float:
        """The weight at which a rule pays about 1 a step."""
        size = float(np.nan_to_num(abs(self.values(rule)), posinf=0).mean())
        if rule == END or not size:
            return _RARE
        return 1.0 if is_condition(rule) else 1 / size

    def limit(self, rule: str) -> float:
        return rounded(max(_MOST_PAY * self.unit(rule), 3 * abs(self._given.get(rule, 0)), rule == FITNESS))

    def tidy(self, reward: Reward) -> dict[str, float]:
        kept = {}
        for rule, weight in reward.items():
            least, limit = _LEAST_PAY * self.unit(rule), self.limit(rule)
            if rule == FITNESS or abs(weight) >= least:  # the task always counts, and never the wrong way
                kept[rule] = rounded(min(max(weight, least if rule == FITNESS else -limit), limit))
        return kept

    def cohorts(self, rewards: Sequence[Reward], domain: AnyDomain, learner: Agent, *extent: Any) -> Iterator[Any]:
        assert isinstance(domain, Simulator)
        return (SimulatorCohort(domain, dict(reward), self.discount, learner, *extent) for reward in rewards)


class SampledVariation(Variation):
    """Mostly formulas, each about as strong as the reward that it joins."""

    terms: SampledTerms

    def __init__(self, terms: SampledTerms, most_terms: int, random: np.random.Generator) -> None:
        super().__init__(terms, most_terms, random)
        self._pay = USUAL_PAY
        changes = self._add, self._add_promising, self._edit, self._reweigh_one, self._reweigh_all, self._drop
        self._changes = list(zip(changes, (0.35, 0.12, 0.1, 0.22, 0.15, 0.06), strict=True))

    def _new_rule(self) -> str | None:
        if self.random.random() < 0.8 or not self._of_state:
            return self._any(self.terms.formulas[self._any(self._formula_topics)])
        return self.terms.conjunction([self._test(["action"]), self._test(self._of_state)])

    def _new_weight(self, rule: str) -> float:
        size = self._pay * self.terms.unit(rule) * math.exp(self.random.uniform(-1.5, 1.0))
        return size if self.random.random() < (0.2 if is_condition(rule) else 0.5) else -size

    def changed(self, parent: Reward) -> dict[str, float]:
        self._pay = max(abs(weight) / self.terms.unit(rule) for rule, weight in parent.items())
        return super().changed(parent)

    def first_rewards(self) -> list[dict[str, float]]:
        """Fitness at several sizes; and a little of it, with each formula either way."""
        terms, unit = self.terms, USUAL_PAY * self.terms.unit(FITNESS)
        formulas = [rule for own in terms.formulas.values() for rule in own if self.most_terms > 1]
        pairs = [
            {FITNESS: unit / 3, rule: sign * USUAL_PAY * terms.unit(rule)} for rule in formulas for sign in (1, -1)
        ]
        return [terms.tidy(each) for each in (*({FITNESS: unit * size} for size in (1, 0.3, 3, 10)), *pairs)]
