"""Scoring critics: each one over the same lifetimes."""

import dataclasses
import numbers
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from fastcritic._support.errors import InputError
from fastcritic._support.files import claimed
from fastcritic._support.progress import lifetime_bar
from fastcritic._support.results import checked_formats
from fastcritic._support.validation import Count, Seed, Settings, Steps, Whole
from fastcritic.agents import Agent, AgentLike
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains import AnyDomain, DomainLike, FiniteDomain, lifetimes_needed, load_any_domain, run_settings
from fastcritic.domains.critics import CriticLike, baselines, load_critic
from fastcritic.engine import Lifetimes, Recording, kept_bytes, simulate, worker_count
from fastcritic.engine.cohort import cohorts_of, default_lifetimes, is_expensive, learner_of
from fastcritic.evaluation.report import Report, Result
from fastcritic.evaluation.statistics import FURTHER_STEPS, sample_sizes

Critics: TypeAlias = CriticLike | Iterable[CriticLike] | Mapping[str, CriticLike] | None

_CURVE_POINTS = 100
_CURVE_VALUES = 10**7  # above this many, curves are kept only on request
_FURTHER_BYTES = 2**28  # the most that the records of added lifetimes may take
_ARRAYS = ("fitness", "environment", "episodes", "steps", "curves", "visits", "q")  # of a `Result`


class RunArguments(Settings):
    """The validated arguments that say which lifetimes to simulate."""

    lifetimes: Count | None
    steps: Steps
    seed: Seed


class _EvaluateArguments(RunArguments):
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
    formats: Sequence[str] = (),
) -> Report:
    """Score critics over the same environments and random draws.

    Args:
        domain: A domain, or anything that `fastcritic.domain` takes.
        critics: A name, a file, a `Critic` or a vector of weights on `features`; a list of these; or a mapping
            from labels to them. By default, plain fitness and the domain's hand-made critics.
        lifetimes: For each critic. By default 120 in whole rounds of the environments, or more if scores are skewed;
            but 16 for a learner that trains networks, or a simulator that is stepped in Python.
        steps: The length of a lifetime. By default, the domain's.
        episodes: The length of a lifetime in episodes, in place of `steps`.
        agent: A learner; or a learner's name or a mapping of settings, which amend the default one.
        seed: With a lifetime's index, it fixes the environment and every random draw.
        features: The feature set of critics that are given as vectors. By default, the domain's.
        curve_points: How often to record the fitness so far. By default 100 times, or never in a very large run.
        visits: Keep each lifetime's count of steps from each state.
        q: Keep each lifetime's final action values.
        trajectories: Keep every step of each lifetime.
        events: Count the domain's events, if it has any.
        test: Also score the critics on the held-out environments, if there are any, as `report.test`.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        progress: Show a progress bar on stderr.
        out: A folder for the tables, the figure and the settings.
        formats: More formats for that folder: any of "pdf", "svg" and "tex".

    Returns:
        Each critic's lifetimes, with their means, intervals and paired differences.
    """
    domain, jobs, formats = load_any_domain(domain, episodes=episodes), worker_count(jobs), checked_formats(formats)
    steps = domain.steps if steps is None else steps
    asked = _EvaluateArguments(lifetimes=lifetimes, steps=steps, seed=seed, curve_points=curve_points)
    chosen = labelled(domain, critics, features)
    learners = {label: learner_of(domain, critic, agent) for label, critic in chosen.items()}
    first = asked.lifetimes or min(default_lifetimes(domain, each) for each in learners.values())
    points = curve_points_for(domain, asked.steps, first * len(chosen), asked.curve_points)
    record = Recording(points, visits, q, trajectories, events)
    stored = {label: critic.replace(agent=learners[label]).to_data() for label, critic in chosen.items()}
    settings = run_settings("evaluate", domain, critics=stored, **asked.model_dump(exclude={"curve_points"}))
    with claimed(out, settings) as folder:
        comparison = Comparison(chosen, learners, asked.steps, asked.seed, record, jobs, progress)
        report = comparison.report(domain, first, None if asked.lifetimes else FURTHER_STEPS, test)
    report.settings = settings
    if folder:
        report.save(folder, formats)
    return report


def curve_points_for(domain: AnyDomain, steps: int, lifetimes: int, asked: int | None = None) -> int:
    """How many points of each learning curve to record, for so many lifetimes in all, if `asked` were wanted."""
    if asked is None:
        asked = _CURVE_POINTS if lifetimes * _CURVE_POINTS <= _CURVE_VALUES else 0
    return min(asked, domain.episodes or steps)


