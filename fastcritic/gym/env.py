"""Any domain as a Gymnasium environment."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.domains import RESTART, DomainLike, load_domain


class DomainEnv(gymnasium.Env[Any, Any]):
    """A finite domain as a Gymnasium environment, whose reward is fitness.

    The domain's time limit truncates, and a jump to a start state is an ordinary step. A lifetime keeps one
    environment, unless the domain changes. That is drawn at the first `reset`, and at each one with a seed.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        environment: The number of the environment to use in every lifetime.
        render_mode: Only None, as there is no rendering.
        parameters: Those that `fastcritic.domain` takes.
    """

    def __init__(
        self, domain: DomainLike, environment: int | None = None, render_mode: None = None, **parameters: Any
    ) -> None:
        self.domain = load_domain(domain, **parameters)
        self.observation_space, self.action_space = map(gymnasium.spaces.Discrete, self.domain.q_shape)
        self._fixed = self._environment = None if environment is None else self._checked(environment)
        self._state: int | None = None
        self._episode_steps = self._lifetime_steps = 0

    def _checked(self, environment: Any) -> int:
        if environment not in range(self.domain.n_per_phase):
            last = self.domain.n_per_phase - 1
            raise InputError(f"{self.domain.name} has environments 0 to {last}, not {environment!r}.")
        return int(environment)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[int, dict[str, Any]]:
        """Begin an episode.

        Args:
            seed: If given, a new lifetime begins too.
            options: With "environment", a new lifetime begins in the environment of that number.

        Returns:
            The observation, and an `info` with the numbers of the `state` and the `environment`. Where some actions
            are illegal, it also has an `action_mask`.
        """
        super().reset(seed=seed)
        if options and "environment" in options:
            self._environment, self._lifetime_steps = self._checked(options["environment"]), 0
        elif seed is not None or self._environment is None:
            self._environment = int(self.np_random.choice(self.domain.deck)) if self._fixed is None else self._fixed
            self._lifetime_steps = 0
        self._enter(self._environment)
        self._start_episode()
        return self._observed()

    def _enter(self, environment: int) -> None:
        self._environment = environment
        if getattr(self, "_mdp", None) is not (mdp := self.domain.environments[environment]):
            self._mdp, self._starts = mdp, mdp.start.cumsum()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Take one step.

        Args:
            action: The action's number.

        Returns:
            The observation, the fitness, whether the episode terminated, whether it was truncated, and an `info` that
            also holds the names of the step's `events`.
        """
        if self._state is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if action not in range(self._mdp.n_actions):
            raise InputError(f"{self.domain.name} has actions 0 to {self._mdp.n_actions - 1}, not {action!r}.")
        if not self.action_masks()[action]:
            named = f"{self.domain.actions[action]} is illegal in state {self.domain.states[self._state]}"
            raise InputError(f'Action {named}: choose among those that info["action_mask"] allows.')
        if self._lifetime_steps in self.domain.changes:
            self._enter((self._environment or 0) + self.domain.n_per_phase)
        mdp = self._mdp
        self._lifetime_steps += 1
        row = self._state * mdp.n_actions + int(action)
        first, last = mdp.row_start[row : row + 2]
        outcome = first + self._draw(mdp.probability[first:last].cumsum())
        self._state = int(mdp.next_state[outcome])
        self._episode_steps += 1
        if self._state == RESTART:
            self._start_episode()
        observation, info = self._observed()
        info["events"] = tuple(name for name, flags in mdp.events.items() if flags[outcome])
        terminated = bool(mdp.terminated[outcome])
        truncated = not terminated and self._episode_steps >= (mdp.time_limit or np.inf)
        return observation, float(mdp.fitness[outcome]), terminated, truncated, info

    def _draw(self, cumulative: NDArray[np.float64]) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], side="right"))

    def _start_episode(self) -> None:
        self._state, self._episode_steps = self._draw(self._starts), 0

    def _observed(self) -> tuple[int, dict[str, Any]]:
        info: dict[str, Any] = {"state": self._state, "environment": self._environment}
        if self.domain.legal is not None:
            info["action_mask"] = self.action_masks().astype(np.int8)
        return int(self._mdp.observation[self._state]), info

    def action_masks(self) -> NDArray[np.bool_]:
        """The legal actions, under the name that MaskablePPO asks for.

        Returns:
            For each action, whether it may be taken now.
        """
        return np.ones(self._mdp.n_actions, bool) if self._mdp.legal is None else self._mdp.legal[self._state].copy()


def register(domain: DomainLike | None, identifier: str, **arguments: Any) -> None:
    """Let `gymnasium.make(identifier)` give a domain.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes. With None, `gymnasium.make` must be given one.
        identifier: The Gymnasium id, such as "Coins-v0".
        arguments: Those of `DomainEnv`.
    """
    arguments |= {} if domain is None else {"domain": domain}
    gymnasium.register(identifier, entry_point=f"{__name__}:{DomainEnv.__name__}", kwargs=arguments)


def make(domain: DomainLike, **arguments: Any) -> gymnasium.Env[Any, Any]:
    """A domain as a Gymnasium environment.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        arguments: Those of `DomainEnv` or of `gymnasium.make`, such as `max_episode_steps`.

    Returns:
        A `DomainEnv` inside Gymnasium's usual wrappers.
    """
    return gymnasium.make("fastcritic/Domain-v0", domain=domain, **arguments)
