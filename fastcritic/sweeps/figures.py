"""Figures of a sweep: its best cells, the way fitness changes along each axis, and maps of pairs of axes."""

import itertools
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from fastcritic import plot
from fastcritic._support import formatting
from fastcritic.plot.style import THOUSANDS, as_text, colours, legend, sized, styled, write_cells
from fastcritic.sweeps.axes import describe, label_text

_MOST_BEST, _MOST_CURVES = 10, 60
_MOST_NAMED, _NAMED_BEST = 8, 3  # curves in the legend. Of more, it names the best, the median and the two worst
_MOST_NUMBERED = 12  # squares along a side of a heat map
_MOST_GROUPS, _MOST_PANELS, _MOST_PAIRS = 6, 12, 6
_MOST_TICKS, _MOST_POINTS = 12, 20_000
_INK = "#0072B2"


@dataclass
class FigureData:
    """What the figures show.

    Attributes:
        cells: The summary.
        ranked: Its rows, from the best.
        curves: Those of the cells that `spread` picks, if the sweep kept any.
        axes: The manifest's description of each axis, by column.
        measure: The name of what was averaged.
        lowest: Whether less is better.
        group: An axis of a few labels, such as the critic, which gets lines and panels of its own.
        along: The other axes that vary.
    """

    cells: pd.DataFrame
    ranked: pd.DataFrame
    curves: pd.DataFrame | None
    axes: Mapping[str, Mapping[str, Any]]
    measure: str
    lowest: bool

    def __post_init__(self) -> None:
        self.sign = -1 if self.lowest else 1
        self.varied = [name for name in self.axes if self.cells[name].nunique() > 1]
        self.telling = [name for name in self.axes if self.cells[name].nunique(dropna=False) > 1]
        few = [name for name in self.varied if self.is_categorical(name) and self.cells[name].nunique() <= _MOST_GROUPS]
        self.group = few[0] if few and len(self.varied) > 1 else None
        self.along = [name for name in self.varied if name != self.group and not self._repeats(name)][:_MOST_PANELS]
        self.is_sampled = any(axis["sampled"] for axis in self.axes.values())

    def is_categorical(self, name: str) -> bool:
        """Whether an axis has labels, and not numbers."""
        return self.axes[name]["order"] is not None or self.cells[name].dtype in (bool, object)

    def _repeats(self, name: str) -> bool:
        """Whether an earlier axis goes with this one value for value, so that its panels would show the same."""
        earlier = set(self.varied[: self.varied.index(name)]).intersection(self.partners(name)) - {self.group}
        counts = self.cells[[name, *earlier]].nunique(dropna=False)
        return any(
            counts[name] == counts[other] == len(self.cells[[name, other]].drop_duplicates()) for other in earlier
        )

    def title(self, name: str) -> str:
        """An axis in words."""
        return as_text(f"{name}, paired with {', '.join(self.partners(name))}" if self.partners(name) else name)

    def partners(self, name: str) -> list[str]:
        """The axes whose values are paired with those of this one."""
        return list(self.axes[name].get("paired", ()))

    def groups(self) -> dict[str, pd.DataFrame]:
        """The cells with each label of `group`."""
        if self.group is None:
            return {"": self.cells}
        return {label_text(label): cells for label, cells in self.cells.groupby(self.group, sort=False, dropna=False)}

    def levels(self, name: str, cells: pd.DataFrame | None = None) -> list[Any]:
        """The distinct values of an axis in some cells, or else in all, in order."""
        values = (self.cells if cells is None else cells)[name].dropna().unique().tolist()
        order = self.axes[name]["order"]
        return list(filter(set(values).__contains__, order)) if order else sorted(values)

    def positions(self, name: str, cells: pd.DataFrame) -> Any:
        """Where some cells are drawn along an axis."""
        values = cells[name]
        return pd.Index(self.levels(name)).get_indexer(pd.Index(values)) if self.is_categorical(name) else values

    def scale(self, axis: Any, name: str) -> None:
        """Label and scale a Matplotlib axis for values that are drawn at `positions`."""
        axis.set_label_text(self.title(name))
        if self.is_categorical(name):
            self.tick(axis, name)
            return
        low, high = self.cells[name].min(), self.cells[name].max()
        is_log = self.axes[name]["log"] or (
            not self.axes[name]["sampled"] and 0 < low < high / 30 and np.median(self.levels(name)) < high / 3
        )
        getattr(axis.axes, f"set_{axis.axis_name}scale")("log" if is_log else "linear")

    def tick(self, axis: Any, name: str, cells: pd.DataFrame | None = None) -> None:
        """Label a Matplotlib axis for values that are drawn at 0, 1, 2 and so on."""
        levels = self.levels(name, cells)
        most = 2 * _MOST_TICKS if self.is_categorical(name) else _MOST_TICKS
        positions = range(0, len(levels), math.ceil(len(levels) / most))
        texts = [f"{levels[at]:.3g}" if isinstance(levels[at], float) else as_text(levels[at]) for at in positions]
        if len(set(texts)) < len(texts):
            texts = [as_text(label_text(levels[at])) for at in positions]
        slanted = axis.axis_name == "x" and sum(map(len, texts)) > 24
        slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
        axis.set_ticks(positions, texts, size="small", **slant)
        axis.set_label_text(self.title(name))

    def name(self, cell: Any, width: int = 70) -> str:
        """A cell in words, for a tick or a legend."""
        labels = {as_text(name): as_text(label_text(cell[name])) for name in self.telling or self.axes}
        unbroken = describe(labels).replace(" = ", "\0=\0")
        return textwrap.fill(unbroken, width, break_long_words=False, break_on_hyphens=False).replace("\0", " ")


