"""The usual kind of cell: lifetimes of one learner under one critic, exactly as `evaluate` runs them."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fastcritic._support.errors import suggest
from fastcritic.agents import Agent
from fastcritic.critics import provenance
from fastcritic.critics.critic import Critic, RandomCritic
from fastcritic.critics.signals import in_order
from fastcritic.domains.critics import load_critic
from fastcritic.domains.finite.ceilings import lifetimes_needed
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.engine import Cohort, Progress, Recording, curve_steps, simulate
from fastcritic.engine import Lifetimes as Lived
from fastcritic.engine.trials import LIFETIMES, cohorts_of, learner_of
from fastcritic.sweeps.kinds.base import TEST, Job, Outcome, Setting, Setup
from fastcritic.sweeps.kinds.worlds import PARTS, InDomain, critic_content

_TRIAL_STEPS, _TRIAL_LIFETIMES = 2**20, 32


def _score_columns(domain: FiniteDomain) -> dict[str, pa.DataType]:
    """An interval needs the size of a round, where weights make that more than the number of environments."""
    columns = {"fitness": pa.float64(), "environment": pa.int64()}
    return columns | ({"round_size": pa.int64()} if domain.round_size != len(domain.environments) else {})


class Life(Setup):
    def __init__(self, domain: FiniteDomain, critic: Critic | RandomCritic, agent: Agent, curve_points: int) -> None:
        self.domain, self.critic, self.agent, self.curve_points = domain, critic, agent, curve_points
        self.lifetimes = domain.whole_rounds(LIFETIMES)
        self.learner, self.inferred = dict(agent), domain.inferences([agent])
        self.content = {
            "domain": domain.fingerprint,
            "test": domain.test and domain.test.fingerprint,
            "steps": domain.steps,
            "seed": 0,
            "curve_points": curve_points,
            "plugins": provenance.hashes(critic.signals, agent),
            **self.learner,
            **critic_content(domain, critic),
        }
        counts = ["episodes", *(f"{name}_count" for name in domain.events)]
        self.measures = _score_columns(domain) | dict.fromkeys(counts, pa.int64())
        if domain.test:
            self.measures |= {TEST + name: kind for name, kind in _score_columns(domain.test).items()}
        self.bytes_each = 24 * len(domain.features(critic.features).fitness) + 32 * curve_points
        if curve_points:
            self.measures |= {"curve_steps": pa.list_(pa.int64()), "curve": pa.list_(pa.float64())}

    def check(self, lifetimes: int) -> None:
        lifetimes_needed(self.domain, self.domain.steps, lifetimes)

    def effort(self, dials: Mapping[str, Any], lifetimes: int) -> Any:
        return dials.get("steps", self.domain.steps) * self._updates(dials) * (2.0 if self.domain.test else 1.0)

    def _updates(self, dials: Mapping[str, Any]) -> Any:
        """The learner's work in a step. Most dials do not bear on it, and their values are not gone through."""
        highest = {name: np.max(values).item() for name, values in dials.items() if name in self.learner}

        def at(names: Sequence[str], *values: Any) -> int:
            try:
                return max(1, self.agent.model_copy(update=highest | dict(zip(names, values, strict=True))).updates)
            except (ArithmeticError, ValueError):  # the cell will fail, at no cost
                return 1

        bearing = [name for name in highest if at([name], np.min(dials[name]).item()) != at([])]
        if not bearing:
            return at([])
        return np.frompyfunc(functools.partial(at, bearing), len(bearing), 1)(*(dials[name] for name in bearing))

    @functools.cached_property
    def tested(self) -> "Life":
        assert self.domain.test
        return Life(self.domain.test, self.critic, self.agent, 0)

    def refuse(self, name: str) -> str:
        if name.startswith("weights."):
            if isinstance(self.critic, RandomCritic):
                return "A random critic has no weights."
            return f"The critic has no such weight. {suggest(name.partition('.')[2], self.critic.weights)}"
        if name == "features":
            return "The critic has features of its own."
        return f"It is no setting of {self.agent.name} or of {self.domain.name}."

    def agent_at(self, dials: Mapping[str, Any]) -> Agent:
        return self.agent.replace(**{name: value for name, value in dials.items() if name in self.learner})

    def critic_at(self, dials: Mapping[str, Any]) -> Critic | RandomCritic:
        changes: dict[str, dict[str, float]] = {}
        for key, value in dials.items():
            part, dot, name = key.partition(".")
            if dot:
                changes[part] = changes.get(part, getattr(self.critic, part)) | {name: value}
        return self.critic.model_copy(update=changes) if changes else self.critic

    def cohorts(self, jobs: Sequence[Job]) -> Iterator[Cohort]:
        """With short lifetimes Python's share counts, so a cell costs only what sets it apart from its neighbours."""
        names, kind = jobs[0].dials, type(self.agent)
        settings = [name for name in names if name in self.learner]
        kept = {name: getattr(self.agent, name) for name in self.agent.model_fields_set - {"name", *settings}}
        agent_of = functools.cache(lambda *values: kind(**kept, **dict(zip(settings, values, strict=True))))
        if isinstance(self.critic, RandomCritic) or any(name.startswith("signals.") for name in names):
            for _, dials, indices, _ in jobs:
                sizes = dials.get("steps", self.domain.steps), dials.get("seed", 0), indices
                yield from cohorts_of(self.domain, self.critic_at(dials), agent_of(*map(dials.get, settings)), *sizes)
            return

        [first] = cohorts_of(self.domain, self.critic, self.agent, 1, 0, range(1))
        domain, features, _, _, _, _, _, *rest = (getattr(first, each.name) for each in dataclasses.fields(first))
        weights, vector = [name for name in names if "." in name], self.critic.vector(features.names)
        places = [features.names.index(name.partition(".")[2]) for name in weights]

        @functools.cache
        def rewards_of(*values: float) -> NDArray[np.float64]:
            vector.put(places, values)
            return features.rewards(vector)

        for _, dials, indices, _ in jobs:
            rewards, agent = rewards_of(*map(dials.get, weights)), agent_of(*map(dials.get, settings))
            steps, seed = dials.get("steps", domain.steps), dials.get("seed", 0)
            yield Cohort(domain, features, rewards, agent, steps, seed, indices, *rest)


