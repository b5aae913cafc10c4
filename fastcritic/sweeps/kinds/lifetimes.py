"""The usual kind of cell: lifetimes of one learner under one critic, exactly as `evaluate` runs them."""

import dataclasses
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from fastcritic._support.errors import suggest
from fastcritic.agents import Agent, Decay
from fastcritic.critics import Critic, RandomCritic, in_order, provenance
from fastcritic.domains import AnyDomain, FiniteDomain, critic_features, lifetimes_needed, load_critic
from fastcritic.engine import AnyCohort, Cohort, Lifetimes, Progress, Recording, curve_steps, simulate
from fastcritic.engine.cohort import (
    cohorts_of,
    default_lifetimes,
    is_expensive,
    learner_of,
    variable_settings,
    world_updates,
)
from fastcritic.sweeps.kinds.base import TEST, CellTemplate, Chunk, Measurements, SpecSetting
from fastcritic.sweeps.kinds.in_domain import PARTS, DomainCells, critic_content

_TIMING_STEPS, _TIMING_LIFETIMES, _TIMING_EXPENSIVE_STEPS = 2**20, 32, 2**12


def _score_columns(domain: AnyDomain) -> dict[str, pa.DataType]:
    """The columns of a score. An interval needs `round_size` too, if environments have unequal weights."""
    columns = {"fitness": pa.float64(), "environment": pa.int64()}
    return columns | ({"round_size": pa.int64()} if domain.round_size != len(domain.environments) else {})


