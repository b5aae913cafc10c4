"""One `optimize` for every method: it checks the arguments, keeps the history, and scores the answer afresh."""

import contextlib
import functools
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.files import Numbered, claimed
from fastcritic._support.progress import lifetime_bar
from fastcritic._support.results import checked_formats
from fastcritic.agents import AgentLike
from fastcritic.critics import Critic, provenance
from fastcritic.domains import (
    CriticLike,
    DomainLike,
    FiniteDomain,
    baselines,
    fixed_critic,
    load_any_domain,
    load_critic,
    run_settings,
)
from fastcritic.engine import Recording, default_lifetimes, is_expensive, learner_of
from fastcritic.evaluation.comparison import Comparison, curve_points_for
from fastcritic.evaluation.report import Report
from fastcritic.optimizers.assessment import assess
from fastcritic.optimizers.auto.method import Auto
from fastcritic.optimizers.checkpoint import CHECKPOINT_FILE, SearchCheckpoint
from fastcritic.optimizers.cma import Cma
from fastcritic.optimizers.evolution import Evolution
from fastcritic.optimizers.exhaustive import Exhaustive
from fastcritic.optimizers.forecast import forecast
from fastcritic.optimizers.gradient.method import GradientAscent
from fastcritic.optimizers.result import OPTIMIZED, HistoryRow, Optimized
from fastcritic.optimizers.rules.method import Rules, why_unfit
from fastcritic.optimizers.search import SHORTER, Method, Milestone, Search, SearchSizes
from fastcritic.optimizers.space import Bounds, Candidate, Constraints, Fixed, as_critic

METHODS: dict[str, type[Method]] = {
    kind.name: kind for kind in (Rules, Auto, GradientAscent, Cma, Evolution, Exhaustive)
}
_SCORING_LIFETIMES, _SCORING_STEPS = 1200, 2 * 10**8
_FURTHER_STEPS = 10**9  # for skewed scores: a small part of a search
_SNAPSHOTS = 50


def optimize(
    domain: DomainLike,
    *,
    method: str | None = None,
    features: str | None = None,
    terms: int | None = None,
    budget: int | None = None,
    iterations: int | None = None,
    start: CriticLike | None = None,
    bounds: Bounds = None,
    fixed: Fixed = None,
    tune: Iterable[str] = (),
    signals: Iterable[str] = (),
    agent: AgentLike | Sequence[AgentLike] = None,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    lifetimes: int | None = None,
    jobs: int | None = None,
    progress: bool = False,
    out: str | os.PathLike[str] | Numbered | None = None,
    formats: Sequence[str] = (),
    **options: Any,
) -> Optimized:
    """Search for the critic under which learners gain most fitness: by default, a reward of a few rules.

    Args:
        domain: A domain, or a name or file that `fc.domain` can load.
        method: "rules", "auto", "gradient", "cma", "evolution" or "exhaustive". By default "rules"; or "auto" with
            features, bounds, fixed weights, tuned settings, signals, or a start that is not made of rules.
        features: The feature set. By default "auto" picks one, and the others take the start's or the domain's.
        terms: The most rules that the reward may have. By default, 6.
        budget: The most lifetimes that the search may use. By default, the method decides.
        iterations: The most iterations that the method may make.
        start: The critic to start from. Rules are repaired, with the fewest changes that help. A critic on other
            features is replaced by the nearest on these.
        bounds: (low, high) for all weights, or a mapping from names to such pairs. None is no bound.
        fixed: A mapping from weights' names to values, or the names of weights that keep their start.
        tune: What else to search: "alpha", "gamma", "tau", "epsilon", "initial_q", or a whole "q_table".
        signals: Motivation signals whose weights to search as well, such as "count". The start's always are.
        agent: A learner, its name, or changes to the settings of the start's learner or else the domain's. For
            rules, a list names the learners to serve; by default they are the domain's and a spread of others.
        steps: The length of a lifetime. By default, the domain's.
        episodes: The length of a lifetime in episodes, in place of `steps`.
        seed: Fixes every random draw.
        lifetimes: Fresh ones for the final score. By default 1,200: fewer if they are very long, and more if
            scores are skewed.
        jobs: Threads. By default, one for each CPU that the process may use. It changes no result.
        progress: Whether to show a progress bar.
        out: A folder for the results. It holds a checkpoint meanwhile, from which the same call resumes, and
            the best critic so far.
        formats: More formats for that folder: any of "pdf", "svg" and "tex".
        **options: The method's own settings, such as `population` for "cma".

    Returns:
        The critic that was found, its score on lifetimes that the search never saw, and the search's history.
    """
    constraints = Constraints(bounds=bounds, fixed=fixed, tune=tune, signals=signals)
    search = Search(load_any_domain(domain, episodes=episodes), features, agent, start, constraints, steps, seed, jobs)
    if isinstance(search.domain, FiniteDomain):
        search.domain.require_fitness()
    sizes, formats = SearchSizes(budget=budget, lifetimes=lifetimes), checked_formats(formats)
    options |= {name: value for name, value in (("iterations", iterations), ("terms", terms)) if value is not None}
    chosen = _method(search, method or default_method(search, options), sizes.budget, options)
    chosen.check(search)
    search.budget = sizes.budget or chosen.default_budget(search)
    settings = _settings(search, chosen, sizes.lifetimes)

    with claimed(out, settings) as folder, _checkpointed(search, folder):
        result = _result(search, chosen, settings, sizes.lifetimes, progress)
        if folder:
            result.save(folder, formats)
    return result


