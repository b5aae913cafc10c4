"""A domain from any Gymnasium environment, by whichever way fits it."""

import importlib
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Count, Seed, Settings
from fastcritic.domains.finite.defaults import customise
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.kinds import AnyDomain, Loaded, customise_any
from fastcritic.domains.loaders import toy_text
from fastcritic.domains.loaders.function import MAX_STATES
from fastcritic.domains.loaders.gym_copy import (
    global_random_state_kept,
    layers_of,
    legal_now,
    range_of,
    silent_copy,
    try_reset,
    try_step,
)
from fastcritic.domains.loaders.gym_explored import RandomSteps, TooManyStates, explored_domain
from fastcritic.domains.loaders.gym_sampled import sampled_domain
from fastcritic.domains.loaders.gym_stepped import flat_space, simulator_domain
from fastcritic.domains.loaders.gym_table import bare_table_domain, table_domain

_MOST_SEEDS = 10_000
_FEW_VALUES = 32  # floats that take no more on a random walk may stand for finitely many states


def _listed(value: Any) -> Any:
    """One value, several, or text with commas between them."""
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return [value] if isinstance(value, int) else value


def _seeds(value: Any) -> Any:
    found: list[Any] = []
    for each in _listed(value):
        ends = re.fullmatch(r"(\d{1,18})\s*-\s*(\d{1,18})", each) if isinstance(each, str) else None
        found += range(int(ends[1]), int(ends[2]) + 1)[: _MOST_SEEDS + 1] if ends else [each]
    return found


class Exploring(Settings):
    """How to make tables of an environment that has none."""

    seeds: Annotated[list[Seed], BeforeValidator(_seeds)] = Field(default=[0], min_length=1, max_length=_MOST_SEEDS)
    test_seeds: Annotated[list[Seed], BeforeValidator(_seeds)] = Field(default=[], max_length=_MOST_SEEDS)
    ignore: Annotated[list[str], BeforeValidator(_listed)] = Field(default=[])
    max_states: Count = MAX_STATES
    samples: Annotated[Count, Field(ge=100, le=10**8)] = 200_000


OWN_PARAMETERS = ("start", *Exploring.model_fields)  # any other goes to `gymnasium.make`


def import_gymnasium() -> Any:
    """The `gymnasium` module, or an error that says how to install it."""
    try:
        return importlib.import_module("gymnasium")
    except ImportError:
        raise InputError("This needs Gymnasium: pip install 'fastcritic[gym]'") from None


def make_environment(identifier: str, **arguments: Any) -> Any:
    """The result of `gymnasium.make`, with its failures as `InputError`s. MODULE:ID imports the module first."""
    gymnasium = import_gymnasium()
    try:
        return gymnasium.make(identifier, **arguments)
    except ImportError as error:
        cause = error.__cause__ or error  # Gymnasium's own message adds a paragraph
        raise InputError(f"Cannot import what {identifier} needs: {cause}. Install it, or check its name.") from None
    except (gymnasium.error.Error, TypeError, ValueError, KeyError) as error:
        advice = "" if ":" in identifier else " If a module of yours registers it, write gym:MODULE:ID."
        is_unknown = isinstance(error, gymnasium.error.UnregisteredEnv)
        raise InputError(f"Gymnasium cannot make {identifier}: {error}{advice if is_unknown else ''}") from None


