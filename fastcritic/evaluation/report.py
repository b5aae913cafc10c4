"""What an evaluation found."""

import dataclasses
import html
import itertools
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from fastcritic._support import formatting
from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.files import claim_folder, run_settings, saving, write_csv
from fastcritic.agents import Agent
from fastcritic.critics.critic import Critic, RandomCritic
from fastcritic.domains.finite.domain import FiniteDomain
from fastcritic.domains.finite.phases import steps_of
from fastcritic.domains.objectives import SCORE_NAMES
from fastcritic.engine import Lifetimes, curve_steps
from fastcritic.evaluation.statistics import Estimate, Estimates, estimate, estimate_rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SHOWN_EVENTS = 4
_BY_LIFETIME = ("fitness", "environment", "episodes", "steps", "curves", "visits", "q")


@dataclass(frozen=True, eq=False)
class Result:
    """One critic's lifetimes. Each array has one row a lifetime, or none if it was not asked for."""

    critic: Critic | RandomCritic
    agent: Agent
    fitness: NDArray[np.float64]  # by the domain's objective; NaN where the learner's values stopped being finite
    environment: NDArray[np.int64]
    episodes: NDArray[np.int64]
    steps: NDArray[np.int64]
    curves: NDArray[np.float64]  # the fitness so far, at each of `Report.curve_steps`
    visits: NDArray[np.uint32]  # steps taken from each state
    q: NDArray[np.float64]  # (lifetime, observation, action), at the end
    trajectories: list[NDArray[np.uint32]]  # each step's outcome; `Report.trajectory` spells one out
    events: dict[str, NDArray[np.int64]]  # how often each happened
    round_size: int

    @classmethod
    def cut_from(
        cls, lived: Lifetimes, part: slice, domain: FiniteDomain, critic: Critic | RandomCritic, agent: Agent
    ) -> Self:
        arrays: dict[str, Any] = {name: np.asarray(getattr(lived, name)[part]) for name in _BY_LIFETIME}
        events = dict(zip(domain.events, lived.events[part].T, strict=False))
        return cls(
            critic, agent, **arrays, trajectories=lived.trajectories[part], events=events, round_size=domain.round_size
        )

    def joined(self, more: "Result") -> "Result":
        """These lifetimes, and then those of `more`."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(self, name), getattr(more, name)]) for name in _BY_LIFETIME
        }
        events = {name: np.append(counts, more.events[name]) for name, counts in self.events.items()}
        return dataclasses.replace(self, **arrays, events=events, trajectories=self.trajectories + more.trajectories)

    def mean_of(self, values: NDArray[Any]) -> Estimate:
        """Of any value for each lifetime, such as `events["goal"]`."""
        return estimate(values, self.environment, self.round_size)

    @cached_property
    def estimate(self) -> Estimate:
        return self.mean_of(self.fitness)

    @property
    def diverged(self) -> int:
        return int(np.isnan(self.fitness).sum())


def evaluation_settings(
    domain: FiniteDomain,
    critics: Mapping[str, Critic | RandomCritic],
    learners: Mapping[str, Agent],
    lifetimes: int | None,
    steps: int,
    seed: int,
) -> dict[str, Any]:
    stored = {label: critic.replace(agent=learners[label]).to_data() for label, critic in critics.items()}
    return run_settings("evaluate", domain, critics=stored, lifetimes=lifetimes, steps=steps, seed=seed)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Critics' results on the same lifetimes. `report[label]` is one critic's."""

    domain: FiniteDomain
    steps: int
    seed: int
    results: dict[str, Result]
    seconds: float  # spent simulating
    test: "Report | None" = None  # the same critics in the held-out environments
    settings: dict[str, Any] | None = None  # of the call to `evaluate`

    def __getitem__(self, label: str) -> Result:
        return self.results[resolve_name("critic", label, self.results)]

    @property
    def _first(self) -> Result:
        return next(iter(self.results.values()))

    @property
    def ceiling(self) -> float | None:
        return self.domain.ceiling(self.steps)

    @property
    def curve_steps(self) -> NDArray[np.int64]:
        """When the fitness so far was noted: after so many steps, or episodes if a lifetime is counted in those."""
        return curve_steps(self.length, self._first.curves.shape[1])

    @property
    def length(self) -> int:
        """Of a lifetime, in `unit`s."""
        return self.domain.episodes or self.steps

    @property
    def unit(self) -> str:
        return "episode" if self.domain.episodes else "step"

    @property
    def n_lifetimes(self) -> int:
        return len(self._first.fitness)

    @property
    def inferred(self) -> dict[str, str]:
        """What the domain's source left unsaid, and what was taken for it."""
        return self.domain.inferences([result.agent for result in self.results.values()])

    def _estimates(self, rows: NDArray[np.float64]) -> Estimates:
        return estimate_rows(rows, self._first.environment, self._first.round_size)

    @cached_property
    def _scores(self) -> Estimates:
        return self._estimates(np.array([result.fitness for result in self.results.values()]))

    @cached_property
    def _gaps(self) -> Estimates:
        """From the best critic."""
        return self._estimates(np.array([each.fitness for each in self.results.values()]) - self[self._best].fitness)

    def unsettled(self, again: bool) -> bool:
        """Whether an interval that is shown wants more lifetimes; `again`, after some were added."""
        return bool(self._scores.unsettled(again).any() or (len(self.results) > 1 and self._gaps.skewed(again).any()))

    def joined(self, more: "Report") -> "Report":
        """These lifetimes, and then those of `more`."""
        results = {label: result.joined(more.results[label]) for label, result in self.results.items()}
        return dataclasses.replace(self, results=results, seconds=self.seconds + more.seconds)

    def difference(self, label: str, other: str) -> Estimate:
        """The first critic's fitness less the other's, lifetime by lifetime."""
        return self[label].mean_of(self[label].fitness - self[other].fitness)

    def rows(self) -> list[dict[str, Any]]:
        """The summary, as plain data."""
        tested = {row.pop("critic"): row for row in self.test.rows()} if self.test else {}
        return [
            {
                "critic": label,
                **(found := self._scores.at(at))._asdict(),
                "share_of_ceiling": self._share(found.mean),
                "lifetimes": len(result.fitness),
                "diverged": result.diverged,
                **{f"{name}_count": float(counts.mean()) for name, counts in result.events.items()},
                **{f"test_{key}": value for key, value in tested.get(label, {}).items()},
            }
            for at, (label, result) in enumerate(self.results.items())
        ]

    def _share(self, score: float) -> float:
        """A ratio means nothing across 0, or between two costs."""
        return score / self.ceiling if self.ceiling and self.ceiling > 0 and score >= 0 else math.nan

    def summary(self) -> "pd.DataFrame":
        """One row a critic: the mean fitness, its 95% interval, its share of the ceiling, and each event's mean count.
        Columns that begin with `test_` say the same of the held-out environments."""
        import pandas as pd

        return pd.DataFrame(self.rows())

    def differences(self, baseline: str | None = None) -> "pd.DataFrame":
        """Paired differences with 95% intervals: of every pair, or of each critic from `baseline`."""
        import pandas as pd

        pairs = (
            itertools.combinations(self.results, 2)
            if baseline is None
            else [(label, baseline) for label, result in self.results.items() if result is not self[baseline]]
        )
        rows = [(*pair, *self.difference(*pair)) for pair in pairs]
        return pd.DataFrame(rows, columns=["critic", "baseline", *Estimate._fields])

    def lifetimes(self) -> "pd.DataFrame":
        """One row a lifetime."""
        import pandas as pd

        columns = ("environment", "fitness", "steps" if self.domain.episodes else "episodes")
        frames = [
            pd.DataFrame(
                {"critic": label, "lifetime": range(len(result.fitness))}
                | {name: getattr(result, name) for name in columns}
                | {f"{name}_count": counts for name, counts in result.events.items()}
            )
            for label, result in self.results.items()
        ]
        return pd.concat(frames, ignore_index=True)

    def curves(self, window: int | None = None) -> "pd.DataFrame":
        """The mean fitness so far, with its interval and the lifetimes' standard deviation, at each noted step.
        With `window`, the fitness a step over about that many steps before it. Where a lifetime is counted in episodes,
        so are these."""
        import pandas as pd

        steps = np.append(0, self.curve_steps)
        if len(steps) == 1:
            raise InputError("This evaluation kept no curves: pass curve_points=100, say.")
        back = len(steps) if window is None else max(1, round(window / self.length * (len(steps) - 1)))
        since = np.maximum(np.arange(1, len(steps)) - back, 0)
        rows = []
        for label, result in self.results.items():
            values = result.curves - np.pad(result.curves, [(0, 0), (1, 0)])[:, since]
            values /= 1 if window is None else steps[1:] - steps[since]
            found = self._estimates(values.T)
            rows += [(label, step, *found.at(at), values[:, at].std()) for at, step in enumerate(steps[1:])]
        return pd.DataFrame(rows, columns=["critic", self.unit, *Estimate._fields, "standard_deviation"])

    def trajectory(self, label: str, lifetime: int = 0) -> "pd.DataFrame":
        """One row a step, with states and actions as numbers. A `next_state` of -1 is a jump to a start state."""
        import pandas as pd

        result = self[label]
        if not result.trajectories:
            raise InputError("This evaluation kept no trajectories: pass trajectories=True.")
        return pd.DataFrame(steps_of(self.domain, result.environment[lifetime], result.trajectories[lifetime]))

    def plot(self) -> "Figure":
        """Each critic's mean fitness, beside its learning curve."""
        from fastcritic import plot

        return plot.report(self)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the tables, the figure and the settings. A folder that holds another run is refused."""
        from fastcritic import plot

        critics = {label: result.critic for label, result in self.results.items()}
        learners = {label: result.agent for label, result in self.results.items()}
        sizes = self.n_lifetimes, self.steps, self.seed
        settings = self.settings or evaluation_settings(self.domain, critics, learners, *sizes)
        with saving(claim_folder(folder, settings)) as path:
            self.write_tables(path)
            plot.save(plot.report(self, plot.blank()), path / "fitness.png")
            if self.test:
                plot.save(plot.report(self.test, plot.blank()), path / "test-fitness.png")

    def write_tables(self, folder: Path) -> None:
        write_csv(folder / "summary.csv", self.summary())
        write_csv(folder / "differences.csv", self.differences(self._best if len(self.results) > 12 else None))
        write_csv(folder / "lifetimes.csv", self.lifetimes())
        if len(self.curve_steps):
            write_csv(folder / "curves.csv", self.curves())
        if self.test:
            write_csv(folder / "test-lifetimes.csv", self.test.lifetimes())

    @cached_property
    def _best(self) -> str:
        return max(self.results, key=lambda label: np.nan_to_num(self.results[label].fitness.mean(), nan=-math.inf))

    def _heading(self) -> str:
        learners = {str(result.agent) for result in self.results.values()}
        sizes = f"{self.n_lifetimes:,} lifetimes of {self.domain.lifetime_text(self.steps)}, seed {self.seed}"
        return f"{self.domain.name}{' (test environments)' * self.domain.is_test}: {sizes}" + (
            f"; {learners.pop()}" if len(learners) == 1 else ""
        )

    def _shown_rows(self) -> list[dict[str, str]]:
        rows, score, shown = self.rows(), SCORE_NAMES[self.domain.objective], []
        size = max((abs(row["mean"]) for row in rows if not row["diverged"]), default=0.0)
        has_shares = not all(math.isnan(row["share_of_ceiling"]) for row in rows)
        learners_differ = len({str(result.agent) for result in self.results.values()}) > 1
        for at, (row, (label, result)) in enumerate(zip(rows, self.results.items(), strict=True)):
            mean = f"{result.diverged} diverged" if result.diverged else formatting.number(row["mean"], size)
            interval = formatting.interval(self._scores.at(at), size) + (
                formatting.ROUGH if self._scores.rough[at] else ""
            )
            cells = {"critic": label, score: mean, "95% interval": interval}
            if has_shares:
                cells["of ceiling"] = "" if math.isnan(share := row["share_of_ceiling"]) else f"{share:.1%}"
            if len(rows) > 1:
                gap = self._gaps.at(at)
                text = f"{formatting.number(gap.mean, size, '+')} ({formatting.interval(gap, size, '+')})"
                cells["paired difference from the best"] = "" if label == self._best or result.diverged else text
            for name, counts in list(result.events.items())[:_SHOWN_EVENTS]:
                cells[f"{name} count"] = formatting.number(counts.mean())
            if learners_differ:
                cells["learner"] = str(result.agent)
            shown.append(cells)
        if self.ceiling is not None:
            shown.append({"critic": "(ceiling)", score: formatting.number(self.ceiling, size)})
        return shown

    def _notes(self) -> list[str]:
        notes = [formatting.ROUGH_NOTE] if self._scores.rough.any() else []
        if self.ceiling is not None and self.domain.ceiling_name != "ceiling":
            notes.append(f"That is the {self.domain.ceiling_name}, which no learner here does.")
        return notes + ([formatting.inferences(self.inferred)] if self.inferred and not self.test else [])

    def __repr__(self) -> str:
        parts = self._heading(), formatting.table(self._shown_rows()), "\n".join(self._notes()), str(self.test or "")
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._notes())
        own = f"<p>{html.escape(self._heading())}</p>{formatting.table(self._shown_rows(), html=True)}{notes}"
        return own + (self.test._repr_html_() if self.test else "")
