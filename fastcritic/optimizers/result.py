"""What a search found, whatever the method."""

import bisect
import html
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from fastcritic._support import formatting
from fastcritic._support.errors import InputError
from fastcritic._support.files import claim_folder, saving, write_csv
from fastcritic.critics.critic import Critic
from fastcritic.evaluation.report import Report
from fastcritic.evaluation.statistics import Estimate
from fastcritic.optimizers.search import FALLBACK
from fastcritic.optimizers.space import Candidate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

OPTIMIZED = "optimized"
_LISTED_WEIGHTS = 20


class Entry(NamedTuple):
    lifetimes: int  # spent so far
    fitness: float
    stage: str


@dataclass(eq=False, repr=False)
class Optimized:
    """`report` scores the critic, beside the hand-made ones, on lifetimes that the search never saw."""

    critic: Critic
    method: str
    report: Report
    lifetimes_used: int
    seconds: float  # of the search
    settings: dict[str, Any]
    entries: list[Entry]
    snapshots: list[tuple[int, Candidate]]
    folder: Path | None = None

    @property
    def score(self) -> Estimate:
        return self.report[OPTIMIZED].estimate

    @property
    def history(self) -> "pd.DataFrame":
        """One row an iteration: the lifetimes spent so far, and the fitness that the search itself saw."""
        import pandas as pd

        return pd.DataFrame(self.entries, columns=Entry._fields)

    def critic_at(self, lifetimes: int) -> Critic:
        """What the search would have answered after spending so many, to within 2% of its budget."""
        reached = bisect.bisect_right(self.snapshots, lifetimes, key=lambda snapshot: snapshot[0])
        if not reached:
            raise InputError(f"The search had no answer before {self.snapshots[0][0]:,} lifetimes.")
        return self.snapshots[reached - 1][1].critic()

    def to_data(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "features": self.critic.features,
            **self.score._asdict(),
            "lifetimes_used": self.lifetimes_used,
            "seconds": self.seconds,
        }

    def plot(self) -> "Figure":
        from fastcritic import plot

        return plot.optimized(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the critic, the tables, the figure and the settings. A folder that holds another run is refused."""
        from fastcritic import plot

        self.folder = claim_folder(folder, self.settings)
        with saving(self.folder) as path:
            self.critic.save(path / "critic.json")
            self.report.write_tables(path)
            write_csv(path / "history.csv", self.history)
            plot.save(plot.optimized(self, plot.blank()), path / "optimization.png")

    def _heading(self) -> str:
        found = f"{len(self.critic.weights):,} weights on the {self.critic.features} features"
        spent = f"with {self.lifetimes_used:,} lifetimes in {self.seconds:.1f} s"
        if self.entries and self.entries[-1].stage == FALLBACK:
            return f"{self.method} proved nothing better than a baseline, {spent}, and gives that: {found}."
        return f"{self.method} found {found}, {spent}."

    def _weights(self, as_html: bool) -> str:
        shown = (self.critic.weights if len(self.critic.weights) <= _LISTED_WEIGHTS else {}) | self.critic.signal_rows
        rows = [{"feature": name, "weight": f"{weight:.4g}"} for name, weight in shown.items()]
        return formatting.table(rows, as_html) if rows else ""

    def __repr__(self) -> str:
        parts = self._heading(), self._weights(as_html=False), f"On fresh lifetimes of {self.report}"
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self._heading())}</p>{self._weights(as_html=True)}{self.report._repr_html_()}"
