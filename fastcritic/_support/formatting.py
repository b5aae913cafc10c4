"""Numbers and tables as text for people."""

import math
from collections.abc import Mapping, Sequence

from tabulate import tabulate

from fastcritic.evaluation.statistics import Estimate

ROUGH = "*"
ROUGH_NOTE = "* A few lifetimes carry this mean, so its interval is rough: run more."


def number(value: float, beside: float | None = None, sign: str = "-") -> str:
    """With the decimals that give four figures to `beside`, which is by default the value itself."""
    size = abs(value if beside is None else beside)
    if not math.isfinite(value):
        return "n/a"
    if size and not 1e-5 < size < 1e12:
        return f"{value:{sign}.4g}"
    decimals = max(0, 3 - math.floor(math.log10(size))) if size else 0
    return f"{value:{sign}z,.{decimals}f}"


def interval(found: Estimate, beside: float | None = None, sign: str = "-") -> str:
    if math.isnan(found.ci_low):
        return "n/a"
    return f"{number(found.ci_low, beside, sign)} to {number(found.ci_high, beside, sign)}"


def inferences(inferred: Mapping[str, str]) -> str:
    """One line, or none."""
    listed = "; ".join(f"{name} {text}" for name, text in inferred.items())
    return f"Inferred: {listed}." if listed else ""


def table(rows: Sequence[Mapping[str, str]], html: bool = False) -> str:
    """The first column holds labels, and the others figures. In HTML, all text is escaped."""
    alignment = ["left"] + ["right"] * (len(rows[0]) - 1)
    style = "html" if html else "simple"
    return str(tabulate(rows, headers="keys", tablefmt=style, colalign=alignment, disable_numparse=True))