def _cohorts(jobs: Sequence[Job]) -> list[Cohort]:
    by_life = itertools.groupby(jobs, operator.attrgetter("setup"))
    return [cohort for life, own in by_life for cohort in life.cohorts(list(own))]


def _layout(job: Job) -> tuple[int, tuple[str, ...], bool]:
    """What jobs must share to be recorded together: the points of a curve, the events, and whether there is a test."""
    life = job.setup
    points = life.curve_points and min(life.curve_points, job.dials.get("steps", life.domain.steps))
    return points, life.domain.events, life.domain.test is not None


def _scores(jobs: Sequence[Job], lived: Lived) -> dict[str, Any]:
    columns: dict[str, Any] = {"fitness": lived.fitness, "environment": lived.environment}
    if any("round_size" in life.measures for life in {job.setup for job in jobs}):
        sizes = [job.setup.domain.round_size if "round_size" in job.setup.measures else None for job in jobs]
        columns["round_size"] = pa.array(np.repeat(np.array(sizes), [len(job.indices) for job in jobs]), pa.int64())
    return columns


def _rows(jobs: Sequence[Job], threads: int, progress: Progress | None) -> pa.Table:
    (points, events, is_tested), cohorts = _layout(jobs[0]), _cohorts(jobs)
    lived = simulate(cohorts, Recording(points, events=True), threads, progress)
    columns = _scores(jobs, lived) | {"episodes": lived.episodes}
    columns |= {f"{name}_count": counts for name, counts in zip(events, lived.events.T, strict=True)}
    if points:
        starts = np.arange(len(lived.fitness) + 1, dtype=np.int32) * points
        marks = [np.tile(curve_steps(cohort.steps, points), len(cohort.indices)) for cohort in cohorts]
        columns["curve_steps"] = pa.ListArray.from_arrays(starts, np.concatenate(marks))
        columns["curve"] = pa.ListArray.from_arrays(starts, lived.curves.ravel())
    if is_tested:
        tests = [job._replace(setup=job.setup.tested) for job in jobs]
        scores = _scores(tests, simulate(_cohorts(tests), None, threads, progress))
        columns |= {TEST + name: values for name, values in scores.items()}
    return pa.table(columns)


def _numbers(dials: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in dials.items() if isinstance(value, int | float)}


class Lifetimes(InDomain):
    name = "lifetimes"
    families = PARTS

    def __init__(self, given: Mapping[str, Sequence[Any]], folder: Path) -> None:
        super().__init__(given, folder)
        self._signals: dict[str, float] = {}  # those that the spec names, which every critic gets

    def member(self, family: str, name: str) -> str:
        if family == "signals":
            [name] = in_order({name: 0.0})
            self._signals[name] = 0.0
        return super().member(family, name)

    def own_settings(self) -> dict[str, Setting]:
        return {"critic": Setting("critic")}

    def setup(self, values: Mapping[str, Any]) -> Life:
        domain, unused = self.domain(values)
        features = values.get("features")
        if "critic" in values or features is None:
            critic = self.critic(domain, values.get("critic", "naive"), features)
        else:
            critic = load_critic(domain, np.zeros(len(domain.features(features).names)), features)
        if self._signals:
            critic = load_critic(domain, critic.replace(signals=self._signals | critic.signals))
        life = Life(domain, critic, learner_of(domain, critic, values.get("agent")), values.get("curve_points", 0))
        is_vector = isinstance(values.get("critic", []), list | tuple | np.ndarray)
        life.unused = unused | (set() if is_vector else {"features"})
        return life

    @staticmethod
    def run(jobs: Sequence[Job], threads: int, progress: Progress | None) -> Outcome:
        parts = [_rows(list(alike), threads, progress) for _, alike in itertools.groupby(jobs, _layout)]
        return Outcome(pa.concat_tables(parts, promote_options="default"))

    @staticmethod
    def trial(job: Job) -> tuple[Outcome, float]:
        each = float(job.setup.effort(_numbers(job.dials) | {"steps": 1}, 1))
        steps = min(job.dials.get("steps", job.setup.domain.steps), math.ceil(_TRIAL_STEPS / _TRIAL_LIFETIMES / each))
        size = _TRIAL_LIFETIMES * math.ceil(min(_TRIAL_STEPS / steps / each, 4096) / _TRIAL_LIFETIMES)
        brief = job._replace(dials=job.dials | {"steps": steps}, indices=range(size))
        return Lifetimes.run([brief], 1, None), each * steps * size
