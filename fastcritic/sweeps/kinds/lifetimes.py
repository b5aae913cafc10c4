"""The usual kind of cell: lifetimes of one learner under one critic, exactly as `evaluate` runs them."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastcritic.agents import Agent
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains.domain import Domain
from fastcritic.engine import Cohort, Progress, Recording, curve_steps, simulate
from fastcritic.engine import Lifetimes as Lived
from fastcritic.errors import suggest
from fastcritic.sweeps.kinds.base import TEST, Job, Outcome, Setting, Setup
from fastcritic.sweeps.kinds.worlds import InDomain, critic_content
from fastcritic.trials import cohorts_of, learner_of

WEIGHTS = "weights."
_LIFETIMES = 120
_TRIAL_STEPS, _TRIAL_LIFETIMES = 2**20, 32


def _score_columns(domain: Domain) -> dict[str, pa.DataType]:
    """An interval needs the size of a round, where weights make that more than the number of environments."""
    columns = {"fitness": pa.float64(), "environment": pa.int64()}
    return columns | ({"round_size": pa.int64()} if domain.round_size != len(domain.environments) else {})


class Life(Setup):
    def __init__(self, domain: Domain, critic: Critic | RandomCritic, agent: Agent, curve_points: int) -> None:
        self.domain, self.critic, self.agent, self.curve_points = domain, critic, agent, curve_points
        self.lifetimes = domain.whole_rounds(_LIFETIMES)
        self.learner = dict(agent)
        self.content = {
            "domain": domain.fingerprint,
            "test": domain.test and domain.test.fingerprint,
            "steps": domain.steps,
            "seed": 0,
            "curve_points": curve_points,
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

    def effort(self, dials: Mapping[str, Any], lifetimes: int) -> Any:
        return dials.get("steps", self.domain.steps) * (2.0 if self.domain.test else 1.0)

    @functools.cached_property
    def tested(self) -> "Life":
        assert self.domain.test
        return Life(self.domain.test, self.critic, self.agent, 0)

    def refuse(self, name: str) -> str:
        if name.startswith(WEIGHTS):
            names = [key.removeprefix(WEIGHTS) for key in self.content if key.startswith(WEIGHTS)]
            hint = suggest(name.removeprefix(WEIGHTS), names) if names else "A random critic has none."
            return f"The critic has no such weight. {hint}"
        if name == "features":
            return "The critic has features of its own."
        return f"It is no setting of {self.agent.name} or of {self.domain.name}."

    def agent_at(self, dials: Mapping[str, Any]) -> Agent:
        changes = {name: dials[name] for name in dials.keys() & self.learner.keys()}
        return type(self.agent)(**self.learner | changes) if changes else self.agent

    def critic_at(self, dials: Mapping[str, Any]) -> Critic | RandomCritic:
        changes = {name.removeprefix(WEIGHTS): value for name, value in dials.items() if name.startswith(WEIGHTS)}
        if not changes or isinstance(self.critic, RandomCritic):
            return self.critic
        return self.critic.model_copy(update={"weights": self.critic.weights | changes})


def _cohorts(jobs: Sequence[Job]) -> Iterator[Cohort]:
    """With short lifetimes Python's share counts, so neighbours share the learners and rewards that they can."""
    agents: dict[Any, Agent] = {}
    paid: dict[Any, Cohort] = {}
    last = None
    for life, dials, indices, _ in jobs:
        if life is not last:
            last, own = life, [name for name in dials if name in life.learner]
            weights = [name for name in dials if "." in name]
        steps, seed = dials.get("steps", life.domain.steps), dials.get("seed", 0)
        if (key := (life, *map(dials.get, own))) not in agents:
            agents[key] = life.agent_at(dials)
        agent, key = agents[key], (life, *map(dials.get, weights))
        if key in paid:
            yield dataclasses.replace(paid[key], agent=agent, steps=steps, seed=seed, indices=indices)
            continue
        for cohort in cohorts_of(life.domain, life.critic_at(dials), agent, steps, seed, indices):
            if isinstance(life.critic, Critic):
                paid[key] = cohort
            yield cohort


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
    (points, events, is_tested), cohorts = _layout(jobs[0]), list(_cohorts(jobs))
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
        scores = _scores(tests, simulate(list(_cohorts(tests)), None, threads, progress))
        columns |= {TEST + name: values for name, values in scores.items()}
    return pa.table(columns)


class Lifetimes(InDomain):
    name = "lifetimes"
    families = ("weights",)

    def own_settings(self) -> dict[str, Setting]:
        return {"critic": Setting("critic")}

    def setup(self, values: Mapping[str, Any]) -> Life:
        domain, unused = self.domain(values)
        features = values.get("features")
        if "critic" in values or features is None:
            critic = self.critic(domain, values.get("critic", "naive"), features)
        else:
            critic = domain.critic(np.zeros(len(domain.features(features).names)), features)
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
        steps = min(job.dials.get("steps", job.setup.domain.steps), _TRIAL_STEPS // _TRIAL_LIFETIMES)
        size = min(_TRIAL_STEPS // steps, 4096) // _TRIAL_LIFETIMES * _TRIAL_LIFETIMES
        brief = job._replace(dials=job.dials | {"steps": steps}, indices=range(size))
        return Lifetimes.run([brief], 1, None), job.setup.effort(brief.dials, size) * size
