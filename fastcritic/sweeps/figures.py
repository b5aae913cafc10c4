"""Figures of a sweep: its best cells, the way fitness changes along each axis, and maps of pairs of axes."""

import itertools
import math
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from fastcritic.plot.style import THOUSANDS, colours, legend, plain, sized, styled
from fastcritic.sweeps.results import Results, label_text

NAMES = {"best", "sensitivity", "heatmaps", "curves"}
_MOST_BEST, _MOST_CURVES, _MOST_GROUPS, _MOST_PANELS, _MOST_PAIRS = 10, 5, 6, 12, 6
_MOST_TICKS, _MOST_POINTS = 8, 20_000
_INK = "#0072B2"


def all_of(results: Results, make: Callable[[], Figure | None]) -> dict[str, Figure]:
    if results.best(1).empty:
        return {}
    view = _View(results)
    drawers = {
        "best": (_best, True),
        "sensitivity": (_sensitivity, view.along),
        "heatmaps": (_heatmaps, _pairs(view.cells, view.varied)),
        "curves": (_curves, "curve" in results.manifest["measures"]),
    }
    return {name: draw(view, make()) for name, (draw, possible) in drawers.items() if possible}


class _View:
    """`group` is an axis of a few labels, such as the critic, which gets lines and panels of its own."""

    def __init__(self, results: Results) -> None:
        self.results, self.cells, self.measure = results, results.summary(), plain(results.measure)
        self.sign = -1 if results.lowest else 1
        self.varied = [name for name in results.axes if self.cells[name].nunique() > 1]
        few = [name for name in self.varied if self.is_named(name) and self.cells[name].nunique() <= _MOST_GROUPS]
        self.group = few[0] if few and len(self.varied) > 1 else None
        self.along = [name for name in self.varied if name != self.group][:_MOST_PANELS]
        self.is_sampled = any(axis["sampled"] for axis in results.axes.values())

    def is_named(self, name: str) -> bool:
        return self.results.axes[name]["order"] is not None or self.cells[name].dtype in (bool, object)

    def groups(self) -> dict[str, pd.DataFrame]:
        if self.group is None:
            return {"": self.cells}
        return {label_text(label): cells for label, cells in self.cells.groupby(self.group, sort=False, dropna=False)}

    def levels(self, name: str) -> list[Any]:
        values = self.cells[name].dropna().unique().tolist()
        order = self.results.axes[name]["order"]
        return list(filter(set(values).__contains__, order)) if order else sorted(values)

    def places(self, name: str, cells: pd.DataFrame) -> Any:
        return pd.Index(self.levels(name)).get_indexer(pd.Index(cells[name])) if self.is_named(name) else cells[name]

    def scale(self, axis: Any, name: str) -> None:
        """For values that are drawn at `places`."""
        axis.set_label_text(plain(name))
        if self.is_named(name):
            self.tick(axis, name)
            return
        low, high = self.cells[name].min(), self.cells[name].max()
        is_log = self.results.axes[name]["log"] or (
            not self.results.axes[name]["sampled"] and 0 < low < high / 30 and np.median(self.levels(name)) < high / 3
        )
        getattr(axis.axes, f"set_{axis.axis_name}scale")("log" if is_log else "linear")

    def tick(self, axis: Any, name: str) -> None:
        """For values that are drawn at 0, 1, 2 and so on."""
        levels = self.levels(name)
        most = 2 * _MOST_TICKS if self.is_named(name) else _MOST_TICKS
        places = range(0, len(levels), math.ceil(len(levels) / most))
        texts = [f"{levels[at]:.3g}" if isinstance(levels[at], float) else plain(levels[at]) for at in places]
        if len(set(texts)) < len(texts):
            texts = [plain(label_text(levels[at])) for at in places]
        slanted = axis.axis_name == "x" and sum(map(len, texts)) > 24
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axis.set_ticks(places, texts, size="small", **slant)
        axis.set_label_text(plain(name))

    def name(self, cell: Any) -> str:
        texts = {plain(name): label_text(cell[name]) for name in self.varied or self.results.axes}
        named = ", ".join(f"{name} = {plain(text)}" for name, text in texts.items() if text) or "the only cell"
        return textwrap.fill(named, 70, break_long_words=False)


def _best(view: _View, figure: Figure | None) -> Figure:
    best = view.results.best(_MOST_BEST)
    figure = sized(figure, 10, 1.5 + 0.35 * len(best))
    axes, rows = styled(figure.subplots()), range(len(best))
    axes.hlines(rows, best["ci_low"], best["ci_high"], color=_INK)
    axes.plot(best["mean"], rows, "o", color=_INK)
    axes.set_yticks(rows, [view.name(cell) for cell in best.to_dict("records")], size="small")
    axes.set(ylim=(len(best) - 0.5, -0.5), xlabel=f"{view.measure} (mean and 95% interval)")
    axes.set_title(f"The best {len(best)} of {len(view.cells):,} cells")
    axes.locator_params(axis="x", nbins=6)
    axes.xaxis.set_major_formatter(THOUSANDS)
    return figure


def _through_best(view: _View, cells: pd.DataFrame, held: Sequence[str]) -> pd.DataFrame:
    """The cells that agree with the best one on the `held` axes."""
    best = cells.loc[[(view.sign * cells["mean"]).idxmax()], held]
    return cells.merge(best, on=list(held)) if held else cells


