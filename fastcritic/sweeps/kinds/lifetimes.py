"""The usual kind of cell: lifetimes of one learner under one critic, exactly as `evaluate` runs them."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fastcritic.agents import Agent
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains.domain import Domain
from fastcritic.engine import Cohort, Progress, Recording, curve_steps, simulate
from fastcritic.errors import suggest
from fastcritic.sweeps.kinds.base import Job, Outcome, Setting, Setup
from fastcritic.sweeps.kinds.worlds import InDomain, critic_content
from fastcritic.trials import cohorts_of, learner_of

WEIGHTS = "weights."
_LIFETIMES = 120
_TRIAL_STEPS, _TRIAL_LIFETIMES = 2**20, 32


class Life(Setup):
    def __init__(self, domain: Domain, critic: Critic | RandomCritic, agent: Agent, curve_points: int) -> None:
        self.domain, self.critic, self.agent, self.curve_points = domain, critic, agent, curve_points
        self.lifetimes = domain.whole_rounds(_LIFETIMES)
        self.learner = dict(agent)
        self.content = {
            "domain": domain.fingerprint,
            "steps": domain.steps,
            "seed": 0,
            "curve_points": curve_points,
            **self.learner,
            **critic_content(domain, critic),
        }
        self.measures = {"fitness": pa.float64(), "environment": pa.int64(), "episodes": pa.int64()}
        self.bytes_each = 24 * len(domain.features(critic.features).fitness) + 32 * curve_points
        if curve_points:
            self.measures |= {"curve_steps": pa.list_(pa.int64()), "curve": pa.list_(pa.float64())}

    def effort(self, dials: Mapping[str, Any], lifetimes: int) -> Any:
        return dials.get("steps", self.domain.steps)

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


def _points(job: Job) -> int:
    return job.setup.curve_points and min(job.setup.curve_points, job.dials.get("steps", job.setup.domain.steps))


def _rows(jobs: Sequence[Job], points: int, threads: int, progress: Progress | None) -> pa.Table:
    cohorts = list(_cohorts(jobs))
    lived = simulate(cohorts, Recording(points), threads, progress)
    columns: dict[str, Any] = {name: getattr(lived, name) for name in ("fitness", "environment", "episodes")}
    if points:
        starts = np.arange(len(lived.fitness) + 1, dtype=np.int32) * points
        marks = [np.tile(curve_steps(cohort.steps, points), len(cohort.indices)) for cohort in cohorts]
        columns["curve_steps"] = pa.ListArray.from_arrays(starts, np.concatenate(marks))
        columns["curve"] = pa.ListArray.from_arrays(starts, lived.curves.ravel())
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
        parts = [_rows(list(alike), points, threads, progress) for points, alike in itertools.groupby(jobs, _points)]
        return Outcome(pa.concat_tables(parts, promote_options="default"))

    @staticmethod
    def trial(job: Job) -> tuple[Outcome, float]:
        steps = min(job.dials.get("steps", job.setup.domain.steps), _TRIAL_STEPS // _TRIAL_LIFETIMES)
        size = min(_TRIAL_STEPS // steps, 4096) // _TRIAL_LIFETIMES * _TRIAL_LIFETIMES
        brief = job._replace(dials=job.dials | {"steps": steps}, indices=range(size))
        return Lifetimes.run([brief], 1, None), steps * size
