"""Several domains as one: a weighted list, training and test environments, or a seeded generator of them."""

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic._support.validation import Count, Seed, Settings, Whole
from fastcritic.domains.finite.defaults import customise, new_domain
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import FeatureSet, joined
from fastcritic.domains.finite.mdp import MDP, RESTART
from fastcritic.domains.finite.tables import DomainTables
from fastcritic.domains.finite.tabulate import Listing, tabulate
from fastcritic.domains.grid import GridMap
from fastcritic.domains.phrases import merged
from fastcritic.domains.variables import Variables, as_column

_MOST_ENVIRONMENTS = 10_000
_INFERRED_AS = {"objective": "objective", "agent": "tau"}  # a default, and its key in `FiniteDomain.inferred`


class _Renumbered(NamedTuple):
    mdp: MDP
    origin: NDArray[np.int64] | slice  # which outcome of the part's own environment each one was


class _GenerateRequest(Settings):
    train: Count
    test: Whole
    seed: Seed


def combine(
    domains: Sequence[FiniteDomain],
    *,
    weights: Sequence[float] = (),
    test: Sequence[FiniteDomain] = (),
    name: str | None = None,
    **options: Any,
) -> FiniteDomain:
    """One domain from several, whose states, actions and features are matched by name.

    A feature set, lifetime, learner or objective that all parts share is kept. Each part's features are made by its
    own function.

    Args:
        domains: The parts. Each lifetime is spent in one of them.
        weights: How often each is dealt. By default, equally often.
        test: Parts that are held out.
        name: By default, that of the first part.
        options: Those that `fastcritic.domain` takes for any domain.

    Returns:
        The domain of all the parts' environments.
    """
    parts = [*domains, *test]
    if not len(domains) or not all(isinstance(part, FiniteDomain) for part in parts):
        raise InputError("Give a list of one or more domains to combine.")
    first = parts[0]
    for part in parts:
        if set(part.actions) != set(first.actions):
            raise InputError(f"Environments must have the same actions, but got {first.actions} and {part.actions}.")
        if part.changes:
            raise InputError(f"{part.name} changes during a lifetime: combine its phases first, then use `changing`.")
        if part.held_out:
            raise InputError(f"{part.name} has test environments of its own, so it cannot be a part of another domain.")
    same = all(part.states == first.states for part in parts)
    states = first.states if same else list(dict.fromkeys(state for part in parts for state in part.states))
    moved = [[_renumbered(mdp, part, states, first.actions) for mdp in part.environments] for part in parts]
    tables = [[each.mdp for each in own] for own in moved]
    shared = [name for name in first.feature_makers if all(name in part.feature_makers for part in parts)]
    inferred = merged([part.inferred for part in parts])
    combined = new_domain(
        name or first.name,
        [mdp for own in tables[: len(domains)] for mdp in own],
        inferred={key: phrase for key, phrase in inferred.items() if key not in _INFERRED_AS.values()},
        weights=_shares(domains, weights),
        held_out=[mdp for own in tables[len(domains) :] for mdp in own],
        held_out_weights=_shares(test, ()),
        states=states,
        actions=first.action_values,
        feature_makers={name: functools.partial(_joined_features, name, parts, moved) for name in shared},
        grid=_shared_grid(parts) if same else None,
        channels=first.channels if same else {},
        given_variables=first.given_variables if same else _joined_variables(parts, states),
        reader=first.reader if all(part.reader == first.reader for part in parts) else None,
        listed_order=_listed_order(parts, states),
    )
    agreed = kept_defaults(combined, parts, parts)
    if first.default_features in shared:
        agreed["default_features"] = first.default_features
    return customise(combined.replace(**agreed), **options)


def kept_defaults(
    whole: FiniteDomain, parts: Sequence[FiniteDomain], sources: Sequence[FiniteDomain]
) -> dict[str, Any]:
    """The changes that give `whole` the defaults on which `sources` agree, and say which of them were inferred."""
    kept = {key: getattr(sources[0], key) for key in ("steps", "episodes", "agent", "objective")}
    kept = {key: value for key, value in kept.items() if all(getattr(each, key) == value for each in sources)}
    if all("objective" in part.inferred for part in parts):  # nobody chose it, and the whole may call for another
        kept.pop("objective", None)
    keys = {key for default, key in _INFERRED_AS.items() if default in kept}
    own = {key: phrase for key, phrase in whole.inferred.items() if key not in keys}
    theirs = {key: phrase for key, phrase in merged([each.inferred for each in sources]).items() if key in keys}
    return kept | {"inferred": own | theirs}


