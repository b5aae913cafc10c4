"""Scoring critics: each one over the same lifetimes."""

import dataclasses
import numbers
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from fastcritic._support.errors import InputError
from fastcritic._support.files import claim_folder, freed_if_refused
from fastcritic._support.progress import lifetime_bar
from fastcritic._support.validation import Count, Seed, Settings, Steps, Whole
from fastcritic.agents import Agent, AgentLike
from fastcritic.critics.critic import Critic, RandomCritic
from fastcritic.domains.critics import CriticLike, baselines, load_critic
from fastcritic.domains.finite.ceilings import lifetimes_needed
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.loading import DomainLike, load_domain
from fastcritic.engine import Recording, kept_bytes, simulate, worker_count
from fastcritic.engine.trials import LIFETIMES, cohorts_of, learner_of
from fastcritic.evaluation.report import Report, Result, evaluation_settings
from fastcritic.evaluation.statistics import FURTHER_STEPS, sample_sizes

Critics: TypeAlias = CriticLike | Iterable[CriticLike] | Mapping[str, CriticLike] | None

_CURVE_POINTS = 100
_CURVE_VALUES = 10**7  # above this many, curves are kept only on request
_FURTHER_BYTES = 2**28  # the most that the records of added lifetimes may take


class _Request(Settings):
    lifetimes: Count | None
    steps: Steps
    seed: Seed
    curve_points: Annotated[Whole, Field(ge=0, le=1_000_000)] | None