def from_gymnasium(env: Any, *, start: Any = None, name: str | None = None, **options: Any) -> Loaded:
    """A domain from a Gymnasium environment. Its reward becomes fitness, and its `TimeLimit` the time limit.

    One with a table `P` is read from that. One with few states is explored, or if its steps are random, sampled. Any
    other becomes a `Simulator`. Only copies of it are run, and what was read or explored is checked against its steps.

    Args:
        env: One with Discrete or Box actions; or just a table `P[state][action]` that lists (probability, next state,
            reward, terminated).
        start: For a table: a state, a list of them or a mapping to chances. By default, `initial_state_distrib` or the
            one state that `reset` gives.
        name: What results call the domain. By default, `gym:ID`.
        options: Those that `fastcritic.domain` takes for any domain, and these where there is no table.
            `seeds` and `test_seeds` are the seeds of `reset`, each of which is one environment; by default, 0 alone.
            `ignore` names attributes that are not state. `max_states` is the most to explore in one environment.
            `samples` is the number of steps to sample.

    Returns:
        The domain, with defaults that suit its size and its payoffs.
    """
    given = {key: options.pop(key) for key in Exploring.model_fields if key in options}
    if isinstance(env, Mapping):
        return customise(bare_table_domain(env, start, name or "table"), **options)
    gymnasium = import_gymnasium()
    name = name or (f"gym:{env.spec.id}" if env.spec else type(env.unwrapped).__name__)
    if not isinstance(space := env.action_space, gymnasium.spaces.Discrete):
        if given or start is not None:
            raise InputError(f"{name} has the actions {space}, so it is a simulator: leave out {[*given, 'start'][0]}.")
        return customise_any(simulator_domain(env, name)[0], **options)
    actions = range_of(space)
    tables = [layer.P for layer in layers_of(env) if hasattr(layer, "P")]
    if tables and isinstance(env.observation_space, gymnasium.spaces.Discrete):
        if given:
            raise InputError(f"{name} is read from its table P, so it takes no {next(iter(given))}: leave that out.")
        return customise(table_domain(env, tables[-1], actions, start, name), **options)
    if start is not None:
        raise InputError(f"{name} has no table P, so it starts where reset puts it: choose with seeds=, not start=.")
    if given or flat_space(env.observation_space) is None:
        return customise(_without_table(env, name, actions, Exploring(**given)), **options)
    return customise_any(_finite_if_small(env, name, actions), **options)


def _finite_if_small(env: Any, name: str, actions: range) -> AnyDomain:
    simulator = None
    if env.observation_space.dtype.kind == "f":
        simulator, n_values = simulator_domain(env, name)
        if n_values > _FEW_VALUES:
            return simulator
    try:
        return _without_table(env, name, actions, Exploring())
    except (RandomSteps, TooManyStates) as cause:
        simulator = simulator or simulator_domain(env, name)[0]
        return simulator.replace(
            inferred={**simulator.inferred, "simulator": f"for want of a table: {cause}".rstrip(".")}
        )


@global_random_state_kept()
def _without_table(env: Any, name: str, actions: range, settings: Exploring) -> FiniteDomain:
    if shared := set(settings.seeds) & set(settings.test_seeds):
        raise InputError(f"Seed {min(shared)} is among both seeds and test_seeds: hold out other ones.")
    is_countable = _is_countable(env.observation_space)
    try:
        if is_countable and _draws_at_random(env, actions):
            raise RandomSteps("they draw random numbers")
        seeds = settings.seeds, settings.test_seeds
        return explored_domain(env, name, actions, seeds, settings.ignore, settings.max_states)
    except RandomSteps as cause:
        if not is_countable or len(settings.seeds) > 1 or settings.test_seeds:
            remedy = (
                "Leave out seeds and test_seeds"
                if is_countable
                else "Wrap it to observe its state as Discrete or MultiDiscrete"
            )
            raise RandomSteps(
                f"The steps of {name} are random: {cause}. {remedy}, and it is sampled; or list its outcomes with "
                "from_function."
            ) from None
    except InputError as error:
        kind = TooManyStates if isinstance(error, TooManyStates) else InputError
        raise kind(f"Cannot explore {name}. {error}") from None
    domain = sampled_domain(env, name, actions, settings.seeds[0], settings.samples)
    return customise(domain, variables=toy_text.observed_variables(env.unwrapped))


def _is_countable(space: Any) -> bool:
    """Whether observations are a few whole numbers, and so could be the states."""
    spaces = import_gymnasium().spaces
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return all(map(_is_countable, space.values() if isinstance(space, spaces.Dict) else space))
    return (
        space.shape is not None
        and space.dtype is not None
        and space.dtype.kind in "iub"
        and math.prod(space.shape) <= 16
    )


def _draws_at_random(env: Any, actions: range) -> bool:
    """Whether any of some steps uses the environment's generator. That shows even a very rare chance."""
    trial, random = silent_copy(env), np.random.default_rng(0)
    for _ in range(20):
        _, info = try_reset(trial, 0)
        before = trial.unwrapped.np_random.bit_generator.state
        for _ in range(50):
            *_, terminated, truncated, info = try_step(trial, int(random.choice(legal_now(trial, info, actions))))
            if terminated or truncated:
                break
        if trial.unwrapped.np_random.bit_generator.state != before:
            return True
    return False
