"""The alias columns of several domains, end to end, so that their lifetimes can share lanes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fastcritic._support.errors import InputError
from fastcritic.engine.buffers import lane_length
from fastcritic.engine.cohort import Cohort, deal_environments
from fastcritic.engine.columns import check_size, columns_of, event_kinds_of
from fastcritic.kernels import layout
from fastcritic.kernels.layout import Lifespan, World


def firsts_of(sizes: Sequence[int] | NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each of some blocks begins, if they lie end to end."""
    return np.cumsum(sizes) - sizes


class JoinedWorlds:
    """Each distinct domain and feature set of some cohorts is one *part*."""

    def __init__(self, cohorts: Sequence[Cohort], lifespan: Lifespan) -> None:
        keys = [(cohort.domain, cohort.features) for cohort in cohorts]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        self.part_of_cohort = np.array([numbers[key] for key in keys])
        self.domains = [domain for domain, _ in numbers]
        self.columns = [columns_of(*key) for key in numbers]
        self.first_column = firsts_of([len(each.words) for each in self.columns])
        n_kinds = np.repeat([each.rewards.shape[-1] for each in cohorts], [each.n_configurations for each in cohorts])
        self.first_kind = firsts_of(n_kinds)  # by configuration

        counts = [each.links.shape[1] for each in self.columns]
        self.first_link = firsts_of(counts)
        self.links = np.concatenate([each.links for each in self.columns], axis=1)  # (field, environment)
        self.links[layout.COLUMNS] += np.repeat(self.first_column, counts).astype(np.uint32)
        if lifespan.sums_returns and not lifespan.episodes:  # no episode outlasts a lifetime
            limits = self.links[layout.TIME_LIMIT]
            limits[(limits == 0) | (limits > lifespan.steps)] = lifespan.steps

        episodic = any(each.episodic for each in self.columns)
        self.world = World(self._words(), _payoffs(cohorts), np.empty(0, np.uint32), self._legal(), episodic, lifespan)
        self.n_event_kinds = 0

    def _legal(self) -> NDArray[np.uint32]:
        """The flags of legal actions, each environment's as long as a lane's Q. This also links to them."""
        tables = [table for domain in self.domains if domain.legal is not None for table in domain.legal]
        if not tables:
            return np.empty(0, np.uint32)
        flags = np.ones((len(tables), lane_length(max(table.size for table in tables))), np.uint32)
        for own, table in zip(flags, tables, strict=True):
            own[: table.size] = table.ravel()
        self.links[layout.LEGAL] = np.arange(0, flags.size, flags.shape[1])
        return flags.ravel()

    def _words(self) -> NDArray[np.uint32]:
        if len(self.columns) == 1:  # a copy may be hundreds of megabytes
            return self.columns[0].words
        check_size(sum(len(each.words) for each in self.columns))
        return np.concatenate([each.words for each in self.columns])

    def deal(self, part: NDArray[np.int64], seeds: NDArray[np.uint64]) -> NDArray[np.int64]:
        """The environment of each lifetime, given its part, and its seed and index in two rows."""
        sizes, turn = np.array([domain.round_size for domain in self.domains]), np.zeros(len(part), np.int64)
        for size in set(sizes.tolist()) - {1}:
            dealt = sizes[part] == size
            turn[dealt] = deal_environments(size, *seeds[:, dealt])
        return np.concatenate([domain.deck for domain in self.domains])[firsts_of(sizes)[part] + turn]

    def count_events(self) -> None:
        """Let kernels count the events of those domains that have any."""
        if any(domain.events for domain in self.domains):
            kinds = np.concatenate(list(map(event_kinds_of, self.domains, self.columns)))
            self.world = self.world._replace(event_kinds=kinds)
            self.n_event_kinds = max(len(domain.event_kinds.flags) for domain in self.domains)


def _payoffs(cohorts: Sequence[Cohort]) -> NDArray[np.float64]:
    if (size := sum(cohort.rewards.size for cohort in cohorts)) >= 2**31:
        raise InputError("The critics of one batch hold over 2**31 rewards: run fewer at a time.")
    payoffs = np.empty((size, 2))
    np.concatenate([cohort.rewards.ravel() for cohort in cohorts], out=payoffs[:, 0])
    np.concatenate([each.features.fitness for each in cohorts for _ in range(each.n_configurations)], out=payoffs[:, 1])
    return payoffs