def all_of(data: FigureData, make: Callable[[], Figure] | None) -> dict[str, Figure]:
    """The figures that the axes allow, by name. `make` gives a blank one, in place of pyplot."""
    drawers = {"best": _best, "sensitivity": _sensitivity, "heatmaps": _heatmaps, "curves": _curves}
    pairs = _pairs(data, data.cells, data.varied)
    possible = {"sensitivity": data.along, "heatmaps": pairs, "curves": data.curves is not None}
    figures = {name: sized(make() if make else None, 9, 5) for name in drawers if possible.get(name, True)}
    for name, figure in figures.items():
        drawers[name](data, figure)
    return figures


def _best(data: FigureData, figure: Figure) -> None:
    best = data.ranked.head(_MOST_BEST)
    figure.set_size_inches(10, 1.5 + 0.35 * len(best))
    axes, rows = styled(figure.subplots()), range(len(best))
    axes.hlines(rows, best["ci_low"], best["ci_high"], color=_INK)
    axes.plot(best["mean"], rows, "o", color=_INK)
    axes.set_yticks(rows, [data.name(cell) for cell in best.to_dict("records")], size="small")
    axes.set(ylim=(len(best) - 0.5, -0.5), xlabel=f"{as_text(data.measure)} (mean and 95% interval)")
    axes.set_title(f"The best {len(best)} of {len(data.cells):,} cells")
    axes.locator_params(axis="x", nbins=6)
    axes.xaxis.set_major_formatter(THOUSANDS)


def _through_best(data: FigureData, cells: pd.DataFrame, name: str) -> pd.DataFrame:
    """The cells that agree with the best one on every axis but `name`."""
    held = [other for other in data.varied if other not in (name, *data.partners(name))]
    return cells.merge(cells.loc[[(data.sign * cells["mean"]).idxmax()], held], on=held) if held else cells


def _panels(figure: Figure, count: int, n_columns: int, height: float, sharey: bool = False) -> Any:
    """A grid of panels with rows of the given height, of which the first `count` are visible."""
    n_rows = math.ceil(count / n_columns)
    figure.set_size_inches(2.6 + 3.8 * n_columns, 0.6 + height * n_rows)
    panels = figure.subplots(n_rows, n_columns, sharey=sharey, squeeze=False)
    for axes in panels.flat[count:]:
        axes.set_visible(False)
    return panels


