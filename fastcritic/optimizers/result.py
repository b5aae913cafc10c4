"""What a search found, whatever the method."""

import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from fastcritic._support.errors import InputError
from fastcritic._support.results import Block, Content, Saved, data_frame
from fastcritic.critics import Critic
from fastcritic.evaluation.report import Report
from fastcritic.evaluation.statistics import Estimate
from fastcritic.optimizers.search import FALLBACK
from fastcritic.optimizers.space import Candidate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

OPTIMIZED = "optimized"
_LISTED_WEIGHTS = 20


class HistoryRow(NamedTuple):
    """One iteration: the lifetimes spent so far, the fitness that the search saw, and the method's stage."""

    lifetimes: int
    fitness: float
    stage: str


@dataclass(eq=False, repr=False)
class Optimized(Saved):
    """The result of `optimize`.

    Attributes:
        critic: The critic that was found.
        method: The name of the method.
        report: Scores of the critic and the baselines, on lifetimes that the search never saw.
        lifetimes_used: By the search, without those of the report.
        seconds: How long the search took.
        settings: What repeats the run, as settings.json has it.
        entries: The rows of `history`.
        snapshots: The (lifetimes spent, answer) pairs that `critic_at` reads.
        folder: Where it was last saved, or None.
    """

    critic: Critic
    method: str
    report: Report
    lifetimes_used: int
    seconds: float
    settings: dict[str, Any]
    entries: list[HistoryRow]
    snapshots: list[tuple[int, Candidate]]

    @property
    def score(self) -> Estimate:
        """The critic's mean fitness on fresh lifetimes, with its 95% interval."""
        return self.report[OPTIMIZED].estimate

    @property
    def history(self) -> "pd.DataFrame":
        """One row an iteration: the lifetimes spent so far, and the fitness that the search itself saw."""
        return data_frame(self.entries, list(HistoryRow._fields))

    def critic_at(self, lifetimes: int) -> Critic:
        """What the search would have answered earlier.

        Args:
            lifetimes: How many it had spent.

        Returns:
            Its critic at that point, to within 2% of its budget.
        """
        reached = bisect.bisect_right(self.snapshots, lifetimes, key=lambda snapshot: snapshot[0])
        if not reached:
            raise InputError(f"The search had no answer before {self.snapshots[0][0]:,} lifetimes.")
        return self.snapshots[reached - 1][1].critic()

    def to_data(self) -> dict[str, Any]:
        """The result in brief, for JSON.

        Returns:
            The method, the feature set, the fields of `score`, `lifetimes_used` and `seconds`.
        """
        cost = {"lifetimes_used": self.lifetimes_used, "seconds": self.seconds}
        return {"method": self.method, "features": self.critic.features, **self.score._asdict(), **cost}

    def plot(self) -> "Figure":
        """Draw the result.

        Returns:
            A figure of the scores, the learning curves, the weights and the search's history.
        """
        from fastcritic import plot

        return plot.optimized(self)

    def _files(self) -> dict[str, Content]:
        from fastcritic import plot

        return {
            "critic.json": self.critic.save,
            **self.report.tables(),
            "history.csv": self.history,
            "optimization.png": lambda path: plot.save(plot.optimized(self, plot.blank()), path),
        }

    def _blocks(self) -> Iterator[Block]:
        found = f"{len(self.critic.weights):,} weights on the {self.critic.features} features"
        spent = f"with {self.lifetimes_used:,} lifetimes in {self.seconds:.1f} s"
        if self.entries[-1].stage == FALLBACK:
            yield f"{self.method} proved nothing better than a baseline, {spent}, and gives that: {found}."
        else:
            yield f"{self.method} found {found}, {spent}."
        shown = (self.critic.weights if len(self.critic.weights) <= _LISTED_WEIGHTS else {}) | self.critic.signal_rows
        yield [{"feature": name, "weight": f"{weight:.4g}"} for name, weight in shown.items()]
        yield from ("On fresh lifetimes:", *self.report._blocks())
