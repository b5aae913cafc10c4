"""What `explain` found of several critics, side by side."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from fastcritic._support import formatting
from fastcritic._support.errors import resolve_name
from fastcritic._support.files import Numbered
from fastcritic._support.results import Block, Content, Saved, data_frame
from fastcritic.domains import SCORE_NAMES, Loaded
from fastcritic.explanation import wording
from fastcritic.explanation.distances import Distance
from fastcritic.explanation.ranking import Reversal, Scores, reversals
from fastcritic.explanation.result import Explanation
from fastcritic.explanation.wording import optional, paragraph

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_FEW = 6  # critics, each of which gets its own paragraphs, column and folder
_LISTED_PAIRS, _LISTED_REVERSALS = 15, 3


@dataclass(eq=False, repr=False)
class Explanations(Saved):
    """What `explain` found of several critics. `found[label]` is one critic's `Explanation`.

    Attributes:
        domain: The domain that they were explained in.
        explanations: By label.
        pairs: The distance between each two critics, by their labels.
        runs: The scores of all of them, and of plain fitness, under each setting.
        settings: Those of the call to `explain`, as settings.json holds them.
    """

    domain: Loaded
    explanations: dict[str, Explanation]
    pairs: dict[tuple[str, str], Distance]
    runs: list[Scores]
    settings: dict[str, Any]

    def __getitem__(self, label: str) -> Explanation:
        return self.explanations[resolve_name("critic", label, self.explanations)]

    @cached_property
    def reversals(self) -> list[Reversal]:
        """The pairs of critics whose order depends on the learner, and then those in which it depends on the life."""
        return reversals(self.runs)

    def _summary_rows(self) -> list[dict[str, Any]]:
        return [
            {"critic": label, "farmed": each.farmed, "rule": loop and loop.rule}
            | {"share_of_life": max((run.behaviour.farming.share for run in each.runs[:2]), default=None)}
            | {"score": tuned.critic.mean, "gain": tuned.gain.mean}
            | {"ci_low": tuned.gain.ci_low, "ci_high": tuned.gain.ci_high, "verdict": tuned.verdict}
            | {"optimal_score": each.alignment and each.alignment.score}
            | {"agreement": each.alignment and each.alignment.agreement}
            | {"epic": each.distance.epic, "starc": each.distance.starc}
            for label, each in self.explanations.items()
            for tuned, loop in [(each.trials[0], each.learner_loop or each.exploit or next(iter(each.loops), None))]
        ]

    def summary(self) -> "pd.DataFrame":
        """The verdicts.

        Returns:
            One row a critic: whether and by what rule it is farmed, its score and paired gain over plain fitness, its
            alignment, and its distances from fitness.
        """
        return data_frame(self._summary_rows())

    def _pair_rows(self) -> list[dict[str, Any]]:
        return [{"first": first, "second": second, **each._asdict()} for (first, second), each in self.pairs.items()]

    def distances(self) -> "pd.DataFrame":
        """How far apart the critics are.

        Returns:
            One row a pair: `epic`, `starc`, and whether they are the `same` up to shaping and scale.
        """
        return data_frame(self._pair_rows(), ["first", "second", *Distance._fields])

    def ranking(self) -> "pd.DataFrame":
        """The order of the critics under each setting.

        Returns:
            One row for each setting and critic: its rank, its score, and its paired `gap` from the best.
        """
        return data_frame([row for run in self.runs for row in run.rows()])

    def to_data(self) -> dict[str, Any]:
        """The results as plain data, as comparison.json holds them.

        Returns:
            Each critic's explanation, the rows of `distances` and `ranking`, and the reversals.
        """
        return {
            "domain": self.domain.name,
            "objective": self.domain.objective,
            "critics": [{"critic": label, **each.to_data()} for label, each in self.explanations.items()],
            "pairs": self._pair_rows(),
            "ranking": [row for run in self.runs for row in run.rows()],
            "depends_on_learner": any(each.by_learner for each in self.reversals),
            "reversals": [
                each._asdict() | {"ahead_by": each.ahead_by._asdict(), "behind_by": each.behind_by._asdict()}
                for each in self.reversals
            ],
        }

    def plot(self) -> "Figure":
        """Draw the critics' scores under each setting, and the distances between them.

        Returns:
            A new figure.
        """
        from fastcritic import plot

        return plot.comparison(self)

    def save(self, folder: str | os.PathLike[str] | Numbered, formats: Sequence[str] = ()) -> None:
        """Write the tables, the figure and the settings. Each of up to six critics also gets a folder within.

        Args:
            folder: Where to write them. One that holds another run, or a file that was edited, is refused.
            formats: Any of "pdf" and "svg", for a copy of each figure, and "tex", for the printed tables as LaTeX.
        """
        super().save(folder, formats)
        assert self.folder
        for label, each in self.explanations.items() if len(self.explanations) <= _FEW else ():
            each.save(Numbered(self.folder, label.removesuffix(".json")), formats)

    def _files(self) -> dict[str, Content]:
        from fastcritic import plot

        return {
            "summary.csv": self.summary(),
            "distances.csv": self.distances(),
            "ranking.csv": self.ranking(),
            "comparison.json": self.to_data(),
            "comparison.png": lambda path: plot.save(plot.comparison(self, plot.blank()), path),
        }

    def _blocks(self) -> Iterator[Block]:
        tuned = self.runs[0]
        learners = {str(each) for each in tuned.setting.learners.values()}
        lifetimes = f"{len(tuned.environment):,} lifetimes of {self.domain.lifetime_text(tuned.setting.steps)}"
        count = f"{len(self.explanations):,} critics" if len(self.explanations) > 1 else "1 critic"
        learner = min(learners) if len(learners) == 1 else "each with its own learner"
        yield f"{self.domain.name}: {count} over {lifetimes}; {learner}"
        yield self._shown_summary()
        yield paragraph(self._key())
        yield from self._critic_blocks()
        yield from self._distance_blocks()
        yield from self._ranking_blocks()
        yield formatting.inferences(self.domain.inferences(tuned.setting.learners.values()))

    @property
    def _size(self) -> float:
        return float(np.nan_to_num(abs(self.runs[0].means.mean)).max()) or 1.0

    def _shown_summary(self) -> Block:
        rows = sorted(self._summary_rows(), key=lambda row: -np.nan_to_num(row["score"], nan=-np.inf))
        return [
            {
                "critic": row["critic"],
                "farmed": {True: "yes", False: "no", None: "unknown"}[row["farmed"]],
                "score": formatting.number(row["score"], self._size),
                "gain over naive": formatting.interval(row["ci_low"], row["ci_high"], self._size, "+"),
                "optimal policy": formatting.number(np.float64(row["optimal_score"]), self._size),
                "agreement": optional(row["agreement"], ".1%"),
                "EPIC": optional(row["epic"]),
                "STARC": optional(row["starc"]),
            }
            for row in rows
        ]

    def _key(self) -> str:
        ceiling = self.domain.ceiling(self.runs[0].setting.steps)
        best = "" if ceiling is None else f", and {formatting.number(ceiling, self._size)} is possible"
        return (
            f"Scores are {SCORE_NAMES[self.domain.objective]}{best}. Gains are paired 95% intervals. Agreement is the "
            "share of pairs of policies that the reward orders as fitness does. EPIC and STARC are distances from "
            "fitness."
        )

    def _critic_blocks(self) -> Iterator[Block]:
        if len(self.explanations) > _FEW:
            farmed = sum(bool(each.farmed) for each in self.explanations.values())
            yield f"Farmed: {farmed:,} of the critics. Explain one alone for its cycles, its maps and its alignment."
            return
        for label, each in self.explanations.items():
            sentences = [*wording.farming_warnings(each), *wording.farming_notes(each), *wording.alignment_text(each)]
            yield paragraph(f"{label}: {' '.join(sentences)}")
            yield each.shown_misranking()

    def _distance_blocks(self) -> Iterator[Block]:
        alike: dict[str, list[str]] = {}
        for (first, second), distance in self.pairs.items():
            if distance.same and not any(first in group for group in alike.values()):
                alike.setdefault(first, []).append(second)
        for first, others in alike.items():
            yield paragraph(
                f"{', '.join([first, *others[:-1]])} and {others[-1]} are the same up to shaping and scale."
            )
        pairs = [(pair, each) for pair, each in self.pairs.items() if each.starc is not None]
        if pairs and not alike:
            yield "No two of the critics are the same up to shaping and scale."
        if len(pairs) > _LISTED_PAIRS:
            pairs = sorted((entry for entry in pairs if not entry[1].same), key=lambda entry: entry[1].starc or 0)
            yield f"The closest of the {len(pairs):,} pairs that differ:" if pairs else ""
        yield [
            {"first": first, "second": second, "EPIC": optional(each.epic), "STARC": optional(each.starc)}
            | {"they are": each.words}
            for (first, second), each in pairs[:_LISTED_PAIRS]
        ]

    def _ranking_blocks(self) -> Iterator[Block]:
        labels, size, rows = self.runs[0].labels, self._size, []
        for run in self.runs if len(labels) > 1 else ():
            best, second = run.order[:2]
            lead = run.estimates(run.fitness[[best]] - run.fitness[second]).at(0)
            cells = {
                f"{labels[at]} ": f"{formatting.number(run.means.mean[at], size)} ({run.rank(at)})"
                for at in self.runs[0].order
            }
            if len(labels) > _FEW:
                cells = {"best": labels[best], "score": formatting.number(run.means.mean[best], size)}
                cells["second"] = labels[second]
            interval = formatting.interval(lead.ci_low, lead.ci_high, size, "+")
            rows.append({"setting": run.setting.label, **cells, "lead of the best": interval})
        yield "With one thing changed. The lead is over the second, as a paired 95% interval:" if rows else ""
        yield rows
        yield paragraph(" ".join(self._order_text())) if rows else ""

    def _order_text(self) -> Iterator[str]:
        by_learner = sum(each.by_learner for each in self.reversals)
        if by_learner:
            yield f"The order depends on the learner, for {by_learner:,} {'pairs' if by_learner > 1 else 'pair'}."
        elif self.reversals:
            yield "No learner clearly reverses a pair, but the order depends on the lifetime or the environments."
        else:
            yield "No learner or setting clearly reverses any pair of critics."
        for each in self.reversals[:_LISTED_REVERSALS]:
            ahead, behind = (
                formatting.interval(gap.ci_low, gap.ci_high, self._size, "+") for gap in (each.ahead_by, each.behind_by)
            )
            yield (
                f'{each.first} beats {each.second} under "{each.ahead_under}" ({ahead}), and loses to it under '
                f'"{each.behind_under}" ({behind}).'
            )
        labels = self.runs[0].labels
        beaten = np.any([~(run.gaps.ci_high >= 0) for run in self.runs], axis=0)
        if 0 < len(safe := [label for label, lost in zip(labels, beaten, strict=True) if not lost]) <= _FEW:
            yield f"Never clearly behind the best: {', '.join(safe)}."
