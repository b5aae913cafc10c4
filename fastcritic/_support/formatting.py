"""Numbers and tables as text for people."""

import math
import re
from collections.abc import Mapping, Sequence

from tabulate import tabulate

ROUGH = "*"
ROUGH_NOTE = "* A few lifetimes carry this mean, so its interval is rough: run more."
_LATEX = str.maketrans(
    {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
    | {symbol: f"{{{symbol}}}" for symbol in "[*"}  # at the start of a row, they would belong to the line break
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
)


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


def latex_table(rows: Sequence[Mapping[str, str]]) -> str:
    """The rows as a LaTeX `tabular` that needs no package. Text is escaped, and columns of numbers are flush right."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = "".join("r" if all(_is_figure(row.get(name, "")) for row in rows) else "l" for name in names)
    cells = [names, *([row.get(name, "") for name in names] for row in rows)]
    head, *body = (" & ".join(map(_latex_text, line)) + r" \\" for line in cells)
    lines = [rf"\begin{{tabular}}{{{columns or 'l'}}}", r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _is_figure(text: str) -> bool:
    return bool(re.fullmatch(r"(?:[-+\d.,%*() ]|(?<=\d)e|to|n/a)*", text))


def _latex_text(text: str) -> str:
    escaped = " ".join(text.split()).translate(_LATEX)
    signed = re.sub(r"(?<![^ (])-(?=\.?\d)", "$-$", escaped)
    return re.sub(r"-(?=-)", "-{}", signed)  # or two hyphens would be set as a dash