def _result(
    search: Search, method: Method, settings: dict[str, Any], lifetimes: int | None, progress: bool
) -> Optimized:
    """Run the search, and score its answer."""
    if progress and not search.has_tables:
        print(forecast(search), file=sys.stderr)
    began = time.perf_counter()
    with lifetime_bar("Searching", search.left, search.steps, progress) as search.progress:
        entries, snapshots, kept = _run_method(search, method)
    seconds, critic, search.progress = time.perf_counter() - began, as_critic(snapshots[-1][1]), None
    report = _score(search, critic, lifetimes, progress)
    measure = functools.partial(assess, search, report, [as_critic(each.candidate) for each in kept[:-1]], progress)
    return Optimized(
        critic, method.name, report, search.used, seconds, settings, entries, snapshots, kept[-1].at_limit, measure
    )


def default_method(search: Search, options: Iterable[str] = ()) -> str:
    """Rules, unless something was asked for that only a search over features can do."""
    if not search.has_tables:
        return Rules.name
    return Auto.name if why_unfit(search) and "terms" not in options and len(search.agents) < 2 else Rules.name


def _score(search: Search, critic: Critic, lifetimes: int | None, progress: bool) -> Report:
    """A report of the critic beside the baselines, on lifetimes that the search never saw."""
    domain, steps = search.domain, search.steps
    others = {name: load_critic(domain, name) for name in baselines(domain)}
    others |= {} if search.start is None else {"start": search.start}
    critics = {OPTIMIZED: load_critic(domain, critic)}
    critics |= {name: each.replace(agent=search.agent) for name, each in others.items()}
    learners = {name: learner_of(domain, each, None) for name, each in critics.items()}
    first = lifetimes or domain.whole_rounds(min(_SCORING_LIFETIMES, max(30, _SCORING_STEPS // steps)))
    if is_expensive(domain, search.agent):
        first = lifetimes or default_lifetimes(domain, search.agent)
    record = Recording(curve_points_for(domain, steps, first * len(critics)), events=True)
    comparison = Comparison(critics, learners, steps, search.seed, record, search.jobs, progress)
    return comparison.report(domain, first, None if lifetimes else _FURTHER_STEPS)


def _method(search: Search, name: str, budget: int | None, options: dict[str, Any]) -> Method:
    """The named method, with `options` laid over the domain's defaults for it."""
    kind = METHODS[resolve_name("method", name, METHODS)]
    usual = dict(search.domain.method_defaults.get(kind.name, {}))
    if budget:
        usual.pop("iterations", None)
    if usual.get("levels") and search.space().feature_set != search.domain.default_features:
        del usual["levels"]
    if "terms" in options and kind is not Rules:
        raise InputError(f"terms is a setting of the search for rules, not of {kind.name}: leave one of them out.")
    return kind(**usual | options)


def _settings(search: Search, method: Method, lifetimes: int | None) -> dict[str, Any]:
    return run_settings(
        "optimize",
        search.domain,
        method=method.name,
        features=search.features,
        budget=search.budget,
        start=search.start and search.start.to_data(),
        agent=_agents(search, method),
        steps=search.steps,
        seed=search.seed,
        lifetimes=lifetimes,
        **search.constraints.model_dump(),
        **method.model_dump(),
    ) | provenance.record(search.constraints.signals, search.agent)


def _agents(search: Search, method: Method) -> Any:
    """The argument `agent` that repeats the run. For rules, giving none is not the same as giving the default."""
    if not isinstance(method, Rules):
        return search.agent.model_dump()
    return [agent.model_dump() for agent in search.agents] or None


@contextlib.contextmanager
def _checkpointed(search: Search, folder: Path | None) -> Iterator[None]:
    """Give the search a checkpoint in `folder`, which is deleted only once the results are saved."""
    if folder is None:
        yield
        return
    start = (search.start or fixed_critic(search.domain, "naive")).replace(agent=search.agent)
    with contextlib.closing(SearchCheckpoint(folder, start)) as checkpoint:
        search.checkpoint = checkpoint
        try:
            yield
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"The work so far is kept in {folder}. Run the same again to resume.")
            interrupt.add_note(f"The best critic so far is {checkpoint.save_best()}")
            raise
        except InputError:
            if checkpoint.empty:  # refused before it began
                checkpoint.discard_best()
            raise
        checkpoint.discard_best()
    (folder / CHECKPOINT_FILE).unlink(missing_ok=True)


def _run_method(
    search: Search, method: Method
) -> tuple[list[HistoryRow], list[tuple[int, Candidate | Critic]], list[Milestone]]:
    """The history; the last answer within each fiftieth of the budget; and the shorter answers, and then the last."""
    entries, snapshots, shorter = [], {}, []
    # BLAS's idle threads would spin on the cores that lifetimes need, and their number could change a result.
    with threadpool_limits(1, "blas"):
        for milestone in method.run(search):
            if milestone.stage == SHORTER:
                shorter.append(milestone)
                continue
            is_finite, answer = math.isfinite(milestone.fitness), milestone.candidate
            fitness = float(milestone.fitness) if is_finite else math.nan
            entries.append(HistoryRow(search.used, fitness, milestone.stage))
            part = math.ceil(search.used / search.budget * _SNAPSHOTS)
            snapshots[part] = (
                search.used,
                answer if isinstance(answer, Critic) else answer._replace(vector=answer.vector.copy()),
            )
            if search.checkpoint and is_finite:
                search.checkpoint.note_best(snapshots[part][1])
    if not entries or math.isnan(entries[-1].fitness):
        raise InputError("The learner's values overflowed under the critics tried: check the start and bounds.")
    if search.checkpoint:
        search.checkpoint.save_best(final=True)
    return entries, list(snapshots.values()), [*shorter, milestone]