def generate(
    make: Callable[[np.random.Generator], FiniteDomain],
    *,
    train: int = 24,
    test: int = 24,
    seed: int = 0,
    **options: Any,
) -> FiniteDomain:
    """A domain of environments that are drawn at random.

    Args:
        make: Draws one domain from the random generator that it is given.
        train: How many to draw for training.
        test: How many to draw and hold out.
        seed: Each draw has a stream of its own from this, so asking for more changes none of the others.
        options: Those that `combine` takes.

    Returns:
        The draws, combined.
    """
    request = _GenerateRequest(train=train, test=test, seed=seed)
    if request.test < 0 or request.train + request.test > _MOST_ENVIRONMENTS:
        raise InputError(f"train and test should be 0 or more, and add up to at most {_MOST_ENVIRONMENTS:,}.")
    training, held_out = (
        [make(np.random.default_rng([request.seed, half, index])) for index in range(count)]
        for half, count in enumerate((request.train, request.test))
    )
    return combine(training, test=held_out, **options)


def _shares(parts: Sequence[FiniteDomain], weights: Sequence[float]) -> list[float]:
    given = np.asarray(weights if len(weights) else np.ones(len(parts)))
    if given.shape != (len(parts),) or given.dtype.kind not in "iuf":
        raise InputError(f"weights should be {len(parts)} numbers above 0, not {weights!r:.80}.")
    return [float(weight * share) for part, weight in zip(parts, given, strict=True) for share in part.shares]


def _listed_order(parts: Sequence[FiniteDomain], states: Sequence[Hashable]) -> tuple[list[int], list[int]] | None:
    """The order that the whole would have, had its parts kept their states and actions as first listed."""
    if not any(part.listed_order for part in parts):
        return None
    orders = [part.listed_order or (range(len(part.states)), range(len(part.actions))) for part in parts]
    listed = [part.states[at] for part, (own, _) in zip(parts, orders, strict=True) for at in own]
    return _places(list(dict.fromkeys(listed)), states), list(orders[0][1])


def _places(some: Sequence[Hashable], states: Sequence[Hashable]) -> list[int]:
    """The number that each of `some` has among `states`."""
    number = {state: index for index, state in enumerate(states)}
    return [number[state] for state in some]


def _joined_variables(parts: Sequence[FiniteDomain], states: Sequence[Hashable]) -> Variables:
    """The variables that every part was given."""
    found = {}
    for name in (name for name in parts[0].given_variables if all(name in part.given_variables for part in parts)):
        values = {
            state: value
            for part in parts
            for state, value in zip(part.states, part.variables[name].tolist(), strict=True)
        }
        found[name] = as_column([values[state] for state in states])
    return found


def _shared_grid(parts: Sequence[FiniteDomain]) -> GridMap | None:
    grids = [part.grid for part in parts if part.grid]
    if len(grids) < len(parts) or any(each.grid != grids[0].grid for each in grids):
        return None
    return GridMap(grids[0].grid, grids[0].cell_of_state, [marks for each in grids for marks in each.landmarks])


def _joined_features(
    name: str, parts: Sequence[FiniteDomain], moved: Sequence[Sequence[_Renumbered]], whole: DomainTables
) -> FeatureSet:
    sets, environments = [], iter(whole.environments)
    for part, own in zip(parts, moved, strict=True):
        made = _with_entries(part, [next(environments).entries for _ in own], whole.states).features(name)
        kinds = tuple(old[each.origin] for old, each in zip(made.kinds, own, strict=True))
        sets.append(dataclasses.replace(made, kinds=kinds))
    return joined(whole, sets)


def _with_entries(
    part: FiniteDomain, entries: Sequence[NDArray[np.bool_] | None], states: Sequence[Hashable]
) -> FiniteDomain:
    """`part` with the states in which a change of world may leave the agent, whose steps need features too."""
    if all(each is None for each in entries):
        return part
    own = _places(part.states, states)
    pairs = zip(part.environments, entries, strict=True)
    return part.replace(environments=[mdp if each is None else mdp.replace(entries=each[own]) for mdp, each in pairs])


def _renumbered(mdp: MDP, part: FiniteDomain, states: Sequence[Hashable], actions: Sequence[str]) -> _Renumbered:
    """One environment of `part`, with the states and actions numbered as in the combined domain."""
    if part.states == states and part.actions == actions:
        return _Renumbered(mdp, slice(None))
    if mdp.hides_state:
        raise InputError("Environments with observations can be combined only if their states and actions are alike.")
    moved = np.array([*_places(part.states, states), RESTART])
    moved_action = np.array([actions.index(name) for name in part.actions])
    old = np.flatnonzero(mdp.legal_actions.ravel()[mdp.row])
    state, action = moved[mdp.state[old]], moved_action[mdp.action[old]]
    columns = mdp.probability[old], moved[mdp.next_state[old]], mdp.fitness[old], mdp.terminated[old]
    start = np.bincount(moved[:-1], mdp.start, len(states)).astype(float)
    events = {name: flags[old] for name, flags in mdp.events.items()}
    new = tabulate(Listing(state, action, *columns), states, actions, start, events, time_limit=mdp.time_limit)
    origin = np.zeros(len(new.row), np.int64)
    origin[new.row_start[state * len(actions) + action] + old - mdp.row_start[mdp.row[old]]] = old
    return _Renumbered(new, origin)
