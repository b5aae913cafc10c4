"""Where a critic meets a domain: loading one that fits, and what it pays there."""

import os
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, resolve_name
from fastcritic.critics import RULES, Critic, FunctionCritic, RandomCritic, critic_from
from fastcritic.critics.rules import OF_THE_STEP, event_rule, is_readable
from fastcritic.domains.domain import Domain, named_critics
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import FeatureSet, Transition, from_function
from fastcritic.domains.finite.rule_features import rule_features

CriticLike: TypeAlias = (
    Critic | RandomCritic | str | os.PathLike[str] | Mapping[str, Any] | NDArray[np.float64] | Callable[[Any], float]
)
_kept: WeakKeyDictionary[Domain, dict[Any, FeatureSet]] = WeakKeyDictionary()
_MOST_KEPT = 256  # feature sets of rules or of functions, for each domain


def baselines(domain: Domain) -> list[str]:
    """The names of the critics that results are shown beside."""
    return ["naive", *domain.hand_made]


def load_critic(domain: Domain, critic: CriticLike, features: str | None = None) -> Critic | RandomCritic:
    """A critic that is checked against a domain, and names its feature set.

    Args:
        domain: The domain that it must fit.
        critic: A name, a file or a results folder, a `Critic`, weights by rule or by name, a vector of weights,
            or a function from a `Transition` to its reward.
        features: The feature set of a vector. By default, the domain's.

    Returns:
        The critic, with any `initial_q` in the domain's order.
    """
    if isinstance(critic, str | os.PathLike):
        critic = _named_or_stored(domain, critic)
    elif isinstance(critic, Mapping):
        critic = critic_from(critic)
    elif callable(critic):
        critic = _from_function(domain, critic)
    if isinstance(critic, FunctionCritic):
        return critic
    if isinstance(critic, RandomCritic):
        return critic.replace(features=domain.feature_set_name(critic.features))
    if not isinstance(critic, Critic):
        names = domain.feature_names(features)
        if np.shape(critic) != (len(names),):
            wanted = f"{len(names)} weights for the {domain.feature_set_name(features)} features of {domain.name}"
            raise InputError(f"Expected {wanted}, but got shape {np.shape(critic)}.")
        critic = Critic(dict(zip(names, np.asarray(critic).tolist(), strict=True)), features=features)
    if (name := critic.features or _feature_set_of(domain, critic)) == RULES:
        domain.check_rules(list(critic.weights))
        critic = critic.at_discount(domain.agent.gamma)
    else:
        critic.vector(domain.feature_names(name := domain.feature_set_name(name)))
    if critic.initial_q is not None:
        if not isinstance(domain, FiniteDomain):
            raise InputError(f"The critic has a table initial_q, but {domain.name} has no table of states.")
        n_rows, n_actions = domain.q_shape
        if [len(row) for row in critic.initial_q] != [n_actions] * n_rows:
            raise InputError(f"The critic's initial_q should have shape {domain.q_shape} for {domain.name}.")
        critic = critic.renumbered(domain.listed_order)
    return critic.model_copy(update={"features": name})


def fixed_critic(domain: Domain, critic: CriticLike, features: str | None = None) -> Critic:
    """As `load_critic`, for work that needs the same reward in every lifetime."""
    if not isinstance(loaded := load_critic(domain, critic, features), Critic):
        raise InputError("This needs one critic, and `random` is a new one in each lifetime.")
    return loaded


def critic_rewards(domain: FiniteDomain, critic: Critic) -> tuple[FeatureSet, NDArray[np.float64]]:
    """A loaded critic's feature set, and the reward that it pays for each kind of outcome in that set."""
    features = critic_features(domain, critic)
    return features, features.rewards(critic.vector(features.names))


def critic_features(domain: FiniteDomain, critic: Critic | RandomCritic) -> FeatureSet:
    """A loaded critic's feature set: one of the domain's, or that of its own rules or function."""
    if not isinstance(critic, Critic) or not (critic.features == RULES or isinstance(critic, FunctionCritic)):
        return domain.features(critic.features)
    kept, key = (
        _kept.setdefault(domain, {}),
        (tuple(critic.weights), getattr(critic, "function", None), critic.discount),
    )
    if key not in kept:
        if len(kept) == _MOST_KEPT:
            del kept[next(iter(kept))]
        kept[key] = (
            _function_features(domain, key[1], key[0][0])
            if key[1]
            else rule_features(domain, key[0], domain.agent.gamma if critic.discount is None else critic.discount)
        )
    return kept[key]


def as_rules(critic: Critic) -> dict[str, float] | None:
    """A loaded critic's weights by rule, without those of 0. None if its features cannot be said as rules."""
    if critic.features not in (RULES, "fitness", "events"):
        return None
    is_rule = critic.features == RULES
    return {
        name if is_rule or name in OF_THE_STEP else event_rule(name): weight
        for name, weight in critic.weights.items()
        if weight
    }


def _function_features(domain: FiniteDomain, function: Callable[[Transition], float], name: str) -> FeatureSet:
    def describe(step: Transition) -> dict[str, float]:
        if not isinstance(reward := function(step), Real | np.bool_):
            raise InputError(f"A critic's function should return a number, but gives {reward!r:.60} for {step}.")
        return {name: float(reward)}

    return from_function(describe)(domain)


def _from_function(domain: Domain, function: Callable[[Transition], float]) -> FunctionCritic:
    """Its weight is named after what it pays, so that stored results of two functions are not taken for each other."""
    if not isinstance(domain, FiniteDomain):
        raise InputError(f"A function is tabulated, and {domain.name} has no table: write the reward as rules.")
    name = getattr(function, "__name__", "function").strip("<>")
    paid = _function_features(domain, function, name).fingerprint
    return FunctionCritic(weights={f"{name} #{paid[:8]}": 1.0}, features="function", function=function)


def _named_or_stored(domain: Domain, source: str | os.PathLike[str]) -> Critic | RandomCritic:
    path, named = Path(source), named_critics(domain)
    if isinstance(source, str) and (source in named or not (path.exists() or path.suffix or path.parent.name)):
        return named[resolve_name(f"critic of {domain.name}", source, named)]
    return Critic.load(path)


def _feature_set_of(domain: Domain, critic: Critic) -> str:
    """The first set that has all of the critic's names, or "rules" if they are those. Failing that, the nearest."""
    shared, are_rules = {}, all(map(is_readable, critic.weights))
    for name in dict.fromkeys(["fitness", domain.default_features, *domain.feature_sets]):
        if are_rules and name in ("state", "potential", "table"):  # large, and their names are not like rules
            continue
        if are_rules and name == "optimal-value" and "value" not in critic.weights:  # which takes solving
            continue
        shared[name] = len(critic.weights.keys() & set(domain.feature_names(name)))
        if shared[name] == len(critic.weights):
            return name
    nearest = max(shared, key=shared.__getitem__)
    return nearest if shared[nearest] > len(critic.weights.keys() & {*OF_THE_STEP, *domain.events}) else RULES