def evaluate(
    domain: DomainLike,
    critics: Critics = None,
    *,
    lifetimes: int | None = None,
    steps: int | None = None,
    episodes: int | None = None,
    agent: AgentLike = None,
    seed: int = 0,
    features: str | None = None,
    curve_points: int | None = None,
    visits: bool = False,
    q: bool = False,
    trajectories: bool = False,
    events: bool = True,
    test: bool = True,
    jobs: int | None = None,
    progress: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> Report:
    """Run every critic over the same environments and random draws.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        critics: A name, a file, a `Critic` or a vector of weights on `features`; a list of these; or a mapping
            from labels to them. By default, plain fitness and the domain's hand-made critics.
        lifetimes: For each critic. By default 120 in whole rounds of the environments, or more if scores are skewed.
        steps, episodes: The length of a lifetime, in one or the other. By default, the domain's.
        agent: A learner; or a learner's name or a mapping of settings, which amend the default one.
        curve_points: How often to note the fitness so far. By default 100 times, or never in a very large run.
        visits, q, trajectories: Also keep each lifetime's state visits, final Q, or every step.
        events: Count the domain's events, if it has any.
        test: Also score the critics on the held-out environments, if there are any, as `report.test`.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        out: A folder for the tables, the figure and the settings.
    """
    domain, jobs = load_domain(domain, episodes=episodes), worker_count(jobs)
    request = _Request(
        lifetimes=lifetimes, steps=domain.steps if steps is None else steps, seed=seed, curve_points=curve_points
    )
    chosen = _labelled(domain, critics, features)
    learners = {label: learner_of(domain, critic, agent) for label, critic in chosen.items()}
    first, points = request.lifetimes or domain.whole_rounds(LIFETIMES), request.curve_points
    record = Recording(
        curve_points_for(domain, request.steps, first * len(chosen), points), visits, q, trajectories, events
    )
    sizes = request.lifetimes, request.steps, request.seed
    settings = evaluation_settings(domain, chosen, learners, *sizes)
    folder = None if out is None else claim_folder(out, settings)
    with freed_if_refused(folder):
        comparison = Comparison(chosen, learners, request.steps, request.seed, record, jobs, progress)
        report = comparison.report(domain, first, None if request.lifetimes else FURTHER_STEPS, test)
    report = dataclasses.replace(report, settings=settings)
    if folder:
        report.save(folder)
    return report


def curve_points_for(domain: FiniteDomain, steps: int, lifetimes: int, asked: int | None = None) -> int:
    if asked is None:
        asked = _CURVE_POINTS if lifetimes * _CURVE_POINTS <= _CURVE_VALUES else 0
    return min(asked, domain.episodes or steps)


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Critics, each with its learner, that are to live the same lifetimes."""

    critics: Mapping[str, Critic | RandomCritic]
    learners: Mapping[str, Agent]
    steps: int
    seed: int
    record: Recording
    jobs: int | None
    progress: bool

    def report(self, domain: FiniteDomain, lifetimes: int, further_steps: float | None, test: bool = True) -> Report:
        """Unless `further_steps` is None, lifetimes are added until the intervals can be trusted, or until they are
        four times as many and would take more steps than that."""
        needed = lifetimes_needed(domain, self.steps, lifetimes)
        tested = self.report(domain.test, lifetimes, further_steps) if test and domain.test else None
        first = domain.whole_rounds(max(lifetimes, needed)) if further_steps else lifetimes
        report = self._live(domain, range(first))
        for size in sample_sizes(first, self._most_lifetimes(domain, first, further_steps)) if further_steps else ():
            if not report.unsettled(again=report.n_lifetimes > first):
                break
            report = report.joined(self._live(domain, range(report.n_lifetimes, size)))
        return dataclasses.replace(report, test=tested, seconds=report.seconds + (tested.seconds if tested else 0))

    def _most_lifetimes(self, domain: FiniteDomain, first: int, further_steps: float) -> float:
        steps = self.steps * sum(learner.updates for learner in self.learners.values())
        kept = len(self.critics) * kept_bytes(domain, self.steps, self.record)
        return min(max(4 * first, further_steps / steps), _FURTHER_BYTES / max(kept, 1))

    def _live(self, domain: FiniteDomain, indices: range) -> Report:
        cohorts = [
            cohort
            for label, critic in self.critics.items()
            for cohort in cohorts_of(domain, critic, self.learners[label], self.steps, self.seed, indices)
        ]
        count, doing = len(indices), "Testing" if domain.is_test else "Evaluating"
        began = time.perf_counter()
        with lifetime_bar(doing, count * len(self.critics), self.steps, self.progress) as advance:
            lived = simulate(cohorts, self.record, self.jobs, advance)
        seconds = time.perf_counter() - began
        results = {
            label: Result.cut_from(lived, slice(at * count, (at + 1) * count), domain, critic, self.learners[label])
            for at, (label, critic) in enumerate(self.critics.items())
        }
        return Report(domain, self.steps, self.seed, results, seconds)


def _is_one_critic(critics: Any) -> bool:
    if isinstance(critics, str | Critic | RandomCritic) or not isinstance(critics, Iterable):
        return True
    if isinstance(critics, np.ndarray):
        return critics.ndim < 2
    entries = list(critics.values() if isinstance(critics, Mapping) else critics)
    return bool(entries) and all(isinstance(entry, numbers.Real) for entry in entries)


def _labelled(domain: FiniteDomain, critics: Any, features: str | None) -> dict[str, Critic | RandomCritic]:
    if critics is None:
        critics = baselines(domain)
    elif hasattr(critics, "__next__"):
        critics = list(critics)
    if _is_one_critic(critics):
        critics = [critics]
    pairs = critics.items() if isinstance(critics, Mapping) else [(_label(critic), critic) for critic in critics]
    labelled: dict[str, Critic | RandomCritic] = {}
    for position, (given, critic) in enumerate(pairs, 1):
        label = str(given)
        while label in labelled:
            label = f"{label} {position}"
        labelled[label] = load_critic(domain, critic, features)
    if not labelled:
        raise InputError("There is no critic to evaluate.")
    return labelled


def _label(critic: Any) -> str:
    return str(Path(critic)) if isinstance(critic, str | os.PathLike) else "critic"
