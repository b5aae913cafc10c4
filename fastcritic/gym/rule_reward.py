"""Paying rules on the steps of a running environment, whether or not any model has those steps."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from fastcritic._support.errors import InputError
from fastcritic.critics import Critic
from fastcritic.critics.rules import StepColumns, names_in, values_of
from fastcritic.domains import RESTART, FiniteDomain, Transition, as_rules
from fastcritic.domains.loaders import minigrid, toy_text
from fastcritic.domains.loaders.snapshots import StateReader
from fastcritic.domains.variables import Record, hashable, variables_of

_USUAL_DISCOUNT = 0.99


def reader_for(env: Any, critic: Critic) -> Callable[[Any, Any], Record]:
    """For an environment that has no table: from it and its observation to its state, without exploring it."""
    if minigrid.is_minigrid(env):
        whole = minigrid.MiniGridReader(frozenset({minigrid.COUNTER}))
        return lambda env, _: whole(env)
    named, wanted = toy_text.observed_variables(env.unwrapped), set().union(*map(names_in, critic.weights))

    def read(env: Any, observation: Any) -> Record:
        """Attributes count only if a rule may name them, so that a count of steps does not hide a stay."""
        seen, own = hashable(observation), StateReader()(env)
        parts = {name: part for name, part in own.items() if wanted & variables_of([Record({name: part})]).keys()}
        return Record({"state": seen, **parts, **(named(seen) if named else {})})

    return read


class RuleReward:
    """A critic's reward from its rules. A domain, if there is one, knows its states' variables, and its events."""

    def __init__(self, critic: Critic, domain: FiniteDomain | None, env: Any) -> None:
        self.critic, self._domain, self._rules = critic, domain and domain.with_held_out, as_rules(critic) or {}
        self._discount = critic.discount if critic.discount is not None else _USUAL_DISCOUNT
        self._names = domain.actions if domain else minigrid.ACTIONS if minigrid.is_minigrid(env) else ()
        self.pay = functools.lru_cache(maxsize=2**16)(self._pay)

    def _variables(self, state: Any) -> Mapping[str, Any]:
        domain = self._domain
        if domain and (number := domain.state_numbers.get(state)) is not None:
            return {name: values[number] for name, values in domain.variables.items()}
        if domain and hasattr(kind := type(domain.states[0]), "_fields") and type(state) is tuple:
            state = kind._make(state) if len(state) == len(kind._fields) else state  # type: ignore[attr-defined]
        return {name: values[0] for name, values in variables_of([state]).items()}

    def _action(self, action: Any) -> tuple[int | None, float, str]:
        """Its place, its number in a formula, and its name."""
        if self._domain is None:
            return None, action, self._names[action] if action in range(len(self._names)) else str(action)
        values = list(self._domain.action_values)
        if action not in values and action not in range(len(values)):
            raise InputError(f"{action!r} is not an action of {self._domain.name}: pass action_of=.")
        place = values.index(action) if action in values else int(action)
        return place, self._domain.action_numbers[place], self._names[place]

    def _as_modelled(
        self, step: Transition, action: int | None, environment: int | None
    ) -> tuple[dict[str, bool], bool]:
        """The step's events, and whether it is a jump. One that the model lacks has none, and is none."""
        if (domain := self._domain) is None or action is None:
            return {"success": step.terminated and step.fitness > 0, "finish": step.terminated}, False
        state, ahead = (domain.state_numbers.get(each) for each in (step.state, step.next_state))
        found = []
        for mdp in (
            () if state is None else domain.environments if environment is None else [domain.environments[environment]]
        ):
            for at in range(*mdp.row_start[(row := state * mdp.n_actions + action) : row + 2]):  # type: ignore[operator]
                if mdp.possible[at] and mdp.next_state[at] in (ahead, RESTART):
                    gap = (
                        mdp.terminated[at] != step.terminated,
                        abs(mdp.fitness[at] - step.fitness),
                        mdp.next_state[at] == RESTART,
                    )
                    found.append((gap, [name for name, flags in mdp.events.items() if flags[at]]))
        (_, _, jumped), events = min(found, default=((0, 0, False), []))
        return {name: name in events for name in domain.events}, bool(jumped)

    def _pay(self, step: Transition, environment: int | None) -> float:
        place, number, name = self._action(step.action)
        events, jumped = self._as_modelled(step, place, environment)
        columns = StepColumns(
            before=self._variables(step.state),
            after=self._variables(step.next_state),
            action=number,
            action_name=name,
            fitness=step.fitness,
            stay=step.state == step.next_state and not jumped,
            end=step.terminated or jumped,
            terminated=step.terminated,
            events=events,
            gamma=self._discount,
        )
        try:
            return float(sum(weight * values_of(rule, columns) for rule, weight in self._rules.items()))
        except InputError as error:
            raise InputError(
                f"{error} If the state {step.state!r:.60} is not as the domain has it, pass state_of=."
            ) from None
