"""Paying rules on an environment whose observations are a simulator's variables."""

from typing import Any

import gymnasium
import numpy as np

from fastcritic._support.errors import InputError
from fastcritic.critics import Critic
from fastcritic.critics.rules import OF_THE_STEP, names_in, values_of
from fastcritic.domains import CriticLike, Simulator, Transition, fixed_critic
from fastcritic.domains.loaders.gym_stepped import flat_space, outline_of


def simulator_of(env: Any, critic: Critic) -> Simulator | None:
    """The names and sizes of an environment, unless the rules are for a table of it."""
    if flat_space(env.observation_space) is None:
        return None
    if isinstance(env.action_space, gymnasium.spaces.Box):
        return outline_of(env)
    if env.observation_space.dtype.kind != "f" and not {"variables", "actions"} & env.unwrapped.metadata.keys():
        return None
    outline = outline_of(env)
    others = set().union(*map(names_in, critic.weights)) - {*outline.variables, *OF_THE_STEP}
    are_attributes = any(name.startswith(tuple(vars(env.unwrapped))) for name in others)
    return None if are_attributes else outline


class SimulatorReward:
    """A critic's reward from the observations before and after a step."""

    def __init__(self, critic: CriticLike, domain: Simulator, env: Any) -> None:
        self.critic, self._domain = fixed_critic(domain, critic), domain
        if self.critic.signals:
            raise domain.no_table("A motivation signal", "pay rules alone")
        self._first = int(getattr(env.action_space, "start", 0))

    def pay(self, step: Transition, _environment: int | None) -> float:
        """The reward of a step. A continuous action counts as it is after clipping to its bounds."""
        domain, action = self._domain, np.ravel(step.action)
        before, after = (np.ravel(each).astype(float) for each in (step.state, step.next_state))
        if len(after) != len(domain.variables):
            raise InputError(f"{domain.name} has {len(domain.variables)} variables, not {len(after)}: pass state_of=.")
        if len(action) == len(domain.action_bounds):
            action = np.clip(action, *np.transpose(domain.action_bounds))
        elif domain.action_bounds or len(action) != 1 or action[0] - self._first not in range(len(domain.actions)):
            raise InputError(f"{step.action!r} is not an action of {domain.name}: pass action_of=.")
        else:
            action = action.astype(int)[0] - self._first
        columns = domain.step_columns(before, action, after, step.fitness, step.terminated)
        columns = columns._replace(gamma=self.critic.discount or 0.0)  # which is set if there is a potential
        return float(sum(weight * values_of(rule, columns) for rule, weight in self.critic.weights.items() if weight))
