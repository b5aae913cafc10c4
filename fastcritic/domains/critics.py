"""Where a critic meets a domain: loading one that fits, and what it pays there."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError, resolve_name
from fastcritic.critics import Critic, RandomCritic, critic_from
from fastcritic.domains.domain import Domain, named_critics
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.features import FeatureSet

CriticLike: TypeAlias = Critic | RandomCritic | str | os.PathLike[str] | Mapping[str, Any] | NDArray[np.float64]


def baselines(domain: Domain) -> list[str]:
    """The names of the critics that results are shown beside."""
    return ["naive", *domain.hand_made]


def load_critic(domain: Domain, critic: CriticLike, features: str | None = None) -> Critic | RandomCritic:
    """A critic that is checked against a domain, and names its feature set.

    Args:
        domain: The domain that it must fit.
        critic: A name, a file or a results folder, a `Critic`, weights by name, or a vector of weights.
        features: The feature set of a vector. By default, the domain's.

    Returns:
        The critic, with any `initial_q` in the domain's order.
    """
    if isinstance(critic, str | os.PathLike):
        critic = _named_or_stored(domain, critic)
    elif isinstance(critic, Mapping):
        critic = critic_from(critic)
    if isinstance(critic, RandomCritic):
        return critic.replace(features=domain.feature_set_name(critic.features))
    if not isinstance(critic, Critic):
        names = domain.feature_names(features)
        if np.shape(critic) != (len(names),):
            wanted = f"{len(names)} weights for the {domain.feature_set_name(features)} features of {domain.name}"
            raise InputError(f"Expected {wanted}, but got shape {np.shape(critic)}.")
        critic = Critic(dict(zip(names, np.asarray(critic).tolist(), strict=True)), features=features)
    name = domain.feature_set_name(critic.features or _feature_set_of(domain, critic))
    critic.vector(domain.feature_names(name))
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
    features = domain.features(critic.features)
    return features, features.rewards(critic.vector(features.names))


def _named_or_stored(domain: Domain, source: str | os.PathLike[str]) -> Critic | RandomCritic:
    path, named = Path(source), named_critics(domain)
    if isinstance(source, str) and (source in named or not (path.exists() or path.suffix or path.parent.name)):
        return named[resolve_name(f"critic of {domain.name}", source, named)]
    return Critic.load(path / "critic.json" if path.is_dir() else path)


def _feature_set_of(domain: Domain, critic: Critic) -> str:
    """The first set that has all of the critic's names, or else the one with most of them."""
    shared = {}
    for name in dict.fromkeys(["fitness", domain.default_features, *domain.feature_sets]):
        shared[name] = len(critic.weights.keys() & set(domain.feature_names(name)))
        if shared[name] == len(critic.weights):
            return name
    return max(shared, key=shared.__getitem__) if any(shared.values()) else domain.default_features
