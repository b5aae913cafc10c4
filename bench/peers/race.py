"""fastcritic and its peers on the same tables, learner and cores.

A peer gets a process on each core, and their rates are added, so it scales perfectly. fastcritic gets one process.
"""

import importlib.util
import math
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from bench.peers import worker
from bench.peers.tables import task_of
from bench.peers.task import Task
from bench.peers.worker import Contender
from bench.timing import figure_text
from fastcritic.plot.style import styled

OURS = "fastcritic"
DOMAINS = ("three-rooms", "hunger-thirst", "boxes")
CONTENDERS = (
    Contender(OURS, "ours", "fastcritic", "forward", (1920,)),
    Contender("JAX", "jax_loop", "jax", "forward", (96, 192, 384, 768, 1536)),
    Contender("textbook Numba", "numba_loop", "numba", "forward", (48,)),
    Contender("NumPy", "numpy_loop", "numpy", "forward", (384, 768, 1536, 3072), 10_000),
    Contender("MushroomRL", "mushroom", "mushroom_rl", "forward", (1,), 10_000),
    Contender(OURS, "ours", "fastcritic", "gradient", (384,)),
    Contender("JAX", "jax_loop", "jax", "gradient", (24, 48, 96, 192), 10_000),
)
_REPEATS, _TRIAL_STEPS, _REFERENCE_LIFETIMES = 5, 2000, 1200
_AGREEMENT = 3.5  # standard errors


def _in_processes(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> list[Any]:
    """Fresh ones, each with an empty cache of compiled code. A fork server's children inherit no peak memory."""
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(len(calls), get_context("forkserver")) as pool:
        return [future.result() for future in [pool.submit(function, *call, cache) for call in calls]]


def _row(contender: Contender, task: Task, quick: bool) -> dict[str, Any]:
    cores = [None] if contender.name == OURS else list(range(joblib.cpu_count()))
    steps, repeats = (200, 1) if quick else (min(fc.domain(task.domain).steps, contender.most_steps), _REPEATS)
    batch = contender.batches[0]
    if len(contender.batches) > 1 and not quick:
        [batch] = _in_processes(worker.best_batch, [(contender, task, _TRIAL_STEPS, cores[0])])
    seeds = [range(1 + at * repeats, 1 + (at + 1) * repeats) for at in range(len(cores))]
    timings = _in_processes(
        worker.measure, [(contender, task, batch, steps, *each) for each in zip(seeds, cores, strict=True)]
    )
    rates = np.sum([timing.rates for timing in timings], axis=0) / 1e6
    fitness = np.concatenate([timing.fitness for timing in timings])
    reference = fc.evaluate(task.domain, task.critic, lifetimes=_REFERENCE_LIFETIMES, steps=steps)[task.critic].fitness
    error = max(reference.std(), fitness.std()) * math.sqrt(1 / len(fitness) + 1 / len(reference))
    return {
        "million_steps_a_second": float(np.median(rates)),
        "slowest": float(rates.min()),
        "fastest": float(rates.max()),
        "batch": batch,
        "steps": steps,
        "compile_seconds": max(timing.compile_seconds for timing in timings),
        "megabytes_a_process": max(timing.peak_bytes for timing in timings) / 1e6,
        "fitness": float(fitness.mean()),
        "reference_fitness": float(reference.mean()),
        "same_fitness": bool(abs(fitness.mean() - reference.mean()) <= _AGREEMENT * error),
    }


def run(quick: bool = False) -> list[dict[str, Any]]:
    rows = []
    for domain in DOMAINS[: 1 if quick else None]:
        task = task_of(domain, "simple")
        for contender in CONTENDERS:
            installed = importlib.util.find_spec(contender.needs)
            found = _row(contender, task, quick) if installed else {"skipped": f"{contender.needs} is not installed"}
            rows.append({"domain": domain, "mode": contender.mode, "contender": contender.name} | found)
    return rows


def _with_leads(table: pd.DataFrame) -> pd.DataFrame:
    ours = table[table["contender"] == OURS].set_index(["domain", "mode"])["million_steps_a_second"]
    return table.assign(lead=table.join(ours.rename("ours"), on=["domain", "mode"])["ours"] / table[ours.name])


def shown(table: pd.DataFrame) -> pd.DataFrame:
    def cells(row: Any) -> dict[str, Any]:
        text, named = row.map(figure_text), {key: row[key] for key in ("domain", "mode", "contender")}
        if isinstance(row.get("skipped"), str):
            return named | {"million steps a second": f"skipped: {row['skipped']}"}
        return named | {
            "million steps a second": f"{text['million_steps_a_second']} ({text['slowest']} to {text['fastest']})",
            "our lead": "" if row["contender"] == OURS else f"{text['lead']}x",
            "batch": row["batch"],
            "compile s": round(row["compile_seconds"], 1),
            "peak MB": row["megabytes_a_process"],
            "same fitness": row["same_fitness"],
        }

    return pd.DataFrame([cells(row) for _, row in _with_leads(table).iterrows()])


def draw(table: pd.DataFrame, figure: Figure) -> None:
    domains = table.dropna(subset="million_steps_a_second").groupby("domain", sort=False)
    figure.set_size_inches(11, 3.2)
    panels = figure.subplots(1, len(domains), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (domain, rows) in zip(panels, domains, strict=True):
        rates, labels = (
            rows["million_steps_a_second"],
            rows["contender"] + rows["mode"].map({"gradient": ", with gradient"}).fillna(""),
        )
        spread = [rates - rows["slowest"], rows["fastest"] - rates]
        bars = axes.barh(labels, rates, xerr=spread, color=np.where(rows["contender"] == OURS, "#0072B2", "#999999"))
        axes.bar_label(bars, list(rates.map(figure_text)), padding=3, size="small")
        axes.set(title=str(domain), xlabel="million learning steps a second", ylim=(len(rows) - 0.4, -0.6))
        styled(axes).margins(x=0.15)