class LifetimeTemplate(CellTemplate):
    """A domain, a critic and a learner."""

    def __init__(self, domain: AnyDomain, critic: Critic | RandomCritic, agent: Agent, curve_points: int) -> None:
        self.domain, self.critic, self.agent, self.curve_points = domain, critic, agent, curve_points
        self.lifetimes = default_lifetimes(domain, agent)
        self.learner, self.inferred = dict(agent), domain.inferences([agent])
        self._settings = variable_settings(agent)
        self.content = {
            "domain": domain.fingerprint,
            "test": domain.test and domain.test.fingerprint,
            "steps": domain.steps,
            "seed": 0,
            "curve_points": curve_points,
            "plugins": provenance.hashes(critic.signals, agent),
            **self.learner,
            **({"lifetimes_version": agent.lifetimes_version} if agent.lifetimes_version else {}),
            **critic_content(domain, critic),
        }
        counts = ["episodes", *(f"{name}_count" for name in domain.events)]
        self.measures = _score_columns(domain) | dict.fromkeys(counts, pa.int64())
        if domain.test:
            self.measures |= {TEST + name: kind for name, kind in _score_columns(domain.test).items()}
        n_kinds = len(critic_features(domain, critic).fitness) if isinstance(domain, FiniteDomain) else 1
        self.bytes_each = 24 * n_kinds + 32 * curve_points
        if curve_points:
            self.measures |= {"curve_steps": pa.list_(pa.int64()), "curve": pa.list_(pa.float64())}

    def check(self, lifetimes: int) -> None:
        if isinstance(self.domain, FiniteDomain):
            lifetimes_needed(self.domain, self.domain.steps, lifetimes)

    def effort(self, overrides: Mapping[str, Any], lifetimes: int) -> Any:
        each = self._updates(overrides) + world_updates(self.domain, self.agent)
        return overrides.get("steps", self.domain.steps) * each * (2.0 if self.domain.test else 1.0)

    def _updates(self, overrides: Mapping[str, Any]) -> Any:
        """The learner's updates in a step, for each cell. Only overrides that affect them are gone through."""
        highest = {name: np.max(values).item() for name, values in overrides.items() if name in self.learner}

        def at(names: Sequence[str], *values: Any) -> int:
            try:
                return max(1, self.agent.model_copy(update=highest | dict(zip(names, values, strict=True))).updates)
            except (ArithmeticError, ValueError):  # the cell will fail, at no cost
                return 1

        relevant = [name for name in highest if at([name], np.min(overrides[name]).item()) != at([])]
        if not relevant:
            return at([])
        return np.frompyfunc(functools.partial(at, relevant), len(relevant), 1)(*(overrides[name] for name in relevant))

    @functools.cached_property
    def tested(self) -> "LifetimeTemplate":
        """The same in the domain's held-out environments."""
        assert self.domain.test
        return LifetimeTemplate(self.domain.test, self.critic, self.agent, 0)

    def why_unused(self, name: str) -> str:
        if name.startswith("weights."):
            if isinstance(self.critic, RandomCritic):
                return "A random critic has no weights."
            return f"The critic has no such weight. {suggest(name.partition('.')[2], self.critic.weights)}"
        if name == "features":
            return "The critic has features of its own."
        return f"It is no setting of {self.agent.name} or of {self.domain.name}."

    def agent_at(self, overrides: Mapping[str, Any]) -> Agent:
        """The learner with a cell's overrides."""
        return self.agent.replace(**{name: value for name, value in overrides.items() if name in self.learner})

    def critic_at(self, overrides: Mapping[str, Any]) -> Critic | RandomCritic:
        """The critic with a cell's overrides."""
        changes: dict[str, dict[str, float]] = {}
        for key, value in overrides.items():
            part, dot, name = key.partition(".")
            if dot:
                changes[part] = changes.get(part, getattr(self.critic, part)) | {name: value}
        return self.critic.model_copy(update=changes) if changes else self.critic

    def _extent(self, chunk: Chunk) -> tuple[int, int, range]:
        """A chunk's steps, seed and lifetimes."""
        return chunk.overrides.get("steps", self.domain.steps), chunk.overrides.get("seed", 0), chunk.indices

    def variable(self, overrides: Mapping[str, Any]) -> set[str]:
        """The overrides in which cells may differ and yet be one cohort. With short lifetimes, Python's time counts."""
        if not (self._settings and isinstance(self.domain, FiniteDomain) and isinstance(self.critic, Critic)):
            return set()
        settings = self._settings - {"gamma"} if "trace_decay" in overrides else self._settings
        names = (name for name, value in overrides.items() if not isinstance(value, Decay))
        return {name for name in names if name in settings or name == "seed" or "." in name}

    def cohorts(self, chunks: Sequence[Chunk]) -> Iterator[Cohort]:
        """The cohorts of chunks that differ at most in what is `variable`."""
        names = self.variable(chunks[0].overrides) if chunks[1:] else ()
        columns = {name: [chunk.overrides[name] for chunk in chunks] for name in names}
        if any(Decay in set(map(type, values)) for values in columns.values()):
            columns = {}
        for chunk in chunks[:1] if columns else chunks:
            critic, agent = self.critic_at(chunk.overrides), self.agent_at(chunk.overrides)
            for cohort in cohorts_of(self.domain, critic, agent, *self._extent(chunk)):
                yield self._varied(cohort, chunks, columns) if columns else cohort

    def _varied(self, cohort: Cohort, chunks: Sequence[Chunk], columns: Mapping[str, list[Any]]) -> Cohort:
        """The first chunk's cohort, with a configuration for each chunk."""
        critic, features = self.critic_at(chunks[0].overrides), cohort.features
        assert isinstance(critic, Critic)
        varied = {name: np.array(values, np.uint64 if name == "seed" else float) for name, values in columns.items()}
        for end in (np.min, np.max):  # the spec's check asks only that a value suits some learner
            self.agent_at(chunks[0].overrides | {name: end(values).item() for name, values in varied.items()})
        rewards = np.broadcast_to(cohort.rewards, (len(chunks), len(cohort.rewards)))
        if weights := [name for name in columns if name.startswith("weights.")]:
            vectors = np.tile(critic.vector(features.names), (len(chunks), 1))
            for name in weights:
                vectors[:, features.names.index(name.partition(".")[2])] = varied.pop(name)
            rewards = features.rewards(vectors)
        return dataclasses.replace(cohort, rewards=rewards, varied=varied)


def _alike(chunks: Sequence[Chunk]) -> list[list[int]]:
    """The places of the chunks, in groups that may be one cohort."""
    groups, shared = defaultdict(list), {}
    for at, (template, overrides, indices, _) in enumerate(chunks):
        if template not in shared:
            shared[template] = list(overrides.keys() - template.variable(overrides))
        groups[template, indices, *map(overrides.get, shared[template])].append(at)
    return list(groups.values())


def _layout(group: Sequence[Chunk]) -> tuple[int, tuple[str, ...], bool]:
    """What groups must share to be recorded together: the points of a curve, the events, and whether to test."""
    template, overrides = group[0].template, group[0].overrides
    points = template.curve_points and min(template.curve_points, overrides.get("steps", template.domain.steps))
    return points, template.domain.events, template.domain.test is not None


