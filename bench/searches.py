"""The time to the same score: the search for rules, beside the JAX peer under CMA-ES and under Optuna.

All serve the domain's learner, on every core, with the same candidate rules. After each generation the clock stops
while the answer so far is scored on fresh lifetimes, and a run ends when that score reaches the goal.
"""

import functools
import itertools
import math
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bench.peers import searches
from bench.peers.searches import Candidates, Floats
from bench.peers.tables import task_paying
from bench.timing import figure_text, timed
from fastcritic.critics import Critic
from fastcritic.domains import FiniteDomain, load_domain
from fastcritic.engine import Cohort, simulate
from fastcritic.optimizers.rules.method import Rules
from fastcritic.optimizers.rules.terms import FITNESS, STEP, Terms
from fastcritic.optimizers.search import Search
from fastcritic.optimizers.space import Constraints

GOALS = {"three-rooms": 6_100, "hunger-thirst": 17_500, "boxes": 14_750}
OURS = "fastcritic"
# Each peer's search, with its population and the lifetimes of a candidate.
PEERS = {"JAX, CMA-ES": (searches.cma_es, 64, 2), "JAX, Optuna": (searches.optuna_tpe, 32, 12)}
_SEEDS, _FRESH_LIFETIMES = 5, 480
_PATIENCE = 30  # times our median, after which a peer's run is given up


def _candidates(terms: Terms) -> Candidates:
    tests = [test for own in terms.tests.values() for test in own]
    potentials = [f"potential({test.text})" for test in tests[::2] if test.of_state]
    rules = [FITNESS, STEP, *(test.text for test in tests), *potentials, *itertools.chain(*terms.formulas.values())]
    is_test = np.isin(np.arange(len(rules)), range(2, 2 + len(tests)))
    return Candidates(np.array(list(map(terms.values, rules))), np.array(list(map(terms.limit, rules))), is_test)


def _ours(domain: FiniteDomain, steps: int, seed: int) -> Iterator[Critic]:
    search, method = Search(domain, None, domain.agent, None, Constraints(), steps, seed), Rules()
    search.budget = method.default_budget(search)
    yield from (milestone.candidate for milestone in method.run(search) if isinstance(milestone.candidate, Critic))


def _seconds_to(answers: Iterator[Any], reaches: Callable[[Any], bool], limit: float) -> tuple[float, int]:
    """How long it takes until an answer reaches the goal, or infinity; and how many answers that is."""
    seconds, count = 0.0, 0
    with threadpool_limits(1, "blas"):
        while seconds < limit:
            answer, more = timed(lambda: next(answers, None))
            seconds, count = seconds + more, count + 1
            if answer is None:
                break
            if reaches(answer):
                return seconds, count
    return math.inf, count


def _first_use(name: str, steps: int, seed: int, count: int) -> float:
    """What compiling adds to our first so many answers, in a process that has no kernels yet."""
    domain = load_domain(name)
    cold, warm = (timed(lambda: list(itertools.islice(_ours(domain, steps, seed), count)))[1] for _ in range(2))
    return cold - warm


def _in_new_process(environment: dict[str, str], function: Callable[..., Any], *arguments: Any) -> Any:
    from unittest import mock

    with mock.patch.dict(os.environ, environment), ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _rows(name: str, contender: str, steps: int, seeds: int, limit: float) -> list[dict[str, Any]]:
    domain, goal = load_domain(name), GOALS[name] * steps / load_domain(name).steps
    terms = Terms(domain, {}, None)

    def reaches(answer: Floats | Critic) -> bool:
        paid = terms.rewards(answer.weights) if isinstance(answer, Critic) else answer
        cohort = Cohort(domain, terms.features, paid, domain.agent, steps, 2**32, range(_FRESH_LIFETIMES))
        return bool(simulate([cohort]).fitness.mean() >= goal)

    if contender == OURS:
        list(itertools.islice(_ours(domain, steps, seeds), 12))  # which loads the kernels
        runs = [_seconds_to(_ours(domain, steps, seed), reaches, limit) for seed in range(seeds)]
        middle = runs.index(statistics.median_low(runs))
        with tempfile.TemporaryDirectory() as cache:
            compiling = _in_new_process({"NUMBA_CACHE_DIR": cache}, _first_use, name, steps, middle, runs[middle][1])
    else:
        from bench.peers import jax_loop

        search, population, lifetimes = PEERS[contender]
        population += -population % joblib.cpu_count()
        task = task_paying(domain, "", terms.features, np.arange(terms.size, dtype=float))
        score, compiling = timed(lambda: jax_loop.scorer(task, population, lifetimes, steps, terms.size))
        answers = functools.partial(search, _candidates(terms), score, population)
        runs = []
        for seed in range(seeds):
            if sum(seconds == math.inf for seconds, _ in runs) <= seeds / 2:  # or else the median is known
                runs.append(_seconds_to(answers(seed), reaches, limit))
    shared = {"domain": name, "goal": goal, "contender": contender, "limit": limit, "compiling": compiling}
    return [shared | {"seed": seed, "seconds": run[0] if run[0] < math.inf else None} for seed, run in enumerate(runs)]


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows, devices = [], {"JAX_NUM_CPU_DEVICES": str(joblib.cpu_count())}
    for name in list(GOALS)[: 1 if quick else None]:
        steps, seeds = (2_000, 1) if quick else (load_domain(name).steps, _SEEDS)
        rows += (ours := _rows(name, OURS, steps, seeds, 2 if quick else 600))
        limit = _PATIENCE * statistics.median(row["seconds"] or (0.1 if quick else 20) for row in ours)
        for peer in PEERS:
            rows += _in_new_process(devices, _rows, name, peer, steps, seeds, limit)
    return rows


def shown(table: pd.DataFrame) -> pd.DataFrame:
    rows, ours = [], (math.nan, math.nan)
    for (domain, goal, contender), runs in table.groupby(["domain", "goal", "contender"], sort=False):
        seconds, compiling = runs["seconds"].astype(float).fillna(math.inf), runs["compiling"].iloc[0]
        over = "" if seconds.median() < math.inf else "over "
        median = runs["limit"].iloc[0] if over else seconds.median()
        ours = (median, median + compiling) if contender == OURS else ours
        leads = [f"{over}{figure_text(each)}x" for each in np.divide((median, median + compiling), ours)]
        rows.append(
            {"domain": domain, "goal": goal, "contender": contender}
            | {"runs that reached it": f"{np.isfinite(seconds).sum()} of {len(runs)}"}
            | {"median seconds": over + figure_text(median), "compiling seconds": round(compiling, 1)}
            | ({} if contender == OURS else {"our lead": leads[0], "with compiling": leads[1]})
        )
    return pd.DataFrame(rows)
