"""Rewards that are a small change away from given ones."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from fastcritic.critics.rules import POTENTIAL
from fastcritic.optimizers.rules.terms import FITNESS, LIMIT, STEP, Reward, Terms
from fastcritic.optimizers.rules.vocabulary import Test

_MOST_TESTS = 3  # in a rule
_NEW_SIZES = (0.01, 0.6)  # of a new rule's weight, over its limit


class Variation:
    """Draws changes to rewards of at most `most_terms` rules."""

    def __init__(self, terms: Terms, most_terms: int, random: np.random.Generator) -> None:
        self.terms, self.most_terms, self.random = terms, most_terms, random
        self._topics, self._formula_topics = list(terms.tests), list(terms.formulas)
        self._of_state = [topic for topic, tests in terms.tests.items() if tests[0].of_state]
        self.promising: list[tuple[str, float]] = []  # rules and weights that did well when they were last tried
        self._changes: list[tuple[Callable[[dict[str, float]], None], float]] = [
            (self._add, 0.42),
            (self._add_promising, 0.12),
            (self._edit, 0.2),
            (self._add_special_case, 0.08),
            (self._reweigh_one, 0.08),
            (self._reweigh_all, 0.08),
            (self._drop, 0.02),
        ]

    def _any(self, options: Sequence[Any]) -> Any:
        return options[int(self.random.random() * len(options))]

    def _test(self, topics: Sequence[str]) -> Test:
        """Seldom the opposite of a value or of a change, which mostly says little."""
        tests = self.terms.tests[self._any(topics)]
        test = self._any(tests)
        return self._any(tests) if "!=" in test.text or " or " in test.text else test

    def _new_rule(self) -> str | None:
        share = self.random.random()
        if share < 0.12 and self._formula_topics:
            return self._any(self.terms.formulas[self._any(self._formula_topics)])
        if share < 0.22 and self._of_state:
            return self.terms.conjunction([self._test(self._of_state)], as_potential=True)
        if share > 0.97 or not self._topics:
            return STEP
        return self.terms.conjunction([self._test(self._topics) for _ in range(1 if share < 0.6 else 2)])

    def _new_weight(self, rule: str) -> float:
        """More often a cost, which cannot be farmed."""
        size = self.terms.limit(rule) * math.exp(self.random.uniform(*np.log(_NEW_SIZES)))
        return size if self.random.random() < 0.4 else -size

    def _put(self, reward: dict[str, float], rule: str | None, weight: float | None = None) -> None:
        if rule is None:
            return
        if rule not in reward and len(reward) >= self.most_terms:
            self._drop(reward)
        if rule in reward or len(reward) < self.most_terms:
            reward[rule] = self._new_weight(rule) if weight is None else weight

    def _add(self, reward: dict[str, float]) -> None:
        self._put(reward, self._new_rule())

    def _add_promising(self, reward: dict[str, float]) -> None:
        if not self.promising:
            return self._add(reward)
        rule, weight = self._any(self.promising)
        return self._put(reward, rule, weight * math.exp(self.random.normal(0, 0.7)))

    def _neighbour(self, rule: str) -> str | None:
        """The rule with one test more, one fewer, or another in its place."""
        if rule not in self.terms.parts and rule != STEP:
            return self._any(next((own for own in self.terms.formulas.values() if rule in own), [None]))
        tests, is_potential = list(self.terms.parts.get(rule, ())), rule.startswith(POTENTIAL + "(")
        topics, share = self._of_state if is_potential else self._topics, self.random.random()
        if tests and (share < 0.55 or len(tests) == _MOST_TESTS):
            old = tests.pop(int(self.random.integers(len(tests))))
            if share < 0.15 and tests:
                return self.terms.conjunction(tests, is_potential)
            topics = [old.topic] if share > 0.35 else topics
        return self.terms.conjunction([*tests, self._test(topics)], is_potential) if topics else None

    def _edit(self, reward: dict[str, float]) -> None:
        old = self._any(list(reward))
        if (new := self._neighbour(old)) is None:
            return self._add(reward)
        return self._put(reward, new, reward.pop(old) * math.exp(self.random.normal(0, 0.4)))

    def _add_special_case(self, reward: dict[str, float]) -> None:
        self._put(reward, self._neighbour(self._any(list(reward))))

    def _reweigh_one(self, reward: dict[str, float]) -> None:
        reward[self._any(list(reward))] *= math.exp(self.random.normal(0, 0.8))

    def _reweigh_all(self, reward: dict[str, float]) -> None:
        common = self.random.normal(0, 0.5)
        for rule in reward:
            reward[rule] *= math.exp(common + self.random.normal(0, 0.3))

    def _drop(self, reward: dict[str, float]) -> None:
        if others := [rule for rule in reward if rule != FITNESS]:
            del reward[self._any(others)]

    def changed(self, parent: Reward) -> dict[str, float]:
        """A reward that differs in one respect. Only the weights that changed are rounded and held to their limits."""
        reward, share = dict(parent), self.random.random()
        for change, chance in self._changes:
            if (share := share - chance) < 0:
                change(reward)
                break
        new = self.terms.tidy({rule: weight for rule, weight in reward.items() if parent.get(rule) != weight})
        return {
            rule: new.get(rule, weight) for rule, weight in reward.items() if rule in new or parent.get(rule) == weight
        }

    def first_rewards(self) -> list[dict[str, float]]:
        """Fitness at several sizes, with costs of a step."""
        scale, costs = self.terms.scale, (0.0, 0.003, 0.01, 0.03, 0.1, 0.3) if self.most_terms > 1 else (0.0,)
        sizes = (1.0, 0.3, 3.0, LIMIT)
        return [self.terms.tidy({FITNESS: size, STEP: -size * scale * cost}) for size in sizes for cost in costs]
