"""Experiments that take place in a domain."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from fastcritic._support.errors import InputError, resolve_name
from fastcritic.domains import BUILT_IN, MDP, FiniteDomain, load_domain
from fastcritic.engine import environments_of
from fastcritic.engine.columns import lay_out
from fastcritic.experiments.base import Experiment, RunContext, setting
from fastcritic.experiments.kernels.sampling import Sampler

_samplers: WeakKeyDictionary[MDP, Sampler] = WeakKeyDictionary()


def sampler_of(mdp: MDP) -> Sampler:
    """The tables from which kernels draw an environment's outcomes. They are built once for each environment."""
    if mdp not in _samplers:
        columns = lay_out(mdp, np.zeros_like(mdp.next_state))
        starts = np.flatnonzero(mdp.start)
        slots = columns.outcome.astype(np.int64).ravel()
        address = np.append(columns.addresses, columns.start_address).astype(np.uint32)
        next_state = np.append(mdp.next_state, starts)
        ends = np.append(mdp.ends_episode, np.zeros(len(starts), bool))
        sampler = Sampler(columns.words, columns.detours, slots, address, next_state, mdp.fitness.copy(), ends)
        _samplers[mdp] = sampler
    return _samplers[mdp]


def domain_setting(default: str, purpose: str) -> Any:
    """The field `domain`, with its default and its help."""
    return setting(default, purpose, json_schema_extra={"metavar": "DOMAIN"})


class DomainExperiment(Experiment):
    """An experiment whose `domain` is a key of `own_domains`, or anything that `load_domain` takes."""

    own_domains: ClassVar[Mapping[str, Callable[[], FiniteDomain]]]

    domain: Any

    @functools.cached_property
    def world(self) -> FiniteDomain:
        """The loaded domain."""
        source = self.domain
        if isinstance(source, str) and not set(source) & set(".:/"):  # neither a file nor Gymnasium's
            source = resolve_name("domain", source, [*self.own_domains, *BUILT_IN])
            if source in self.own_domains:
                return self.own_domains[source]()
        if (world := load_domain(source)).changes:
            raise InputError(f"{self.name} needs a world that stays the same, and {world.name} changes within a life.")
        if world.legal is not None:
            raise InputError(
                f"{self.name} needs every action in every state: give {world.name}'s illegal ones an outcome."
            )
        return world

    def environment_of(self, context: RunContext) -> int:
        """The index of the environment that `evaluate` gives a lifetime of the same seed and index."""
        return int(environments_of(self.world, context.seed, range(context.number, context.number + 1))[0])

    def to_data(self) -> dict[str, Any]:
        named = {"domain": self.world.name, "domain_fingerprint": self.world.fingerprint}
        return named | self.model_dump(exclude={"domain"})