def _sensitivity(view: _View, figure: Figure | None) -> Figure:
    n_columns = min(len(view.along), 3)
    n_rows = math.ceil(len(view.along) / n_columns)
    figure = sized(figure, 2.6 + 3.8 * n_columns, 0.6 + 3.4 * n_rows)
    panels, groups, lines = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False), view.groups(), {}
    for name, axes in itertools.zip_longest(view.along, panels.flat):
        if name is None:
            axes.set_visible(False)
            continue
        for number, (label, colour) in enumerate(colours(groups).items()):
            cells = groups[label].dropna(subset=["mean", name])
            if cells.empty:
                continue
            if view.is_sampled:
                cells = cells.sample(min(len(cells), _MOST_POINTS), random_state=0)
                [lines[label]] = axes.plot(view.places(name, cells), cells["mean"], ".", color=colour, alpha=0.6)
                continue
            cells = _through_best(view, cells, [other for other in view.varied if other != name])
            places, style = view.places(name, cells), "o" if view.is_named(name) else ".-" if len(cells) < 40 else "-"
            if view.is_named(name):  # side by side, so that no interval hides another
                places = places + 0.08 * (number - (len(groups) - 1) / 2)
            [lines[label]] = axes.plot(places, cells["mean"], style, color=colour)
            if view.is_named(name):
                axes.vlines(places, cells["ci_low"], cells["ci_high"], color=colour)
            else:
                axes.fill_between(places, cells["ci_low"], cells["ci_high"], color=colour, alpha=0.2, linewidth=0)
        view.scale(styled(axes).xaxis, name)
        axes.yaxis.set_major_formatter(THOUSANDS)
    for axes in panels[:, 0]:
        axes.set_ylabel(view.measure)
    if view.group:
        legend(panels[0, -1], lines, title=plain(view.group), loc="upper left", bbox_to_anchor=(1, 1))
    held = ", with the other axes held at the best cell" * (len(view.along) > 1)
    figure.suptitle("The mean of each cell" if view.is_sampled else f"Means and 95% intervals{held}", size="medium")
    return figure


def _map(view: _View, axes: Axes, cells: pd.DataFrame, pair: tuple[str, str], norm: Normalize) -> Any:
    across, up = pair
    cells = cells.dropna(subset=[across, up])
    if any(view.results.axes[name]["sampled"] for name in pair):
        cells = cells.sample(min(len(cells), _MOST_POINTS), random_state=0).sort_values("mean", ascending=view.sign > 0)
        drawn: Any = axes.scatter(view.places(across, cells), view.places(up, cells), 14, cells["mean"], norm=norm)
        view.scale(axes.xaxis, across)
        view.scale(axes.yaxis, up)
        return drawn
    best = cells.groupby([up, across])["mean"].agg("min" if view.results.lowest else "max").unstack()
    grid = best.reindex(index=view.levels(up), columns=view.levels(across)).to_numpy(float)
    drawn = axes.imshow(grid, origin="lower", aspect="auto", interpolation="nearest", norm=norm)
    axes.set_facecolor("#dddddd")
    if np.isfinite(grid).any():
        axes.plot(
            *np.unravel_index(np.nanargmax(view.sign * grid), grid.shape)[::-1], "*", color="white", mec="black", ms=11
        )
    view.tick(axes.xaxis, across)
    view.tick(axes.yaxis, up)
    return drawn


def _pairs(cells: pd.DataFrame, names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of axes that apply to some cell together."""
    return [pair for pair in itertools.combinations(names, 2) if cells[list(pair)].notna().all(axis=1).any()]


def _heatmaps(view: _View, figure: Figure | None) -> Figure:
    pairs, groups = _pairs(view.cells, view.along)[:_MOST_PAIRS], view.groups()
    if not pairs:
        pairs, groups = [pair[::-1] for pair in _pairs(view.cells, view.varied)[:_MOST_PAIRS]], {"": view.cells}
    shown = [(pair, label) for pair, label in itertools.product(pairs, groups) if _pairs(groups[label], pair)]
    is_table = len(groups) > 1 and len(shown) == len(pairs) * len(groups)  # a row a pair, and a column a label
    n_columns = len(groups) if is_table else min(len(shown), 3)
    n_rows = math.ceil(len(shown) / n_columns)
    figure = sized(figure, 2.6 + 3.8 * n_columns, 0.6 + 3.6 * n_rows)
    panels = figure.subplots(n_rows, n_columns, squeeze=False)
    norm = Normalize(view.cells["mean"].min(), view.cells["mean"].max())
    for axes in panels.flat[len(shown) :]:
        axes.set_visible(False)
    for (pair, label), axes in zip(shown, panels.flat, strict=False):
        drawn = _map(view, axes, groups[label], pair, norm)
        axes.set_title(plain(label), size="medium")
    figure.colorbar(drawn, ax=panels, label=f"mean {view.measure}", format=THOUSANDS, aspect=20 * n_rows)
    if not view.is_sampled and any(
        groups[label].dropna(subset=list(pair)).duplicated(pair).any() for pair, label in shown
    ):
        figure.suptitle("Each square is the best cell over the other axes", size="medium")
    return figure


def _curves(view: _View, figure: Figure | None) -> Figure:
    figure, best = sized(figure, 9, 5), view.results.best(_MOST_CURVES)
    axes, table = styled(figure.subplots()), view.results.curves(best)
    cells = {view.name(cell): cell["cell"] for cell in best.to_dict("records")}
    lines = []
    for name, colour in colours(cells).items():
        curve = table[table["cell"] == cells[name]]
        lines += axes.plot(curve["step"], curve["mean"], color=colour)
        axes.fill_between(curve["step"], curve["ci_low"], curve["ci_high"], color=colour, alpha=0.2, linewidth=0)
    axes.legend(lines, list(cells), frameon=False, fontsize="small")
    axes.set(xlabel="step", ylabel="fitness so far", title=f"The best {len(best)} cells, with 95% intervals")
    axes.xaxis.set_major_formatter(THOUSANDS)
    axes.yaxis.set_major_formatter(THOUSANDS)
    return figure