def _along_axis(data: FigureData, axes: Axes, name: str) -> None:
    """Draw each group's means against one axis of the sweep."""
    groups = data.groups()
    for number, (label, colour) in enumerate(colours(groups).items()):
        cells = groups[label].dropna(subset=["mean", name])
        if cells.empty:
            continue
        if data.is_sampled:
            cells = cells.sample(min(len(cells), _MOST_POINTS), random_state=0)
            axes.plot(data.positions(name, cells), cells["mean"], ".", color=colour, alpha=0.6)
            continue
        cells = _through_best(data, cells, name).sort_values(name)
        if data.is_categorical(name) or len(cells) == 1 or cells[name].duplicated().any():
            # Side by side, so that no interval hides another.
            shift = 0.08 * (number - (len(groups) - 1) / 2) if data.is_categorical(name) else 0
            positions = data.positions(name, cells) + shift
            axes.plot(positions, cells["mean"], "o", color=colour)
            axes.vlines(positions, cells["ci_low"], cells["ci_high"], color=colour)
        else:
            plot.bands(cells.assign(group=label), axes, x=name, by="group").legend([], []).remove()
            axes.lines[-1].set(color=colour, marker="." if len(cells) < 40 else "")
            axes.collections[-1].set(color=colour)
    axes.autoscale(axis="x")
    data.scale(styled(axes).xaxis, name)
    axes.yaxis.set_major_formatter(THOUSANDS)


def _sensitivity(data: FigureData, figure: Figure) -> None:
    panels = _panels(figure, len(data.along), min(len(data.along), 3), 3.4, sharey=True)
    for name, axes in zip(data.along, panels.flat, strict=False):
        _along_axis(data, axes, name)
    for axes in panels[:, 0]:
        axes.set_ylabel(as_text(data.measure))
    if data.group:
        lines = {label: Line2D([], [], color=colour, marker=".") for label, colour in colours(data.groups()).items()}
        legend(panels[0, -1], lines, title=as_text(data.group), loc="upper left", bbox_to_anchor=(1, 1))
    held = ", with the other axes held at the best cell" if len(data.along) > 1 else ""
    figure.suptitle("The mean of each cell" if data.is_sampled else f"Means and 95% intervals{held}", size="medium")


def _short_numbers(grid: Any) -> list[list[str]]:
    """Numbers that fit the squares of a heat map."""
    size = np.nanmax(abs(grid))
    unit, letter = (1e6, "M") if size >= 1e7 else (1e3, "k") if size >= 1e5 else (1, "")
    return [
        ["" if np.isnan(each) else formatting.number(each / unit, size / unit) + letter for each in row] for row in grid
    ]


def _map(data: FigureData, axes: Axes, cells: pd.DataFrame, pair: tuple[str, str], norm: Normalize) -> Any:
    across, up = pair
    cells = cells.dropna(subset=[across, up])
    if any(data.axes[name]["sampled"] for name in pair):
        cells = cells.sample(min(len(cells), _MOST_POINTS), random_state=0).sort_values("mean", ascending=data.sign > 0)
        x, y = data.positions(across, cells), data.positions(up, cells)
        drawn: Any = axes.scatter(x, y, 14, cells["mean"], norm=norm)
        data.scale(axes.xaxis, across)
        data.scale(axes.yaxis, up)
        return drawn
    best = cells.groupby([up, across])["mean"].agg("min" if data.lowest else "max").unstack()
    grid = best.reindex(index=data.levels(up, cells), columns=data.levels(across, cells)).to_numpy(float)
    drawn = axes.imshow(grid, origin="lower", aspect="auto", interpolation="nearest", norm=norm)
    axes.set_facecolor("#dddddd")
    if np.isfinite(grid).any():
        row, column = np.unravel_index(np.nanargmax(data.sign * grid), grid.shape)
        if max(grid.shape) <= _MOST_NUMBERED:
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, ec="#E8000B", lw=2, clip_on=False))
            write_cells(axes, drawn, _short_numbers(grid), min(10, 58 / grid.shape[1]))
        else:
            axes.plot(column, row, "*", color="white", mec="black", ms=11)
    data.tick(axes.xaxis, across, cells)
    data.tick(axes.yaxis, up, cells)
    return drawn


