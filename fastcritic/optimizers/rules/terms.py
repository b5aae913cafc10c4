"""The rules that a search has met in one domain, and what each pays there."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastcritic.agents import Agent, Approximator
from fastcritic.critics.rules import POTENTIAL
from fastcritic.domains import AnyDomain, FiniteDomain, distinct_rows
from fastcritic.domains.finite.features import assemble
from fastcritic.domains.finite.rule_features import RuleValues
from fastcritic.engine import Cohort
from fastcritic.optimizers.rules.vocabulary import Test, formulas_of, tests_of

Reward: TypeAlias = Mapping[str, float]  # a weight for each rule
FITNESS, STEP = "fitness", "step"
LIMIT = 10.0  # of a weight, where fitness is about 1
_SMALLEST = 1e-3  # of what a rule pays, likewise
_KEPT_VALUES, _COHORT_VALUES = 2**25, 2**20


def rounded(weight: float) -> float:
    """To two figures."""
    return float(f"{weight:.2g}")


def fitness_scale(fitness: NDArray[np.float64]) -> float:
    """The size of what the task pays: its greatest prize, or where there are only costs, a usual one."""
    sizes = fitness[fitness > 0] if fitness.max() > 0 else -fitness[fitness < 0]
    return rounded(float(sizes.max() if fitness.max() > 0 else np.median(sizes))) if len(sizes) else 1.0


class Terms:
    """A domain's vocabulary, without tests that never hold or that repeat a plainer one.

    Attributes:
        features: Outcomes that no rule of the vocabulary, and none of `given`, tells apart are one kind of this set.
        size: How many numbers a cohort holds.
        tests: By topic, with their opposites.
        formulas: By topic.
        parts: The tests that each conjunction, or each potential of one, was made of.
    """

    def __init__(self, domain: FiniteDomain, given: Reward, discount: float | None) -> None:
        self.discount = domain.agent.gamma if discount is None else discount
        on_outcomes, fitness = RuleValues(domain, self.discount), domain.outcomes.fitness
        self.scale = fitness_scale(fitness)
        self.tests: dict[str, list[Test]] = defaultdict(list)
        self.formulas: dict[str, list[str]] = defaultdict(list)
        self.parts: dict[str, tuple[Test, ...]] = {}
        self._plainest: dict[int, str] = {}  # by the hash of what it pays
        kind = np.zeros(len(fitness), np.int64)

        def is_new(rule: str, opposite: bool = False) -> bool:
            nonlocal kind
            values = on_outcomes(rule) + 0.0
            if (key := hash(values.tobytes())) in seen or not values.any():
                return False
            seen.update([key, hash((1 - values).tobytes())] if opposite else [key])
            kind = distinct_rows(kind, values > 0 if np.isin(values, (0, 1)).all() else values)[1]
            return True

        seen: set[int] = set()
        is_new(STEP)
        for test in tests_of(domain.variables, domain.action_values, fitness, domain.events):
            if is_new(test.text, opposite=True):
                self.tests[test.topic] += [test, test.negated]
        for formula, topic in formulas_of(domain.variables):
            if is_new(formula):
                self.formulas[topic].append(formula)
        for rule in (
            FITNESS,
            *given,
            *(f"{POTENTIAL}({test.text})" for own in self.tests.values() for test in own[::2] if test.of_state),
        ):
            is_new(rule)
        self._examples, kind = distinct_rows(kind)
        self.features = assemble(domain, [FITNESS], kind, sparse.csr_array(fitness[self._examples, None]))
        self.size = len(self._examples)
        self.values = functools.lru_cache(max(64, _KEPT_VALUES // len(self._examples)))(
            RuleValues(domain, self.discount, self._examples)
        )
        self._limits: dict[str, float] = {}
        self._limit = LIMIT * max(
            1.0, rounded(float(abs(self.rewards(given)).max()) / self.scale / 3)
        )  # a start may be on a larger scale
        for rule in (FITNESS, STEP, *given):
            self._plainest.setdefault(hash((self.values(rule) + 0.0).tobytes()), rule)

    def conjunction(self, tests: Sequence[Test], as_potential: bool = False) -> str | None:
        """The plainest known rule that holds just where all the tests do. None if that is nowhere."""

        def spelt(tests: Sequence[Test]) -> str:
            joined = " and ".join(
                test.text
                for test in sorted(
                    tests,
                    key=lambda test: (
                        not test.topic.startswith(("action", "stay", "place")),
                        test.topic.startswith("next"),
                        test.text,
                    ),
                )
            )
            return f"{POTENTIAL}({joined})" if as_potential else joined

        kept = list(dict.fromkeys(tests))
        values = self.values(spelt(kept))
        for test in list(kept):
            if len(kept) > 1 and np.array_equal(
                self.values(spelt(fewer := [each for each in kept if each != test])), values
            ):
                kept = fewer
        if not values.any():
            return None
        self.parts.setdefault(rule := spelt(kept), tuple(kept))
        key = hash((values + 0.0).tobytes())
        if (known := self._plainest.setdefault(key, rule)) in self.parts and len(rule) < len(known):
            self._plainest[key] = rule
        return self._plainest[key]

    def length(self, rule: str) -> float:
        """1, and a little more for each further test. One with "or" is hardest to read."""
        return 1 + 0.3 * (rule.count(" and ") + 2 * rule.count(" or "))

    def limit(self, rule: str) -> float:
        """The largest weight of a rule: 10 where fitness is about 1, and less for a formula of large values."""
        if rule not in self._limits:
            own = self._limit * self.scale / max(1.0, float(abs(self.values(rule)).max()))
            self._limits[rule] = rounded(self._limit) if rule == FITNESS else rounded(own)
        return self._limits[rule]

    def tidy(self, reward: Reward) -> dict[str, float]:
        """With weights of two figures, within their limits, and without those too small to matter."""
        kept = {}
        for rule, weight in reward.items():
            limit = self.limit(rule)
            if rule == FITNESS:  # the task always counts, and never the wrong way
                kept[rule] = rounded(min(max(weight, 0.1), limit))
            elif abs(weight) >= _SMALLEST * limit / LIMIT:
                kept[rule] = rounded(min(max(weight, -limit), limit))
        return kept

    def cohorts(self, rewards: Sequence[Reward], domain: AnyDomain, learner: Agent, *extent: Any) -> Iterator[Any]:
        """Lifetimes under each reward in turn. `extent` is their steps, seed and indices."""
        assert isinstance(domain, FiniteDomain)
        at_once = 1 if isinstance(learner, Approximator) else int(np.clip(_COHORT_VALUES // self.size, 1, 64))
        for first in range(0, len(rewards), at_once):
            paid = np.array([self.rewards(reward) for reward in rewards[first : first + at_once]])
            yield Cohort(domain, self.features, paid if at_once > 1 else paid[0], learner, *extent)

    def rewards(self, reward: Reward) -> NDArray[np.float64]:
        """What a reward pays for each kind of `features`."""
        return sum((weight * self.values(rule) for rule, weight in reward.items()), np.zeros(len(self._examples)))