@dataclasses.dataclass(frozen=True)
class Comparison:
    """Critics, each with its learner under the same label, that are to be run on the same lifetimes."""

    critics: Mapping[str, Critic | RandomCritic]
    learners: Mapping[str, Agent]
    steps: int
    seed: int
    record: Recording
    jobs: int | None
    progress: bool

    def report(self, domain: AnyDomain, lifetimes: int, further_steps: float | None, test: bool = True) -> Report:
        """Simulate every critic, and return the report.

        Args:
            domain: The domain to run them in.
            lifetimes: How many to start with, for each critic.
            further_steps: None adds no lifetimes. Otherwise they are added until the intervals can be trusted, or until
                they are both four times as many and more steps than this.
            test: Whether to run the held-out environments too.
        """
        needed = lifetimes_needed(domain, self.steps, lifetimes) if isinstance(domain, FiniteDomain) else 0
        tested = self.report(domain.test, lifetimes, further_steps) if test and domain.test else None
        first = domain.whole_rounds(max(lifetimes, needed)) if further_steps else lifetimes
        report = self._simulate(domain, range(first))
        for size in sample_sizes(first, self._most_lifetimes(domain, first, further_steps)) if further_steps else ():
            if not report.unsettled(again=report.n_lifetimes > first):
                break
            more = self._simulate(domain, range(report.n_lifetimes, size))
            results = {label: _joined(result, more.results[label]) for label, result in report.results.items()}
            report = Report(domain, self.steps, self.seed, results, report.seconds + more.seconds)
        if tested:  # in place, since a copy would compute its estimates again
            report.test = tested
            report.seconds += tested.seconds
        return report

    def _most_lifetimes(self, domain: AnyDomain, first: int, further_steps: float) -> float:
        if any(is_expensive(domain, learner) for learner in self.learners.values()):
            return first
        steps = self.steps * sum(learner.updates for learner in self.learners.values())
        kept = len(self.critics) * kept_bytes(domain, self.steps, self.record)
        return min(max(4 * first, further_steps / steps), _FURTHER_BYTES / max(kept, 1))

    def _simulate(self, domain: AnyDomain, indices: range) -> Report:
        cohorts = [
            cohort
            for label, critic in self.critics.items()
            for cohort in cohorts_of(domain, critic, self.learners[label], self.steps, self.seed, indices)
        ]
        count = len(indices)
        title = "Testing" if domain.is_test else "Evaluating"
        began = time.perf_counter()
        with lifetime_bar(title, count * len(self.critics), self.steps, self.progress) as advance:
            lifetimes = simulate(cohorts, self.record, self.jobs, advance)
        seconds = time.perf_counter() - began
        results = {
            label: self._result(domain, label, lifetimes, slice(index * count, (index + 1) * count))
            for index, label in enumerate(self.critics)
        }
        return Report(domain, self.steps, self.seed, results, seconds)

    def _result(self, domain: AnyDomain, label: str, lifetimes: Lifetimes, own: slice) -> Result:
        """One critic's part of all the lifetimes that were simulated."""
        fields: dict[str, Any] = {name: np.asarray(getattr(lifetimes, name)[own]) for name in _ARRAYS}
        fields["trajectories"] = lifetimes.trajectories[own]
        fields["events"] = dict(zip(domain.events, lifetimes.events[own].T, strict=False))
        return Result(self.critics[label], self.learners[label], round_size=domain.round_size, **fields)


def _joined(first: Result, more: Result) -> Result:
    """The lifetimes of `first`, followed by those of `more`."""
    arrays: dict[str, Any] = {name: np.concatenate([getattr(first, name), getattr(more, name)]) for name in _ARRAYS}
    events = {name: np.append(counts, more.events[name]) for name, counts in first.events.items()}
    return dataclasses.replace(first, **arrays, events=events, trajectories=first.trajectories + more.trajectories)


def is_one_critic(critics: Any) -> bool:
    """Whether the argument is one critic, such as a vector or a mapping of weights, and not several."""
    if isinstance(critics, str | Critic | RandomCritic) or not isinstance(critics, Iterable):
        return True
    if isinstance(critics, np.ndarray):
        return critics.ndim < 2
    entries = list(critics.values() if isinstance(critics, Mapping) else critics)
    return bool(entries) and all(isinstance(entry, numbers.Real) for entry in entries)


def labelled(domain: AnyDomain, critics: Any, features: str | None) -> dict[str, Critic | RandomCritic]:
    """The loaded critics, by labels that are all different."""
    if critics is None:
        critics = baselines(domain)
    elif isinstance(critics, Iterator):
        critics = list(critics)
    if is_one_critic(critics):
        critics = [critics]
    pairs = critics.items() if isinstance(critics, Mapping) else [(_label(critic), critic) for critic in critics]
    loaded: dict[str, Critic | RandomCritic] = {}
    for position, (given, critic) in enumerate(pairs, 1):
        label = str(given)
        while label in loaded:
            label = f"{label} {position}"
        loaded[label] = load_critic(domain, critic, features)
    if not loaded:
        raise InputError("There is no critic to evaluate.")
    return loaded


def _label(critic: Any) -> str:
    return (
        str(Path(critic))
        if isinstance(critic, str | os.PathLike)
        else getattr(critic, "__name__", "critic").strip("<>")
    )
