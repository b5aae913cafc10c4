"""One `optimize` for every method: it checks the request, keeps the history, and scores the answer afresh."""

import contextlib
import math
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from threadpoolctl import threadpool_limits

from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.files import Numbered, claim_folder, freed_if_refused, run_settings
from fastcritic._support.progress import lifetime_bar
from fastcritic._support.validation import Count, Settings
from fastcritic.agents import AgentLike
from fastcritic.critics import provenance
from fastcritic.critics.critic import Critic
from fastcritic.domains.critics import CriticLike, baselines, load_critic, named_critics
from fastcritic.domains.loading import DomainLike, load_domain
from fastcritic.engine import Recording
from fastcritic.engine.trials import learner_of
from fastcritic.evaluation.comparison import Comparison, curve_points_for
from fastcritic.evaluation.report import Report
from fastcritic.optimizers.auto.method import Auto
from fastcritic.optimizers.checkpoint import CHECKPOINT_FILE, Checkpoint
from fastcritic.optimizers.cma import Cma
from fastcritic.optimizers.evolution import Evolution
from fastcritic.optimizers.exhaustive import Exhaustive
from fastcritic.optimizers.gradient.method import GradientAscent
from fastcritic.optimizers.objective import new_search
from fastcritic.optimizers.result import OPTIMIZED, Entry, Optimized
from fastcritic.optimizers.search import Method, Search
from fastcritic.optimizers.space import Bounds, Candidate, Constraints, Fixed

METHODS: dict[str, type[Method]] = {kind.name: kind for kind in (Auto, GradientAscent, Cma, Evolution, Exhaustive)}
_SCORING_LIFETIMES, _SCORING_STEPS = 1200, 2 * 10**8
_FURTHER_STEPS = 10**9  # for skewed scores: a small part of a search
_SNAPSHOTS = 50


class _Request(Settings):
    budget: Count | None
    lifetimes: Count | None


def optimize(
    domain: DomainLike,
    *,
    method: str = "auto",
    features: str | None = None,
    budget: int | None = None,
    iterations: int | None = None,
    start: CriticLike | None = None,
    bounds: Bounds = None,
    fixed: Fixed = None,
    tune: Iterable[str] = (),
    signals: Iterable[str] = (),
    agent: AgentLike = None,
    steps: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    lifetimes: int | None = None,
    jobs: int | None = None,
    progress: bool = False,
    out: str | os.PathLike[str] | Numbered | None = None,
    **options: Any,
) -> Optimized:
    """Search for the critic under which the learner gains most fitness.

    Args:
        method: "auto", "gradient", "cma", "evolution" or "exhaustive". `options` are its own settings.
        features: The feature set. By default "auto" picks one, and the others take the start's or the domain's.
        budget: The most lifetimes that the search may use. `iterations` is the most steps that it may take.
        start: The critic to start from. One on other features is replaced by the nearest on these.
        bounds: (low, high) for all weights, or a mapping from names to such pairs. None is no bound.
        fixed: A mapping from weights' names to values, or the names of weights that keep their start.
        tune: What else to search: "alpha", "gamma", "tau", "epsilon", "initial_q", or a whole "q_table".
        signals: Motivation signals whose weights to search as well, such as "count". The start's always are.
        lifetimes: Fresh ones for the final score. By default 1,200: fewer if they are very long, and more if
            scores are skewed.
        out: A folder for the results. It holds a checkpoint meanwhile, from which the same call resumes, and
            the best critic so far.

    The other arguments are as for `evaluate`.
    """
    constraints = Constraints(bounds=bounds, fixed=fixed, tune=tune, signals=signals)
    search = new_search(load_domain(domain, episodes=episodes), features, agent, start, constraints, steps, seed, jobs)
    search.domain.require_fitness()
    request = _Request(budget=budget, lifetimes=lifetimes)
    chosen = _method(
        search, method, request.budget, options | ({} if iterations is None else {"iterations": iterations})
    )
    chosen.check(search)
    search.budget = request.budget or chosen.default_budget(search)
    settings = _settings(search, chosen, request.lifetimes)
    folder = None if out is None else claim_folder(out, settings)

    with freed_if_refused(folder), _checkpointed(search, folder):
        began = time.perf_counter()
        with lifetime_bar("Searching", search.left, search.steps, progress) as search.progress:
            entries, snapshots = _follow(search, chosen)
        seconds, critic = time.perf_counter() - began, snapshots[-1][1].critic()

        report = _score(search, critic, request.lifetimes, progress)
        result = Optimized(critic, chosen.name, report, search.used, seconds, settings, entries, snapshots)
        if folder:
            result.save(folder)
    return result


