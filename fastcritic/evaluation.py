"""Scoring critics: each one over the same lifetimes."""

import numbers
import os
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import Field

from fastcritic.agents import AgentLike
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains import DomainLike, load_domain
from fastcritic.domains.domain import CriticLike, Domain
from fastcritic.engine import Recording, simulate, worker_count
from fastcritic.errors import InputError
from fastcritic.files import claim_folder, freed_if_refused
from fastcritic.progress import lifetime_bar
from fastcritic.report import Report, Result, evaluation_settings
from fastcritic.trials import LIFETIMES, cohorts_of, learner_of
from fastcritic.validation import Count, Seed, Settings, Steps, Whole

Critics: TypeAlias = CriticLike | Iterable[CriticLike] | Mapping[str, CriticLike] | None

_CURVE_POINTS = 100
_CURVE_VALUES = 10**7  # above this many, curves are kept only on request


class _Request(Settings):
    lifetimes: Count
    steps: Steps
    seed: Seed
    curve_points: Annotated[Whole, Field(ge=0, le=1_000_000)] | None


def evaluate(
    domain: DomainLike,
    critics: Critics = None,
    *,
    lifetimes: int | None = None,
    steps: int | None = None,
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
        lifetimes: For each critic. By default 120, rounded up to whole rounds of the environments.
        steps: The length of a lifetime. By default, the domain's.
        agent: A learner; or a learner's name or a mapping of settings, which amend the default one.
        curve_points: How often to note the fitness so far. By default 100 times, or never in a very large run.
        visits, q, trajectories: Also keep each lifetime's state visits, final Q, or every step.
        events: Count the domain's events, if it has any.
        test: Also score the critics on the held-out environments, if there are any, as `report.test`.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        out: A folder for the tables, the figure and the settings.
    """
    domain, jobs = load_domain(domain), worker_count(jobs)
    request = _Request(
        lifetimes=domain.whole_rounds(LIFETIMES) if lifetimes is None else lifetimes,
        steps=domain.steps if steps is None else steps,
        seed=seed,
        curve_points=curve_points,
    )
    chosen = _labelled(domain, critics, features)
    learners = {label: learner_of(domain, critic, agent) for label, critic in chosen.items()}
    size, points = request.lifetimes * len(chosen), request.curve_points
    if points is None:
        points = _CURVE_POINTS if size * _CURVE_POINTS <= _CURVE_VALUES else 0
    record = Recording(min(points, request.steps), visits, q, trajectories, events)
    sizes = request.lifetimes, request.steps, request.seed
    folder = None if out is None else claim_folder(out, evaluation_settings(domain, chosen, learners, *sizes))

    def run(part: Domain, label: str, tested: Report | None = None) -> Report:
        count = request.lifetimes
        cohorts = [
            cohort
            for name, critic in chosen.items()
            for cohort in cohorts_of(part, critic, learners[name], request.steps, request.seed, range(count))
        ]
        began = time.perf_counter()
        with lifetime_bar(label, count * len(chosen), request.steps, progress) as advance:
            lived = simulate(cohorts, record, jobs, advance)
        seconds = time.perf_counter() - began + (tested.seconds if tested else 0)
        results = {
            name: Result.cut_from(lived, slice(at * count, (at + 1) * count), part, critic, learners[name])
            for at, (name, critic) in enumerate(chosen.items())
        }
        return Report(part, request.steps, request.seed, results, seconds, tested)

    with freed_if_refused(folder):
        tested = run(domain.test, "Testing") if test and domain.test else None
        report = run(domain, "Evaluating", tested)
    if folder:
        report.save(folder)
    return report


def _is_one_critic(critics: Any) -> bool:
    if isinstance(critics, str | Critic | RandomCritic) or not isinstance(critics, Iterable):
        return True
    if isinstance(critics, np.ndarray):
        return critics.ndim < 2
    entries = list(critics.values() if isinstance(critics, Mapping) else critics)
    return bool(entries) and all(isinstance(entry, numbers.Real) for entry in entries)


def _labelled(domain: Domain, critics: Any, features: str | None) -> dict[str, Critic | RandomCritic]:
    if critics is None:
        critics = domain.baselines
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
        labelled[label] = domain.critic(critic, features)
    if not labelled:
        raise InputError("There is no critic to evaluate.")
    return labelled


def _label(critic: Any) -> str:
    return str(Path(critic)) if isinstance(critic, str | os.PathLike) else "critic"
