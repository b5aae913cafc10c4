"""Numbers and tables as text for people."""

import math
from collections.abc import Mapping, Sequence

from tabulate import tabulate

ROUGH = "*"
ROUGH_NOTE = "* A few lifetimes carry this mean, so its interval is rough: run more."


def number(value: float, beside: float | None = None, sign: str = "-") -> str:
    """The value as text, with four significant figures, or "n/a" if it is not finite.

    Args:
        value: The number to show.
        beside: Another number whose four figures set the decimals, so that a column lines up.
        sign: "+" to show the sign of a positive value too.
    """
    size = abs(value if beside is None else beside)
    if not math.isfinite(value):
        return "n/a"
    if size and not 1e-5 < size < 1e12:
        return f"{value:{sign}.4g}"
    decimals = max(0, 3 - math.floor(math.log10(size))) if size else 0
    return f"{value:{sign}z,.{decimals}f}"


def interval(low: float, high: float, beside: float | None = None, sign: str = "-") -> str:
    """A confidence interval as "LOW to HIGH". `beside` and `sign` are as for `number`."""
    return "n/a" if math.isnan(low) else f"{number(low, beside, sign)} to {number(high, beside, sign)}"


def inferences(inferred: Mapping[str, str]) -> str:
    """A line that lists what was inferred about a domain. It is empty if nothing was."""
    listed = "; ".join(f"{name} {text}" for name, text in inferred.items())
    return f"Inferred: {listed}." if listed else ""


def table(rows: Sequence[Mapping[str, str]], html: bool = False) -> str:
    """The rows as a table, with labels in the first column and numbers in the others. HTML is escaped."""
    alignment = ["left"] + ["right"] * (len(rows[0]) - 1)
    style = "html" if html else "simple"
    return str(tabulate(rows, headers="keys", tablefmt=style, colalign=alignment, disable_numparse=True))
