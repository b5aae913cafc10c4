"""Every method at one budget: the fresh score of what each would have answered, as it spent its lifetimes."""

import contextlib
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from bench.auto import TASKS
from bench.problems import random_maze, random_mdp
from fastcritic import plot
from fastcritic.plot.style import styled

# One lifetime an iteration would leave most lanes idle for thousands of iterations.
METHODS: dict[str, dict[str, Any]] = {
    "auto": {},
    "cma": {},
    "evolution": {},
    "exhaustive": {},
    "gradient": {"batch": 32},
}
_BUDGET, _SEEDS, _SCORING = 10_000, 3, 240
_SHARES = (0.125, 0.25, 0.5, 0.75, 1.0)


def _tasks() -> list[tuple[str, fc.FiniteDomain, str]]:
    return [
        *((f"{name}, {features}", fc.domain(name), features) for name, features in TASKS),
        *(
            (f"maze {seed}, {features}", random_maze(seed), features)
            for seed, features in ((0, "events"), (1, "state"))
        ),
        ("random MDP 0, state", random_mdp(0), "state"),
        ("random MDP 1 x 1,000, table", random_mdp(1, scale=1000), "table"),
    ]


def run(quick: bool = False) -> list[dict[str, Any]]:
    budget, steps, rows = 400 if quick else _BUDGET, 200 if quick else None, []
    for task, domain, features in _tasks()[-1 if quick else 0 :]:
        for seed in range(1 if quick else _SEEDS):
            shared: dict[str, Any] = {"seed": seed, "steps": steps, "lifetimes": _SCORING}
            for method, options in METHODS.items():
                result = fc.optimize(domain, method=method, features=features, budget=budget, **options, **shared)
                answers = {}
                for share in _SHARES:
                    with contextlib.suppress(fc.InputError):  # it had no answer yet
                        answers[str(share)] = result.critic_at(int(share * budget))
                report, naive = fc.evaluate(domain, answers, **shared), result.report["naive"].estimate.mean
                rows += [
                    {"task": task, "method": method, "seed": seed, "lifetimes": int(float(share) * budget)}
                    | {"fitness": found.estimate.mean, "naive": naive}
                    for share, found in report.results.items()
                ]
    return rows


def shown(table: pd.DataFrame) -> pd.DataFrame:
    """Medians over seeds."""
    budget = table["lifetimes"].max()
    half = table[(table["method"] == "auto") & (table["lifetimes"] == budget // 2)].assign(method="auto at half")
    final = pd.concat([half, table[table["lifetimes"] == budget]])
    scores = final.pivot_table("fitness", "task", "method", "median", sort=False)
    return scores.assign(naive=final.groupby("task")["naive"].median()).reset_index()


def draw(table: pd.DataFrame, figure: Figure) -> None:
    tasks, colours = table.groupby("task", sort=False), plot.colours(METHODS)
    figure.set_size_inches(11, 8.5)
    for axes, (task, rows) in zip(figure.subplots(3, 3, sharex=True).flat, tasks, strict=False):
        for method, own in rows.groupby("method", sort=False):
            band, colour = own.groupby("lifetimes")["fitness"].agg(["median", "min", "max"]), colours[str(method)]
            axes.plot(band["median"], color=colour, marker=".", label=method)
            axes.fill_between(band.index, band["min"], band["max"], color=colour, alpha=0.15, linewidth=0)
        axes.axhline(rows["naive"].median(), color="black", linestyle=":", linewidth=1, label="naive")
        styled(axes).set_title(str(task), size="medium")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    figure.supxlabel("lifetimes spent", size="medium")
    figure.supylabel("fitness on fresh lifetimes (median and range over seeds)", size="medium")
