"""What all figures share: colours, axes, labels that stay text, and saving."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter
from numpy.typing import ArrayLike

from fastcritic._support.files import replacing

# Okabe and Ito's colours and Tol's. The first seven are told apart with any kind of colour blindness.
_PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#332288", "#882255"),
    *("#999933", "#56B4E9", "#8C510A", "#AA3399", "#44D7B6"),
)
MOST_COLOURS = len(_PALETTE)
_RESERVED = {
    "optimized": "#0072B2",
    "auto": "#0072B2",
    "simple": "#E69F00",
    "singh": "#009E73",
    "delta-v": "#CC79A7",
    "naive": "#8A8A8A",
    "gradient": "#D55E00",
    "exhaustive": "#332288",
    "optimal-value": "#882255",
    "random": "#999933",
}
_LONGEST_LABEL = 48
THOUSANDS = FuncFormatter(lambda value, _: f"{value:,.10g}".replace("-", "\N{MINUS SIGN}"))


def colours(labels: Iterable[str]) -> dict[str, str]:
    """A colour for each label. A built-in critic or method has the same one in every figure.

    Args:
        labels: The names of critics, methods or any other lines.

    Returns:
        The colours by label, in hexadecimal. None repeats among twelve labels.
    """
    labels = list(labels)
    taken = {_RESERVED.get(label) for label in labels}
    spare = itertools.cycle([colour for colour in _PALETTE if colour not in taken] or _PALETTE)
    return {label: _RESERVED.get(label) or next(spare) for label in labels}


def as_text(label: object, longest: int = _LONGEST_LABEL) -> str:
    """A user's text as a label: shortened to leave room for the axes, and never read as mathematics."""
    text, half = str(label), longest // 2
    return (text if len(text) <= longest else f"{text[:half]}…{text[-half:]}").replace("$", r"\$")


def blank(size: tuple[float, float] = (6.4, 4.0)) -> Figure:
    """An empty figure to save to a file. It does not use pyplot, so it needs no display and no closing.

    Args:
        size: The width and the height, in inches.

    Returns:
        The figure.
    """
    return Figure(size, layout="constrained")


def sized(figure: Figure | None, width: float, height: float) -> Figure:
    """The figure, or else a new pyplot figure, at this size in inches."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(layout="constrained")
    figure.set_size_inches(width, height)
    return figure


def styled(axes: Axes | None) -> Axes:
    """The axes, or else those of a new figure, without their top and right edges."""
    axes = axes or sized(None, 6.4, 4.0).subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def number_ticks(axes: Axes, y_too: bool = False) -> None:
    """Give the x axis a few ticks, with commas between the thousands. `y_too` gives the y axis commas as well."""
    axes.locator_params(axis="x", nbins=5)
    axes.xaxis.set_major_formatter(THOUSANDS)
    if y_too:
        axes.yaxis.set_major_formatter(THOUSANDS)


def label_rows(axes: Axes, labels: Sequence[str], **font: Any) -> None:
    """Label the rows at y = 0, 1, ..., from the top down."""
    axes.set_yticks(range(len(labels)), list(map(as_text, labels)), **font)
    axes.set_ylim(len(labels) - 0.4, -0.6)


def legend(axes: Axes, entries: Mapping[str, Any], **placing: Any) -> None:
    """Add a legend of artists by label, even labels that start with an underscore. `placing` goes to Matplotlib."""
    look = {"frameon": False, "fontsize": "small", **placing}
    axes.legend(list(entries.values()), list(map(as_text, entries)), **look)


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure to a file, whole or not at all.

    Args:
        figure: The figure.
        path: The file. Its ending, such as .png or .pdf, names the format.
    """
    path = Path(path).expanduser()
    ending = path.suffix[1:].lower()
    # Publishers refuse Type 3 fonts. With no date and fixed ids, the same figure gives the same file.
    undated = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}.get(ending)
    options: dict[str, Any] = {"metadata": undated} if undated else {}
    with replacing(path) as scratch, matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "fastcritic"}):
        if ending == "png" and isinstance(engine := figure.get_layout_engine(), ConstrainedLayoutEngine):
            engine.execute(figure)  # which `savefig` would do by drawing everything twice
            figure.set_layout_engine(None)
            try:
                figure.savefig(scratch, format=ending, dpi=150)
            finally:
                figure.set_layout_engine(engine)
        else:
            figure.savefig(scratch, format=ending, dpi=150, **options)


def write_cells(axes: Axes, image: Any, texts: Any, size: float) -> None:
    """Write a text on each square of an image, in black or white as its colour asks."""
    lightness = image.to_rgba(image.get_array())[..., :3] @ (0.3, 0.59, 0.11)
    hidden = np.ma.getmaskarray(image.get_array())
    for (row, column), text in np.ndenumerate(np.asarray(texts)):
        ink = "black" if lightness[row, column] > 0.5 or hidden[row, column] else "white"
        axes.text(column, row, str(text), ha="center", va="center", size=size, color=ink, in_layout=False)


def linear_reach(values: ArrayLike) -> float | None:
    """The linear range of a symmetric log scale for the values. None unless a few of them dwarf the rest."""
    sizes = abs(np.asarray(values, float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    usual = 10 ** np.ceil(np.log10(np.median(sizes))) if len(sizes) else 0.0
    return float(usual) if len(sizes) and sizes.max() > 10 * usual else None
