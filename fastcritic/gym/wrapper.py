"""Paying a critic's reward in one's own Gymnasium environment."""

import math
import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import gymnasium
import numpy as np

from fastcritic._support.errors import InputError, suggest
from fastcritic.critics import RULES, Critic, critic_from
from fastcritic.critics.rules import is_readable
from fastcritic.domains import RESTART, DomainLike, FiniteDomain, Simulator, Transition, as_rules, load_any_domain
from fastcritic.domains.critics import CriticLike, critic_rewards, fixed_critic
from fastcritic.domains.finite.defaults import Describe
from fastcritic.domains.finite.features import feature_values
from fastcritic.domains.loaders import minigrid
from fastcritic.domains.loaders.gym_copy import layers_of, silent_copy
from fastcritic.domains.loaders.gym_table import CHECKED_STEPS, plausible
from fastcritic.domains.variables import hashable
from fastcritic.engine.meter import SignalMeter
from fastcritic.gym.env import DomainEnv
from fastcritic.gym.rule_reward import RuleReward, reader_for
from fastcritic.gym.simulator_reward import SimulatorReward, simulator_of

_SAME = {"rel_tol": 1e-6, "abs_tol": 1e-12}  # an environment may compute its rewards in float32


class CriticReward(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Replaces each reward by the critic's, and keeps the environment's own as `info["fitness"]`.

    Rules are paid on any step, also in a layout that no search saw. The statistics behind a critic's signals last
    over episodes. A `reset` with a seed begins a new lifetime.

    Args:
        env: The environment to wrap.
        critic: A `Critic`, its file or folder, or the name of one of the domain's.
        domain: The one that the critic was made for. By default, that of `env` itself or of its table P.
        state_of: From an observation to the domain's state, if they differ. On a map, a state is (row, column).
        action_of: From an action to the domain's, or to its number.
        environment: Which of the domain's this is. Only features that know it, as `optimal-value` does, need this.
        strict: Unless the critic is rules, refuse a step whose reward or ending is not the domain's. If False,
            take the nearest outcome.
        features: The critic's feature function, in place of a domain. It then needs no table, so states may be any.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        critic: CriticLike,
        domain: DomainLike | None = None,
        *,
        state_of: Callable[[Any], Hashable] | None = None,
        action_of: Callable[[Any], Any] | None = None,
        environment: int | None = None,
        strict: bool = True,
        features: Describe | None = None,
    ) -> None:
        given = {"state_of": state_of, "action_of": action_of, "environment": environment, "features": features}
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, _disable_deepcopy=True, critic=critic, domain=domain, strict=strict, **given
        )
        gymnasium.Wrapper.__init__(self, env)
        self._state_of, self._action_of = state_of, action_of or _plain
        self._environment, self._state = environment, None
        self._source = env.unwrapped.domain if isinstance(env.unwrapped, DomainEnv) else None
        self._read: Callable[[Any, Any], Hashable] | None = None  # from the environment and its observation
        self._reward = _FunctionReward(critic, features) if features else self._reward_in(domain, critic, strict)
        self.critic = self._reward.critic
        self._knows_environment = domain is None or domain is self._source
        self._autoresets = [layer for layer in layers_of(env) if isinstance(layer, gymnasium.wrappers.Autoreset)]

    def _reward_in(self, given: DomainLike | None, critic: CriticLike, strict: bool) -> "_Reward":
        env, is_own = self.env, given is None and self._source is None
        if is_own and not any(hasattr(layer, "P") for layer in layers_of(env)) and (rules := _plain_rules(critic)):
            if outline := simulator_of(env, rules):
                return SimulatorReward(rules, outline, env)
            self._read = reader_for(env, rules)
            return RuleReward(rules, None, env)
        # Any other wrapper might log wherever it likes, so it is not tried out, but checked on the real steps.
        domain = load_any_domain(silent_copy(env, _steps_as_gymnasium_does) if is_own else given or self._source)
        if isinstance(domain, Simulator):
            return SimulatorReward(critic, domain, env)
        loaded = fixed_critic(domain, critic)
        if (reader := domain.reader) and self._source is None:
            self._read, strict = (lambda env, _: reader(env)), strict and not minigrid.is_minigrid(env)
        if not loaded.signals and (loaded.features == RULES or (reader and as_rules(loaded) is not None)):
            return RuleReward(loaded, domain, env)
        return _TableReward(domain, loaded, strict, check_rates=strict and is_own and not reader)

    def _read_state(self, observation: Any, info: dict[str, Any]) -> Any:
        if self._state_of is not None:
            return hashable(self._state_of(observation))
        if self._read is not None:
            return self._read(self.env, observation)
        return _plain(observation) if self._source is None else self._source.states[info["state"]]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode.

        Args:
            seed: If given, a new lifetime begins too.
            options: For the wrapped environment.

        Returns:
            What the wrapped environment returns.
        """
        observation, info = self.env.reset(seed=seed, options=options)
        self._state = self._read_state(observation, info)
        if seed is not None and isinstance(self._reward, _TableReward) and self._reward.meter:
            self._reward.meter.reset()
        self._note_environment(info)
        return observation, info

    def _note_environment(self, info: dict[str, Any]) -> None:
        if self._source is not None and self._knows_environment:
            self._environment = info["environment"]

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one step.

        Args:
            action: One of the wrapped environment's.

        Returns:
            What the wrapped environment returns, with the critic's reward, and the fitness in `info`.
        """
        resetting = any(wrapper.autoreset for wrapper in self._autoresets)
        observation, fitness, terminated, truncated, info = self.env.step(action)
        self._note_environment(info)
        before, self._state = self._state, self._read_state(observation, info)
        chosen = self._action_of(action) if self._source is None else self._source.action_values[action]
        step = Transition(before, chosen, self._state, float(fitness), bool(terminated))
        reward = 0.0 if resetting else self.reward_of(step)
        # Always a float, since a vector environment gives the whole batch the type of its first value.
        return observation, reward, terminated, truncated, info | {"fitness": step.fitness}

    def reward_of(self, step: Transition) -> float:
        """The critic's reward for a step, which also updates the statistics of its signals.

        Args:
            step: With the domain's states and action.

        Returns:
            The reward.
        """
        return self._reward.pay(step, self._environment)


