"""What an evaluation found."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from fastcritic._support import formatting
from fastcritic._support.errors import InputError, resolve_name
from fastcritic._support.results import Block, Content, Saved, data_frame
from fastcritic.agents import Agent
from fastcritic.critics import Critic, RandomCritic
from fastcritic.domains import SCORE_NAMES, Loaded, Simulator, run_settings
from fastcritic.domains.finite.phases import steps_of
from fastcritic.engine import curve_steps
from fastcritic.evaluation.statistics import Estimate, Estimates, estimate, estimate_rows

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_SHOWN_EVENTS = 4
_MOST_PAIRED = 12  # with more critics than this, differences.csv compares each with the best only


@dataclass(frozen=True, eq=False)
class Result:
    """One critic's lifetimes. Each array has one row a lifetime, or none if it was not asked for.

    Attributes:
        critic: The critic.
        agent: The learner that it was run with.
        fitness: The score, by the domain's objective. NaN where the learner's values stopped being finite.
        environment: The index of the lifetime's environment.
        episodes: How many episodes were finished.
        steps: How many steps were taken.
        curves: The fitness so far, at each of `Report.curve_steps`.
        visits: The steps taken from each state.
        q: The final action values, by (lifetime, observation, action).
        trajectories: The index of each step's outcome. `Report.trajectory` gives one lifetime's as a table.
        events: How often each of the domain's events happened, by name.
        round_size: The lifetimes in one round of the environments.
    """

    critic: Critic | RandomCritic
    agent: Agent
    fitness: NDArray[np.float64]
    environment: NDArray[np.int64]
    episodes: NDArray[np.int64]
    steps: NDArray[np.int64]
    curves: NDArray[np.float64]
    visits: NDArray[np.uint32]
    q: NDArray[np.float64]
    trajectories: list[NDArray[Any]]
    events: dict[str, NDArray[np.int64]]
    round_size: int

    def mean_of(self, values: NDArray[Any]) -> Estimate:
        """The mean of any quantity over these lifetimes.

        Args:
            values: One for each lifetime, such as `events["goal"]`.

        Returns:
            The mean, with its 95% interval.
        """
        return estimate(values, self.environment, self.round_size)

    @cached_property
    def estimate(self) -> Estimate:
        """The mean fitness, with its 95% interval."""
        return self.mean_of(self.fitness)

    @property
    def diverged(self) -> int:
        """The number of lifetimes whose action values overflowed."""
        return int(np.isnan(self.fitness).sum())


@dataclass(eq=False, repr=False)
class Report(Saved):
    """Critics' results on the same lifetimes. `report[label]` is one critic's `Result`.

    Attributes:
        domain: The domain that they were run in.
        steps: The length of a lifetime, or an estimate of it if it is counted in episodes.
        seed: That of every random draw.
        results: Each critic's lifetimes, by its label.
        seconds: The time spent simulating.
        test: The report of the same critics in the held-out environments, if there are any.
    """

    domain: Loaded
    steps: int
    seed: int
    results: dict[str, Result]
    seconds: float
    test: "Report | None" = None

    def __getitem__(self, label: str) -> Result:
        return self.results[resolve_name("critic", label, self.results)]

    @property
    def _first(self) -> Result:
        return next(iter(self.results.values()))

    @property
    def ceiling(self) -> float | None:
        """The score of an agent that knows its environment from the start. None where that is slow to find."""
        return self.domain.ceiling(self.steps)

    @property
    def curve_steps(self) -> NDArray[np.int64]:
        """The times at which the fitness so far was recorded, in `unit`s."""
        return curve_steps(self.length, self._first.curves.shape[1])

    @property
    def length(self) -> int:
        """The length of a lifetime, in `unit`s."""
        return self.domain.episodes or self.steps

    @property
    def unit(self) -> str:
        """What a lifetime is counted in: "step" or "episode"."""
        return "episode" if self.domain.episodes else "step"

    @property
    def n_lifetimes(self) -> int:
        """The number of lifetimes of each critic."""
        return len(self._first.fitness)

    @property
    def inferred(self) -> dict[str, str]:
        """The settings that the domain's source left out, and the values that were chosen for them."""
        return self.domain.inferences([result.agent for result in self.results.values()])

    def _estimates(self, rows: Any) -> Estimates:
        return estimate_rows(np.asarray(rows), self._first.environment, self._first.round_size)

    @cached_property
    def _scores(self) -> Estimates:
        return self._estimates([result.fitness for result in self.results.values()])

    @cached_property
    def _best(self) -> str:
        return max(self.results, key=lambda label: np.nan_to_num(self.results[label].fitness.mean(), nan=-math.inf))

    @cached_property
    def _gaps(self) -> Estimates:
        """Each critic's paired difference from the best one."""
        return self._estimates([result.fitness - self[self._best].fitness for result in self.results.values()])

    def unsettled(self, again: bool) -> bool:
        """Whether more lifetimes are needed before the intervals can be trusted.

        Args:
            again: Whether lifetimes were added already, which makes the test stricter.

        Returns:
            True if a critic's scores are skewed or all equal, or its differences from the best are skewed.
        """
        return bool(self._scores.unsettled(again).any() or (len(self.results) > 1 and self._gaps.skewed(again).any()))

    def difference(self, label: str, other: str) -> Estimate:
        """One critic's fitness minus another's, paired by lifetime.

        Args:
            label: The first critic.
            other: The critic whose fitness is subtracted.

        Returns:
            The mean difference, with its 95% interval.
        """
        return self[label].mean_of(self[label].fitness - self[other].fitness)

    def rows(self) -> list[dict[str, Any]]:
        """The summary, as plain data.

        Returns:
            A dictionary for each critic, with the columns of `summary`.
        """
        tested = {row.pop("critic"): row for row in self.test.rows()} if self.test else {}
        return [
            {
                "critic": label,
                **(score := self._scores.at(index))._asdict(),
                "share_of_ceiling": self._share(score.mean),
                "lifetimes": len(result.fitness),
                "diverged": result.diverged,
                **{f"{name}_count": float(counts.mean()) for name, counts in result.events.items()},
                **{f"test_{key}": value for key, value in tested.get(label, {}).items()},
            }
            for index, (label, result) in enumerate(self.results.items())
        ]

    def _share(self, score: float) -> float:
        """The score over the ceiling, or NaN if either is negative, when the ratio means nothing."""
        return score / self.ceiling if self.ceiling and self.ceiling > 0 and score >= 0 else math.nan

    def summary(self) -> "pd.DataFrame":
        """Each critic's scores.

        Returns:
            One row a critic: the mean fitness, its 95% interval, its share of the ceiling, and each event's mean count.
            Columns that begin with `test_` say the same of the held-out environments.
        """
        return data_frame(self.rows())

    def differences(self, baseline: str | None = None) -> "pd.DataFrame":
        """Paired differences between critics.

        Args:
            baseline: The critic to compare every other one with. By default, all pairs are compared.

        Returns:
            One row a pair: the mean fitness of `critic` minus that of `baseline`, with its 95% interval.
        """
        pairs: Iterable[tuple[str, str]] = itertools.combinations(self.results, 2)
        if baseline is not None:
            pairs = [(label, baseline) for label, result in self.results.items() if result is not self[baseline]]
        rows = [(*pair, *self.difference(*pair)) for pair in pairs]
        return data_frame(rows, ["critic", "baseline", *Estimate._fields])

    def lifetimes(self) -> "pd.DataFrame":
        """The score of every lifetime.

        Returns:
            One row for each critic and lifetime: its environment, fitness, episodes or steps, and events' counts.
        """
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
        """Each critic's learning curve.

        Args:
            window: Give the fitness per `unit`, over about this many of them. By default, the fitness so far.

        Returns:
            One row for each critic and each of `curve_steps`: the mean, its 95% interval, and the standard deviation
            between lifetimes.
        """
        steps = np.append(0, self.curve_steps)
        if len(steps) == 1:
            raise InputError("This evaluation kept no curves: pass curve_points=100, say.")
        back = len(steps) if window is None else max(1, round(window / self.length * (len(steps) - 1)))
        since = np.maximum(np.arange(1, len(steps)) - back, 0)
        rows = []
        for label, result in self.results.items():
            values = result.curves - np.pad(result.curves, [(0, 0), (1, 0)])[:, since]
            values /= 1 if window is None else steps[1:] - steps[since]
            means = self._estimates(values.T)
            rows += [(label, step, *means.at(point), values[:, point].std()) for point, step in enumerate(steps[1:])]
        return data_frame(rows, ["critic", self.unit, *Estimate._fields, "standard_deviation"])

    def trajectory(self, label: str, lifetime: int = 0) -> "pd.DataFrame":
        """Every step of one lifetime, from an evaluation with `trajectories=True`.

        Args:
            label: The critic.
            lifetime: The index of the lifetime.

        Returns:
            One row a step, with states and actions as numbers. A `next_state` of -1 is a jump to a start state.
            In a simulator: its variables, action, next variables, fitness, endings and the critic's reward.
        """
        result = self[label]
        if not result.trajectories:
            raise InputError("This evaluation kept no trajectories: pass trajectories=True.")
        if isinstance(self.domain, Simulator):
            return data_frame(self.domain.trace_columns(result.trajectories[lifetime]))
        return data_frame(steps_of(self.domain, result.environment[lifetime], result.trajectories[lifetime]))

    def tables(self) -> dict[str, "pd.DataFrame"]:
        """The tables that `save` writes.

        Returns:
            Each table, by the name of its CSV file.
        """
        differences = self.differences(self._best if len(self.results) > _MOST_PAIRED else None)
        tables = {"summary.csv": self.summary(), "differences.csv": differences, "lifetimes.csv": self.lifetimes()}
        if len(self.curve_steps):
            tables["curves.csv"] = self.curves()
        if self.test:
            tables["test-lifetimes.csv"] = self.test.lifetimes()
        return tables

    def to_data(self) -> dict[str, Any]:
        """The report as plain data, as `--json` prints it.

        Returns:
            The run's sizes, each critic's summary and scores, and each one's difference from the first.
        """
        first, *others = self.results
        return {
            "domain": self.domain.name,
            "objective": self.domain.objective,
            "steps": self.steps,
            "seed": self.seed,
            "episodes": self.domain.episodes,
            "ceiling": self.ceiling,
            "ceiling_name": self.domain.ceiling_name,
            "inferred": self.inferred,
            "results": [
                row | {"agent": result.agent.model_dump(), "fitness": result.fitness.tolist()}
                for row, result in zip(self.rows(), self.results.values(), strict=True)
            ],
            "differences": [
                {"critic": label, "baseline": first, **self.difference(label, first)._asdict()} for label in others
            ],
        } | ({"test": self.test.to_data()} if self.test else {})

    def plot(self) -> "Figure":
        """Draw each critic's mean fitness, beside its learning curve.

        Returns:
            A new figure.
        """
        from fastcritic import plot

        return plot.report(self)

    @cached_property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        """The arguments of `evaluate` that repeat the run, as settings.json holds them."""
        critics = {label: each.critic.replace(agent=each.agent).to_data() for label, each in self.results.items()}
        sizes = {"lifetimes": self.n_lifetimes, "steps": self.steps, "seed": self.seed}
        return run_settings("evaluate", self.domain, critics=critics, **sizes)

    def _files(self) -> dict[str, Content]:
        from fastcritic import plot

        figures = {"fitness.png": lambda path: plot.save(plot.report(self, plot.blank()), path)}
        if test := self.test:
            figures["test-fitness.png"] = lambda path: plot.save(plot.report(test, plot.blank()), path)
        return {**self.tables(), **figures}

    def _blocks(self) -> Iterator[Block]:
        learners = {str(result.agent) for result in self.results.values()}
        name = f"{self.domain.name} (test environments)" if self.domain.is_test else self.domain.name
        heading = f"{name}: {self.n_lifetimes:,} lifetimes of {self.domain.lifetime_text(self.steps)}, seed {self.seed}"
        yield f"{heading}; {min(learners)}" if len(learners) == 1 else heading
        yield list(self._shown_rows(with_learners=len(learners) > 1))
        if self._scores.rough.any():
            yield formatting.ROUGH_NOTE
        if self.ceiling is not None and self.domain.ceiling_name != "ceiling":
            yield f"That is the {self.domain.ceiling_name}, which no learner here does."
        yield from self.test._blocks() if self.test else [formatting.inferences(self.inferred)]

    def _shown_rows(self, with_learners: bool) -> Iterator[dict[str, str]]:
        column = SCORE_NAMES[self.domain.objective]
        size = np.nan_to_num(abs(self._scores.mean)).max()
        shares = [self._share(mean) for mean in self._scores.mean]
        has_shares = not np.isnan(shares).all()
        for index, (label, result) in enumerate(self.results.items()):
            score = self._scores.at(index)
            mean = f"{result.diverged} diverged" if result.diverged else formatting.number(score.mean, size)
            mark = formatting.ROUGH if self._scores.rough[index] else ""
            interval = formatting.interval(score.ci_low, score.ci_high, size)
            cells = {"critic": label, column: mean, "95% interval": interval + mark}
            if has_shares:
                cells["of ceiling"] = "" if math.isnan(shares[index]) else f"{shares[index]:.1%}"
            if len(self.results) > 1:
                gap = self._gaps.at(index)
                interval = formatting.interval(gap.ci_low, gap.ci_high, size, "+")
                text = f"{formatting.number(gap.mean, size, '+')} ({interval})"
                cells["paired difference from the best"] = "" if label == self._best or result.diverged else text
            for name, counts in list(result.events.items())[:_SHOWN_EVENTS]:
                cells[f"{name} count"] = formatting.number(counts.mean())
            if with_learners:
                cells["learner"] = str(result.agent)
            yield cells
        if self.ceiling is not None:
            yield {"critic": "(ceiling)", column: formatting.number(self.ceiling, size)}
