"""What a critic pays on steps that cannot happen, which EPIC averages over.

Fitness and events are tables, so they must be carried over to such steps. One that depends only on the state that is
left, or only on the state that is reached, goes on doing so. Any other takes its mean for the state and the action.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic.critics import Critic, FunctionCritic
from fastcritic.critics.rules import POTENTIAL, StepColumns, values_of
from fastcritic.domains import FiniteDomain, Transition, as_rules
from fastcritic.domains.finite.solvers import discounted_values
from fastcritic.domains.finite.standard_features import optimal_value_gamma
from fastcritic.domains.variables import Picked
from fastcritic.explanation.chains import Floats, World

_MOST_STEPS = 300_000  # in one environment. Beyond this, the states that are reached are a sample


class MeanRewards(NamedTuple):
    """EPIC's m(x) = E[R(x, A, S')], with A a legal action and S' any reachable state."""

    by_node: Floats
    at_end: float  # for x after a terminal step


class AnyStep:
    """The steps from each reachable state, by each legal action, to each reachable state."""

    def __init__(self, domain: FiniteDomain, world: World, gamma: float) -> None:
        self.domain, self.world, self.mdp, self.gamma = domain, world, world.mdp, gamma
        rows = np.unique(self.mdp.row[world.outcomes])
        self.reached = np.random.default_rng(0).permutation(world.states)[: max(1, _MOST_STEPS // len(rows))]
        self.row, self.ahead = np.repeat(rows, len(self.reached)), np.tile(self.reached, len(rows))
        self.state, self.action = np.divmod(self.row, self.mdp.n_actions)
        self._node = world.node[self.state]
        self._counts = np.bincount(self._node)
        self._rules: dict[str, MeanRewards] = {}

    def mean_rewards(self, critic: Critic, rewards: Floats) -> MeanRewards | None:
        """Those of a critic that pays `rewards` on the outcomes. None if it says nothing of other steps."""
        if isinstance(critic, FunctionCritic):
            return self._of_function(critic)
        if (rules := as_rules(critic)) is not None:
            parts = [(weight, self._of_rule(rule)) for rule, weight in rules.items()]
        elif critic.features != "table" and (rest := self._beside_fitness(critic, rewards)):
            parts = [(critic.weights.get("fitness", 0.0), self._of_rule("fitness")), (1.0, rest)]
        else:
            return None
        by_node = sum((weight * part.by_node for weight, part in parts), np.zeros(len(self._counts)))
        return MeanRewards(by_node, sum(weight * part.at_end for weight, part in parts))

    def _means(self, paid: Callable[[bool], Any]) -> MeanRewards:
        """From what each step pays, as a function of whether it is terminal.

        m after the end must move with shaping as that of a state with potential 0 would. So it is the worth, negated,
        of being paid the mean for ever. Undiscounted, it is what ending takes from a step.
        """
        going_on, gamma = np.broadcast_to(paid(False), self.row.shape), self.gamma
        by_node = np.bincount(self._node, going_on) / self._counts
        if gamma < 1:
            return MeanRewards(by_node, -gamma / (1 - gamma) * float(by_node[self.world.node[self.reached]].mean()))
        return MeanRewards(by_node, float(np.mean(going_on - paid(True))))

    def _by_one_state(self, values: NDArray[np.generic]) -> Floats | None:
        """Values of the outcomes on every step, if they depend only on the state that is left or that is reached."""
        own = self.world.outcomes
        given = values[own].astype(float)
        for known, wanted in ((self.mdp.state[own], self.state), (self.mdp.next_state[own], self.ahead)):
            table = np.zeros(self.mdp.n_states + 1)
            table[known] = given
            if abs(table[known] - given).max() <= 1e-12 * abs(given).max():
                return table[wanted]
        return None

    def _carried_over(self, values: NDArray[np.generic]) -> Floats:
        found = self._by_one_state(values)
        return self.mdp.expected(values.astype(float)).ravel()[self.row] if found is None else found

    @cached_property
    def _columns(self) -> StepColumns:
        domain, mdp, never = self.domain, self.mdp, np.zeros(len(self.mdp.probability))
        return StepColumns(
            before=Picked(domain.variables, self.state),
            after=Picked(domain.variables, self.ahead),
            action=domain.action_numbers[self.action],
            action_name=np.array(domain.actions)[self.action],
            fitness=self._carried_over(mdp.fitness),
            stay=self.state == self.ahead,
            end=self._carried_over(mdp.ends_episode),
            terminated=False,
            events={name: self._carried_over(mdp.events.get(name, never)) for name in domain.events},
            gamma=domain.agent.gamma,
        )

    def _of_rule(self, rule: str) -> MeanRewards:
        if rule not in self._rules:
            with np.errstate(invalid="ignore"):
                self._rules[rule] = self._means(lambda ends: values_of(rule, self._columns._replace(terminated=ends)))
        return self._rules[rule]

    def _of_function(self, critic: FunctionCritic) -> MeanRewards | None:
        states, actions, [weight] = self.domain.states, self.domain.action_values, critic.weights.values()
        columns = self.state.tolist(), self.action.tolist(), self.ahead.tolist(), self._columns.fitness.tolist()

        def paid(terminated: bool) -> Floats:
            steps = zip(*columns, strict=True)
            asked = (Transition(states[s], actions[a], states[ahead], f, terminated) for s, a, ahead, f in steps)
            return weight * np.fromiter(map(critic.function, asked), float)

        try:
            return self._means(paid)
        except Exception:  # the user's function need not know steps that cannot happen
            return None

    def _beside_fitness(self, critic: Critic, rewards: Floats) -> MeanRewards | None:
        """For the other feature sets, the mean of all but the weight on fitness."""
        weights, gamma = critic.weights, self.domain.agent.gamma
        if critic.features == POTENTIAL:
            potential = np.array([weights.get(f"{POTENTIAL} {state}", 0.0) for state in self.domain.states])
            before, after = -potential, gamma * potential
        elif critic.features == "optimal-value":
            values = discounted_values(self.mdp, optimal_value_gamma(self.domain)).states
            before, after = weights.get("value", 0.0) * values, weights.get("next value", 0.0) * values
        else:
            rest = self._by_one_state(rewards - weights.get("fitness", 0.0) * self.mdp.fitness)
            return None if rest is None else self._means(lambda _: rest)
        return self._means(lambda ends: before[self.state] + (0 if ends else after[self.ahead]))
