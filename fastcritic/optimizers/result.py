"""What a search found, whatever the method."""

import bisect
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from fastcritic._support.errors import InputError
from fastcritic._support.formatting import number
from fastcritic._support.results import Block, Content, Saved, data_frame
from fastcritic.critics import RULES, Critic
from fastcritic.domains import as_rules
from fastcritic.evaluation.report import Report
from fastcritic.evaluation.statistics import Estimate
from fastcritic.optimizers.assessment import Assessment
from fastcritic.optimizers.rules.method import changes
from fastcritic.optimizers.search import FALLBACK
from fastcritic.optimizers.space import Candidate, as_critic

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
        at_limit: The rules whose weights are as large as the search allows.
        measure: Makes `assessment`.
        folder: Where it was last saved, or None.
    """

    critic: Critic
    method: str
    report: Report
    lifetimes_used: int
    seconds: float
    settings: dict[str, Any]
    entries: list[HistoryRow]
    snapshots: list[tuple[int, Candidate | Critic]]
    at_limit: tuple[str, ...]
    measure: Callable[[], Assessment]

    @cached_property
    def assessment(self) -> Assessment:
        """Each learner's gain, that of tuned ones, and what each rule is worth. It is measured when first asked for."""
        return self.measure()

    @property
    def changes(self) -> list[dict[str, Any]]:
        """Where rules were repaired, each `rule` that changed, with its weight `before` and `after`."""
        if self.method != RULES or "start" not in self.report.results:
            return []
        old, new = (as_rules(self.report[label].critic) or {} for label in ("start", OPTIMIZED))  # type: ignore[arg-type]
        return [{"rule": rule, "before": old.get(rule, 0.0), "after": new.get(rule, 0.0)} for rule in changes(old, new)]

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
        return as_critic(self.snapshots[reached - 1][1])

    def to_data(self) -> dict[str, Any]:
        """The result in brief, for JSON.

        Returns:
            The method, the feature set, the fields of `score`, `lifetimes_used`, `seconds`, the number of `terms` that
            are not 0, the `largest_weight`, `at_limit`, any `changes`, and the `assessment`.
        """
        cost = {"lifetimes_used": self.lifetimes_used, "seconds": self.seconds}
        sizes = [abs(weight) for weight in (self.critic.weights | self.critic.signal_rows).values() if weight]
        size = {"terms": len(sizes), "largest_weight": max(sizes, default=0.0), "at_limit": list(self.at_limit)}
        told = {"changes": self.changes, "assessment": asdict(self.assessment)}
        return {"method": self.method, "features": self.critic.features, **self.score._asdict(), **cost, **size, **told}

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
            "learners.csv": data_frame(self.assessment.learners),
            **({"rules.csv": data_frame(self.assessment.rules)} if self.assessment.rules else {}),
            "optimization.png": lambda path: plot.save(plot.optimized(self, plot.blank()), path),
        }

    def _blocks(self) -> Iterator[Block]:
        yield from self._rule_blocks() if self.critic.features == RULES else self._weight_blocks()
        yield from ("On fresh lifetimes:", *self.report._blocks())
        yield f"Against the task's own reward, on {self.assessment.lifetimes:,} lifetimes:"
        yield from self.assessment.learner_blocks()

    @property
    def _spent(self) -> str:
        return f"with {self.lifetimes_used:,} lifetimes in {self.seconds:.1f} s"

    def _weight_blocks(self) -> Iterator[Block]:
        found = f"{len(self.critic.weights):,} weights on the {self.critic.features} features"
        if self.entries[-1].stage == FALLBACK:
            yield f"{self.method} proved nothing better than a baseline, {self._spent}, and gives that: {found}."
        else:
            yield f"{self.method} found {found}, {self._spent}."
        shown = (self.critic.weights if len(self.critic.weights) <= _LISTED_WEIGHTS else {}) | self.critic.signal_rows
        label = self.report.domain.feature_label
        yield [{"feature": label(name), "weight": f"{weight:.4g}"} for name, weight in shown.items()]

    def _rule_blocks(self) -> Iterator[Block]:
        assessment, score, count = self.assessment, self.score.mean, len(self.critic.weights)
        if self.entries[-1].stage == FALLBACK:
            kept = "the start" if "start" in self.report.results else "the task's own reward"
            failed = f"No change was proved to help and to harm no learner, {self._spent}"
            yield f"{failed}; a larger budget may find one. So this is {kept}:"
        elif self.changes:
            yield f"Repaired by {len(self.changes)} change{'s' if len(self.changes) > 1 else ''}, {self._spent}:"
            yield "\n".join(map(_change_text, self.changes))
        else:
            yield f"Found a reward of {count} rule{'s' if count > 1 else ''}, {self._spent}:"
        yield [
            {"rule": row["rule"], "weight": f"{row['weight']:+.4g}", "score without it": number(row["without"], score)}
            for row in assessment.rules
        ]
        sizes = [
            *((row["terms"], row["score"]) for row in assessment.sizes[::-1]),
            (count, assessment.learners[0]["found"]),
        ]
        notes = [f"Score by number of rules: {'; '.join(f'{terms}: {number(mean, score)}' for terms, mean in sizes)}."]
        limited = [f"At the limit of its size: the weight of {', '.join(self.at_limit)}."] if self.at_limit else []
        yield "\n".join((notes if assessment.sizes else []) + limited)


def _change_text(change: dict[str, Any]) -> str:
    rule, before, after = change["rule"], change["before"], change["after"]
    if not (before and after):
        return f"  add     {after:+g} for {rule}" if after else f"  drop    {before:+g} for {rule}"
    return f"  change  {before:+g} to {after:+g} for {rule}"