def _scores(cohorts: Sequence[AnyCohort], lived: Lifetimes) -> dict[str, Any]:
    columns: dict[str, Any] = {"fitness": lived.fitness, "environment": lived.environment}
    uneven = {domain for domain in {each.domain for each in cohorts} if "round_size" in _score_columns(domain)}
    if uneven:
        sizes = np.array([each.domain.round_size if each.domain in uneven else None for each in cohorts])
        columns["round_size"] = pa.array(np.repeat(sizes, [each.size for each in cohorts]), pa.int64())
    return columns


def _rows(groups: Sequence[Sequence[Chunk]], threads: int, progress: Progress | None) -> pa.Table:
    points, events, is_tested = _layout(groups[0])
    cohorts = [cohort for group in groups for cohort in group[0].template.cohorts(group)]
    lived = simulate(cohorts, Recording(points, events=True), threads, progress)
    columns = _scores(cohorts, lived) | {"episodes": lived.episodes}
    columns |= {f"{name}_count": counts for name, counts in zip(events, lived.events.T, strict=True)}
    if points:
        starts = np.arange(len(lived.fitness) + 1, dtype=np.int32) * points
        marks = [np.tile(curve_steps(cohort.steps, points), cohort.size) for cohort in cohorts]
        columns["curve_steps"] = pa.ListArray.from_arrays(starts, np.concatenate(marks))
        columns["curve"] = pa.ListArray.from_arrays(starts, lived.curves.ravel())
    if is_tested:
        tests = [cohort for group in groups for cohort in group[0].template.tested.cohorts(group)]
        scores = _scores(tests, simulate(tests, None, threads, progress))
        columns |= {TEST + name: values for name, values in scores.items()}
    return pa.table(columns)


class LifetimeCells(DomainCells):
    """The cells of a spec that has a domain and asks for no search."""

    name = "lifetimes"
    families = PARTS

    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        super().__init__(given, folder)
        self.settings["critic"] = SpecSetting("critic")
        self._signals: dict[str, float] = {}  # those that the spec names, which every critic gets

    def member(self, family: str, name: str) -> str:
        if family == "signals":
            [name] = in_order({name: 0.0})
            self._signals[name] = 0.0
        return super().member(family, name)

    def template(self, values: Mapping[str, Any]) -> LifetimeTemplate:
        domain, unused = self.domain(values)
        features = values.get("features")
        if "critic" in values or features is None:
            critic = self.critic(domain, values.get("critic", "naive"), features)
        else:
            critic = load_critic(domain, np.zeros(len(domain.feature_names(features))), features)
        if self._signals:
            critic = load_critic(domain, critic.replace(signals=self._signals | critic.signals))
        agent = learner_of(domain, critic, values.get("agent"))
        template = LifetimeTemplate(domain, critic, agent, values.get("curve_points", 0))
        is_vector = isinstance(values.get("critic", []), list | tuple | np.ndarray)
        template.unused = unused | (set() if is_vector else {"features"})
        return template

    @staticmethod
    def run(chunks: Sequence[Chunk], threads: int, progress: Progress | None) -> Measurements:
        places = _alike(chunks)
        groups, order = ([chunks[at] for at in own] for own in places), np.concatenate(places)
        parts = [_rows(list(alike), threads, progress) for _, alike in itertools.groupby(groups, _layout)]
        chunk_of_row = np.repeat(order, np.array([len(chunk.indices) for chunk in chunks])[order])
        rows = pa.concat_tables(parts, promote_options="default")
        return Measurements(rows.take(np.argsort(chunk_of_row, kind="stable")))

    @staticmethod
    def timing_run(chunk: Chunk) -> tuple[Measurements, float]:
        numbers = {name: value for name, value in chunk.overrides.items() if isinstance(value, int | float)}
        each = float(chunk.template.effort(numbers | {"steps": 1}, 1))
        if is_expensive(chunk.template.domain, chunk.template.agent):  # one life, long enough to train in
            steps = min(chunk.overrides.get("steps", chunk.template.domain.steps), _TIMING_EXPENSIVE_STEPS)
            short = chunk._replace(overrides=chunk.overrides | {"steps": steps}, indices=range(1))
            return LifetimeCells.run([short], 1, None), each * steps
        most_steps = math.ceil(_TIMING_STEPS / _TIMING_LIFETIMES / each)
        steps = min(chunk.overrides.get("steps", chunk.template.domain.steps), most_steps)
        size = _TIMING_LIFETIMES * math.ceil(min(_TIMING_STEPS / steps / each, 4096) / _TIMING_LIFETIMES)
        short = chunk._replace(overrides=chunk.overrides | {"steps": steps}, indices=range(size))
        return LifetimeCells.run([short], 1, None), each * steps * size