def _pairs(data: FigureData, cells: pd.DataFrame, names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs of axes that are crossed in some cells."""
    crossed = (pair for pair in itertools.combinations(names, 2) if pair[1] not in data.partners(pair[0]))
    return [pair for pair in crossed if cells[list(pair)].notna().all(axis=1).any()]


def _heatmaps(data: FigureData, figure: Figure) -> None:
    pairs, groups = _pairs(data, data.cells, data.along)[:_MOST_PAIRS], data.groups()
    if not pairs:
        pairs, groups = [pair[::-1] for pair in _pairs(data, data.cells, data.varied)[:_MOST_PAIRS]], {"": data.cells}
    shown = [(pair, label) for pair, label in itertools.product(pairs, groups) if _pairs(data, groups[label], pair)]
    is_table = len(groups) > 1 and len(shown) == len(pairs) * len(groups)  # a row a pair, and a column a label
    panels = _panels(figure, len(shown), len(groups) if is_table else min(len(shown), 3), 3.6)
    norm = Normalize(data.cells["mean"].min(), data.cells["mean"].max())
    for (pair, label), axes in zip(shown, panels.flat, strict=False):
        drawn = _map(data, axes, groups[label], pair, norm)
        axes.set_title(as_text(label), size="medium")
    figure.colorbar(drawn, ax=panels, label=f"mean {as_text(data.measure)}", format=THOUSANDS, aspect=20 * len(panels))
    hides_cells = any(groups[label].dropna(subset=list(pair)).duplicated(pair).any() for pair, label in shown)
    if hides_cells and not data.is_sampled:
        figure.suptitle("Each square is the best cell over the other axes", size="medium")


def _named_ranks(count: int) -> list[int]:
    """The places, from 0, of the cells whose curves are named."""
    return list(range(count)) if count <= _MOST_NAMED else [*range(_NAMED_BEST), count // 2, count - 2, count - 1]


def spread(ranked: pd.DataFrame) -> pd.DataFrame:
    """The cells whose curves are drawn: of very many, some at even steps from the best to the worst."""
    even = np.linspace(0, len(ranked) - 1, _MOST_CURVES).round().astype(int)
    return ranked.iloc[np.union1d(even, _named_ranks(len(ranked)))]


def _curves(data: FigureData, figure: Figure) -> None:
    assert data.curves is not None
    figure.set_size_inches(12, 5)
    places, total, drawn = _named_ranks(len(data.ranked)), len(data.ranked), data.curves["cell"].nunique()
    named = data.ranked.iloc[places]
    axes = plot.bands(named[["cell"]].merge(data.curves).astype({"cell": str}), figure.subplots(), by="cell")
    cells = zip(places, named.to_dict("records"), strict=True)
    names = [
        f"{place + 1:,}. {data.name(cell, 45)}" for place, cell in cells if cell["cell"] in data.curves["cell"].values
    ]
    for band in axes.collections[1:] if total > _MOST_NAMED else ():  # they would hide the other lines
        band.set_visible(False)
    for _, curve in data.curves[~data.curves["cell"].isin(named["cell"])].groupby("cell"):
        axes.plot(curve["step"], curve["mean"], color="#bbbbbb", linewidth=0.6, zorder=1)
    axes.set_xlim(0, data.curves["step"].max())
    names += [f"{drawn - len(names):,} others"] if drawn > len(names) else []
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    axes.legend(axes.lines[: len(names)], names, title="rank", frameon=False, fontsize="small", **place)
    shown = f"All {total:,} cells" if drawn == total else f"{drawn:,} of {total:,} cells, from the best to the worst"
    axes.set(
        ylabel="fitness so far", title=f"{shown}, with 95% intervals{' for the best' if total > _MOST_NAMED else ''}"
    )
