"""What all figures share: colours, axes, labels that stay text, and saving."""

import itertools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter
from numpy.typing import ArrayLike

from fastcritic._support.files import replacing

# Okabe and Ito's colours, then three of Tol's: all are told apart with any kind of colour blindness.
_PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288", "#882255", "#999933")
_RESERVED = {
    "optimized": "#0072B2",
    "auto": "#0072B2",
    "simple": "#E69F00",
    "singh": "#009E73",
    "delta-v": "#CC79A7",
    "naive": "#56B4E9",
    "gradient": "#D55E00",
    "exhaustive": "#332288",
    "optimal-value": "#882255",
    "random": "#777777",
}
_LONGEST_LABEL = 48
THOUSANDS = FuncFormatter(lambda value, _: f"{value:,.10g}".replace("-", "\N{MINUS SIGN}"))


def colours(labels: Iterable[str]) -> dict[str, str]:
    """A built-in critic or method has one colour in every figure. Other labels take those that are left."""
    labels = list(labels)
    taken = {_RESERVED.get(label) for label in labels}
    spare = itertools.cycle([colour for colour in _PALETTE if colour not in taken] or _PALETTE)
    return {label: _RESERVED.get(label) or next(spare) for label in labels}


def plain(label: object) -> str:
    """A user's text, short enough to leave room for the axes, and never read as mathematics."""
    text, half = str(label), _LONGEST_LABEL // 2
    return (text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}").replace("$", r"\$")


def blank(size: tuple[float, float] = (6.4, 4.0)) -> Figure:
    """A figure for a file: pyplot never hears of it, so it needs no display and no closing."""
    return Figure(size, layout="constrained")


def sized(figure: Figure | None, width: float, height: float) -> Figure:
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
    figure.set_size_inches(width, height)
    return figure


def styled(axes: Axes | None) -> Axes:
    axes = axes or sized(None, 6.4, 4.0).subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def legend(axes: Axes, entries: Mapping[str, Any], **placing: Any) -> None:
    """Labels are passed by hand, or one that starts with an underscore would be dropped."""
    axes.legend(list(entries.values()), list(map(plain, entries)), **{"frameon": False, "fontsize": "small", **placing})


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """In the format that the file's ending names."""
    with replacing(Path(path)) as scratch:
        figure.savefig(scratch, format=Path(path).suffix[1:], dpi=150)


def linear_reach(values: ArrayLike) -> float | None:
    """Where a few values dwarf the rest, the size up to which a symmetric log scale should be linear."""
    sizes = abs(np.asarray(values, float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    usual = 10 ** np.ceil(np.log10(np.median(sizes))) if len(sizes) else 0.0
    return float(usual) if len(sizes) and sizes.max() > 10 * usual else None