def _score(search: Search, critic: Critic, lifetimes: int | None, progress: bool) -> Report:
    """Beside the baselines, on lifetimes that the search never saw."""
    domain, steps = search.domain, search.steps
    rivals = {name: load_critic(domain, name) for name in baselines(domain)}
    rivals |= {} if search.start is None else {"start": search.start}
    critics = {OPTIMIZED: load_critic(domain, critic)} | {
        name: each.replace(agent=search.agent) for name, each in rivals.items()
    }
    learners = {name: learner_of(domain, each, None) for name, each in critics.items()}
    first = lifetimes or domain.whole_rounds(min(_SCORING_LIFETIMES, max(30, _SCORING_STEPS // steps)))
    record = Recording(curve_points_for(domain, steps, first * len(critics)), events=True)
    comparison = Comparison(critics, learners, steps, search.seed, record, search.jobs, progress)
    return comparison.report(domain, first, None if lifetimes else _FURTHER_STEPS)


def _method(search: Search, name: str, budget: int | None, options: dict[str, Any]) -> Method:
    kind = METHODS[resolve_name("method", name, METHODS)]
    usual = dict(search.domain.method_defaults.get(kind.name, {}))
    if budget:
        usual.pop("iterations", None)
    if usual.get("levels") and search.space().feature_set != search.domain.default_features:
        del usual["levels"]
    return kind(**usual | options)


def _settings(search: Search, method: Method, lifetimes: int | None) -> dict[str, Any]:
    return run_settings(
        "optimize",
        search.domain,
        method=method.name,
        features=search.features,
        budget=search.budget,
        start=search.start and search.start.to_data(),
        agent=search.agent.model_dump(),
        steps=search.steps,
        seed=search.seed,
        lifetimes=lifetimes,
        **search.constraints.model_dump(),
        **method.model_dump(),
    ) | provenance.record(search.constraints.signals, search.agent)


@contextlib.contextmanager
def _checkpointed(search: Search, folder: Path | None) -> Iterator[None]:
    """The checkpoint is deleted only once the results are safe."""
    if folder is None:
        yield
        return
    start = (search.start or named_critics(search.domain)["naive"]).replace(agent=search.agent)
    with contextlib.closing(Checkpoint(folder, cast(Critic, start))) as checkpoint:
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


def _follow(search: Search, method: Method) -> tuple[list[Entry], list[tuple[int, Candidate]]]:
    """The history, and the last answer within each fiftieth of the budget."""
    entries, snapshots = [], {}
    # BLAS's idle threads would spin on the cores that lifetimes need, and their number could change a result.
    with threadpool_limits(1, "blas"):
        for (space, vector), fitness, stage in method.run(search):
            entries.append(Entry(search.used, float(fitness) if math.isfinite(fitness) else math.nan, stage))
            part = math.ceil(search.used / search.budget * _SNAPSHOTS)
            snapshots[part] = search.used, Candidate(space, vector.copy())
            if search.checkpoint and math.isfinite(fitness):
                search.checkpoint.note_best(snapshots[part][1])
    if not entries or math.isnan(entries[-1].fitness):
        raise InputError(
            "The learner's values overflowed under the critics that were tried: check the start and bounds."
        )
    if search.checkpoint:
        search.checkpoint.save_best(final=True)
    return entries, list(snapshots.values())