def _steps_as_gymnasium_does(wrapper: Any) -> bool:
    """True of Gymnasium's own wrappers, and of those that only supply a `reward`, an `action` or an `observation`."""
    return all(method.__module__.startswith("gymnasium.") for method in (type(wrapper).step, type(wrapper).reset))


def _stored(critic: Any) -> Any:
    critic = critic_from(critic) if isinstance(critic, Mapping) else critic
    return Critic.load(critic) if isinstance(critic, str | os.PathLike) else critic


def _plain_rules(critic: Any) -> Critic | None:
    """The critic, if it is made of rules alone, and so needs no domain."""
    if isinstance(critic, str) and not Path(critic).expanduser().exists():
        return None
    if not isinstance(critic := _stored(critic), Critic) or critic.signals:
        return None
    is_rules = critic.features is None and all(map(is_readable, critic.weights))
    return critic.replace(features=RULES) if is_rules else critic if as_rules(critic) is not None else None


def _plain(value: Any) -> Any:
    """NumPy's numbers and flat arrays as Python's, which can be looked up and do not change."""
    plain = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(plain) if isinstance(plain, list) else plain


class _FunctionReward:
    """A critic's reward from its feature function, with no domain."""

    def __init__(self, critic: Any, describe: Describe) -> None:
        if not isinstance(critic := _stored(critic), Critic):
            raise InputError("With features=, give one critic: a `Critic`, its file, or weights by name.")
        self.critic = critic
        self._describe = describe
        if self.critic.signals:
            raise InputError("Signals keep statistics over a domain's states: pass domain=, and not features=.")

    def pay(self, step: Transition, _environment: int | None) -> float:
        """The reward of a step."""
        values, weights = feature_values(self._describe(step)), self.critic.weights
        if unknown := [name for name, _ in values if name not in weights]:
            raise InputError(f"The critic has no weight for the feature {unknown[0]!r}. {suggest(unknown[0], weights)}")
        return float(sum(weights[name] * value for name, value in values))


class _Candidate(NamedTuple):
    """An outcome that leads where a step did. Candidates sort from the nearest to the step."""

    ends_otherwise: bool
    fitness_gap: float
    jumped: bool
    fitness: float
    reward: float


