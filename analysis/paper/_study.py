"""What is done on each of the three domains: the searches, the learning curves, and the scores behind the claims."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import fastcritic as fc
from analysis.experiment import Tables
from fastcritic import plot
from fastcritic.evaluation.report import Result

DOMAINS = {"three_rooms": "three-rooms", "hunger_thirst": "hunger-thirst", "boxes": "boxes"}  # by module
CURVE_POINTS, WINDOW_POINTS = 100, 4
_SEEDS, _SCORING_LIFETIMES = 10, 120
_AUTO_STEPS = 15 * 10**8  # a fraction of its default, which leaves time for the paper's own searches
_QUICK_STEPS, _QUICK_BUDGET = 1000, 64


class Study:
    """The figures show the searches of seed 0. `scores` repeats the paper's method with every seed."""

    def __init__(self, name: str, quick: bool) -> None:
        self.domain, self.quick = fc.domain(name), quick
        self.steps = _QUICK_STEPS if quick else self.domain.steps
        self._searches: list[tuple[int, fc.Optimized]] = []
        self._optimize("gradient", iterations=1)  # so that no ascent's seconds include compiling
        self._ascents: list[fc.Optimized] = joblib.Parallel(-1, prefer="threads")(
            joblib.delayed(self._optimize)("gradient", seed=seed, jobs=1) for seed in range(2 if quick else _SEEDS)
        )
        self.critics: dict[str, Any] = {"gradient": self._ascents[0].critic}
        self.search("auto", budget=_AUTO_STEPS // self.steps)

    def _optimize(self, method: str, **options: Any) -> fc.Optimized:
        options |= {"budget": 3 if method == "gradient" else _QUICK_BUDGET} if self.quick else {}
        return fc.optimize(self.domain, method=method, steps=self.steps, lifetimes=1, **options)

    def search(self, method: str, **options: Any) -> None:
        self._searches.append((0, self._optimize(method, **options)))
        self.critics[method] = self._searches[-1][1].critic

    def evaluate(self, critics: Mapping[str, Any], lifetimes: int, **options: Any) -> fc.Report:
        lifetimes = min(lifetimes, 2 * self.domain.round_size) if self.quick else lifetimes
        return fc.evaluate(self.domain, critics, lifetimes=lifetimes, steps=self.steps, **options)

    def curves(self, lifetimes: int) -> fc.Report:
        return self.evaluate(self.critics, lifetimes, curve_points=10 if self.quick else CURVE_POINTS)

    def tables(self, curves: fc.Report) -> dict[str, pd.DataFrame]:
        window = self.steps * WINDOW_POINTS // len(curves.curve_steps)
        searches = [*enumerate(self._ascents), *self._searches]
        return {
            "cumulative": curves.curves(),
            "windowed": curves.curves(window).assign(window=window),
            "ceiling": pd.DataFrame(
                {"steps": [self.steps], "rate": (self.domain.ceiling(self.steps) or np.nan) / self.steps}
            ),
            "scores": self._scores(),
            "searches": pd.DataFrame(
                (found.method, seed, found.critic.features, found.lifetimes_used, found.seconds)
                for seed, found in searches
            ).set_axis(["critic", "seed", "features", "lifetimes", "seconds"], axis=1),
            "ascents": pd.concat(found.history.assign(seed=seed) for seed, found in enumerate(self._ascents)),
            "weights": pd.DataFrame(
                {"critic": found.method, "seed": seed, "feature": name, "weight": weight}
                for seed, found in searches
                for name, weight in found.critic.weights.items()
            ),
        }

    def _scores(self) -> pd.DataFrame:
        """Each seed has its own ascent and its own fresh lifetimes, which all critics share. So an interval over
        seeds covers the luck of both."""
        rows = []
        for seed, found in enumerate(self._ascents):
            report = self.evaluate(
                self.critics | {"gradient": found.critic}, _SCORING_LIFETIMES, seed=seed, curve_points=10
            )
            rows += [{"critic": label, "seed": seed, **_measures(each)} for label, each in report.results.items()]
        return pd.DataFrame(rows)


def _measures(result: Result) -> dict[str, float]:
    fitness = result.fitness
    by_environment = pd.Series(fitness).groupby(result.environment).transform("mean")
    return {
        "fitness": fitness.mean(),
        "first_tenth": result.curves[:, 0].mean(),
        "last_tenth": (fitness - result.curves[:, -2]).mean(),
        "deviation": fitness.std(),
        "deviation_between_environments": by_environment.std(ddof=0),
        "deviation_within_environments": (fitness - by_environment).std(ddof=0),
        "share_without_fitness": np.mean(fitness == 0),
    }


def scores_of(tables: Tables, module: str, measure: str = "fitness") -> pd.DataFrame:
    """(seed, critic), for an experiment that needs `module`."""
    return tables[f"{module}/scores"].pivot(index="seed", columns="critic", values=measure)


def ceiling_of(tables: Tables, module: str) -> float:
    return float(tables[f"{module}/ceiling"].prod(axis=1).item())


def curve_figure(
    caption: str, kind: str, critics: Sequence[str], title: str, **options: Any
) -> Callable[[Tables, Figure], None]:
    """`kind` is "cumulative" or "windowed"."""

    def draw(tables: Tables, figure: Figure) -> None:
        table, rate = tables[kind], tables["ceiling"]["rate"].item()
        shown = pd.concat(table[table["critic"] == critic] for critic in critics)
        ceiling = rate if kind == "windowed" else rate * shown["step"].unique()
        label = f"fitness a step (last {table['window'][0]:,} steps)" if kind == "windowed" else "cumulative fitness"
        axes = plot.bands(shown, figure.subplots(), ceiling=ceiling, **options)
        axes.set(ylabel=label, title=title)
        figure.set_size_inches(7, 4)
        if kind == "cumulative" and (legend := axes.get_legend()):  # the totals tell apart lines that overlap
            for text, line in zip(legend.texts, axes.lines, strict=True):
                if np.isfinite(total := np.asarray(line.get_ydata())[-1]):
                    text.set_text(f"{text.get_text()}: {total:,.0f}")

    draw.__doc__ = caption
    return draw