class _TableReward:
    """A critic's reward from a domain's tables, in which each step is looked up among the outcomes."""

    def __init__(self, domain: FiniteDomain, critic: Critic, strict: bool, check_rates: bool) -> None:
        self.critic, self._domain, self._strict = critic, domain, strict
        self._tables = []
        for part in filter(None, (domain, domain.test)):
            features, rewards = critic_rewards(part, self.critic)
            for mdp, kinds in zip(part.environments, features.kinds, strict=True):
                self._tables.append((mdp, kinds, rewards))
        self._states = domain.state_numbers
        numbered = {number: number for number in range(len(domain.actions))}
        self._actions = numbered | {action: number for number, action in enumerate(domain.action_values)}
        self._cache: dict[tuple[Transition, int | None], tuple[float, int]] = {}
        self.meter = SignalMeter(domain, self.critic.signals) if self.critic.signals else None
        self._signal_weights = np.array(list(self.critic.signals.values()))
        self._sample: list[Transition] | None = [] if check_rates else None

    def pay(self, step: Transition, environment: int | None) -> float:
        """The reward of a step, signals included."""
        reward, arrival = self._cached(step, environment)
        self._check_rates(step)
        if self.meter is None:
            return reward
        move = self._states[step.state], self._actions[step.action], arrival
        return reward + float(self.meter.read(*move, step.fitness, step.terminated)[0] @ self._signal_weights)

    def _check_rates(self, step: Transition) -> None:
        """Collect steps, and once there are enough, test their frequencies against the table."""
        if self._sample is None:
            return
        self._sample.append(step._replace(action=self._actions[step.action]))
        if len(self._sample) == CHECKED_STEPS:
            steps, self._sample = self._sample, None
            if not plausible(steps, self._domain.environments[0], self._domain.states):
                raise InputError(
                    f"The outcomes do not come with the probabilities that {self._domain.name} lists in its table P. "
                    "Check its wrappers, or pass strict=False."
                )

    def _cached(self, step: Transition, environment: int | None) -> tuple[float, int]:
        """The features' reward, and the number of the next state, which after a jump is RESTART."""
        try:
            return self._cache[step, environment]
        except KeyError:
            found = self._find(step, environment)
        except TypeError:
            raise InputError(f"A {type(step.state).__name__} is not a state of a domain: pass state_of=.") from None
        if self._strict:  # otherwise rewards may be noisy, and no step ever comes twice
            self._cache[step, environment] = found
        return found

    def _find(self, step: Transition, environment: int | None) -> tuple[float, int]:
        name = self._domain.name
        for state in (step.state, step.next_state):
            if state not in self._states:
                example = self._domain.states[0]
                raise InputError(f"{state!r} is not a state of {name}, as {example!r} is: pass state_of=.")
        if step.action not in self._actions:
            raise InputError(f"{step.action!r} is not an action of {name}: pass action_of=.")
        if environment is not None and environment not in range(len(self._tables)):
            raise InputError(f"{name} has environments 0 to {len(self._tables) - 1}, not {environment!r}.")
        found = sorted(self._candidates(step, environment))
        told = f"step from state {step.state} by action {step.action} to state {step.next_state}"
        if not found:
            raise InputError(f"{name} has no {told}, so the critic has no reward for it.")
        best = found[0]
        if self._strict and (best.ends_otherwise or not math.isclose(best.fitness, step.fitness, **_SAME)):
            raise InputError(
                f"The {told} paid {step.fitness:g} and {'ended' if step.terminated else 'did not end'} the episode, "
                f"which is not so in {name}. Check the domain, or pass strict=False."
            )
        tied = (each for each in found if each._replace(reward=best.reward) == best)
        if not all(math.isclose(each.reward, best.reward, **_SAME) for each in tied):
            raise InputError(f"The reward of the {told} depends on which environment this is: pass environment=.")
        return best.reward, RESTART if best.jumped else self._states[step.next_state]

    def _candidates(self, step: Transition, environment: int | None) -> Iterator[_Candidate]:
        """The outcomes that lead where the step did."""
        row = self._states[step.state] * len(self._domain.actions) + self._actions[step.action]
        ahead = self._states[step.next_state]
        for mdp, kinds, rewards in self._tables if environment is None else [self._tables[environment]]:
            for at in range(*mdp.row_start[row : row + 2]):
                jumped = mdp.next_state[at] == RESTART and (mdp.start[ahead] > 0 or mdp.terminated[at])
                if mdp.possible[at] and (jumped or mdp.next_state[at] == ahead):
                    fitness, reward = float(mdp.fitness[at]), float(rewards[kinds[at]])
                    ends_otherwise = mdp.terminated[at] != step.terminated
                    yield _Candidate(ends_otherwise, abs(fitness - step.fitness), jumped, fitness, reward)


_Reward: TypeAlias = _TableReward | RuleReward | SimulatorReward
