"""Running critics under each setting, and the orders that they come in."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from fastcritic.agents import Approximator
from fastcritic.critics import Critic
from fastcritic.domains import Simulator, lifetimes_needed
from fastcritic.engine import Recording, is_expensive, kept_bytes
from fastcritic.evaluation.comparison import Comparison
from fastcritic.evaluation.report import Result
from fastcritic.evaluation.statistics import Estimate, Estimates, estimate_rows
from fastcritic.explanation.chains import Floats
from fastcritic.explanation.exploits import last_steps
from fastcritic.explanation.robustness import RobustnessTrial, Setting

_LIFETIMES, _EXPENSIVE_LIFETIMES, _EXPENSIVE_LONG_LIFETIMES = 48, 8, 4
_FURTHER_STEPS = 2e7
_MOST_TO_GROW, _MOST_AS_TUNED = 1e7, 1e8  # a run of more steps gets no added lifetimes. Verdicts rest on the tuned one
_MOST_BYTES = 2**27  # of visits and action values that are held at once
_MOST_PAIRED = 150  # the critics, from the best, among which reversals are looked for
_WATCHED = ("nothing", "learner", "longer")  # the changes under which loops are looked for


@dataclass(frozen=True, eq=False)
class Scores:
    """Every critic's scores under one setting, on the same lifetimes.

    Attributes:
        setting: How they were run.
        labels: The critics.
        fitness: By (critic, lifetime).
        environment: That of each lifetime.
    """

    setting: Setting
    labels: list[str]
    fitness: Floats
    environment: NDArray[np.int64]

    def estimates(self, rows: Floats) -> Estimates:
        """The mean of each row of values for these lifetimes."""
        return estimate_rows(rows, self.environment, self.setting.domain.round_size)

    @cached_property
    def means(self) -> Estimates:
        """Each critic's score."""
        return self.estimates(self.fitness)

    @cached_property
    def order(self) -> list[int]:
        """The critics' positions, from the best. Those that diverged come last."""
        return np.argsort(-self.means.mean, kind="stable").tolist()

    @cached_property
    def gaps(self) -> Estimates:
        """Each critic's paired difference from the best."""
        return self.estimates(self.fitness - self.fitness[self.order[0]])

    def rank(self, at: int) -> int:
        """A critic's place, from 1. Equal means share one."""
        means = np.nan_to_num(self.means.mean, nan=-np.inf)
        return int((means > means[at]).sum()) + 1

    def trial(self, label: str, baseline: str) -> RobustnessTrial:
        """One critic against plain fitness."""
        own, naive, setting = self.labels.index(label), self.labels.index(baseline), self.setting
        gain = self.estimates(self.fitness[[own]] - self.fitness[naive]).at(0)
        scores = self.means.at(own), self.means.at(naive), gain
        return RobustnessTrial(setting.label, setting.learners[label], setting.steps, len(self.environment), *scores)

    def rows(self) -> list[dict[str, Any]]:
        """Each critic's rank, score and paired difference from the best, from the best down."""
        return [
            {"setting": self.setting.label, "critic": self.labels[at], "rank": self.rank(at)}
            | self.means.at(at)._asdict()
            | {"gap": gap.mean, "gap_ci_low": gap.ci_low, "gap_ci_high": gap.ci_high}
            | {"learner": str(self.setting.learners[self.labels[at]]), "lifetimes": len(self.environment)}
            for at in self.order
            for gap in [self.gaps.at(at)]
        ]


def first_lifetimes(setting: Setting, asked: int | None) -> int:
    """How many lifetimes a setting begins with. Long lives get half as many."""
    domain, usual = setting.domain, _LIFETIMES // 2 if setting.change == "longer" else _LIFETIMES
    if any(is_expensive(domain, learner) for learner in setting.learners.values()):
        usual = _EXPENSIVE_LONG_LIFETIMES if setting.change == "longer" else _EXPENSIVE_LIFETIMES
    needed = 0 if isinstance(domain, Simulator) else lifetimes_needed(domain, setting.steps)
    return asked or domain.whole_rounds(max(usual, needed))


def _recording(setting: Setting, is_watched: bool) -> Recording:
    """Visits are counted under every setting, so that one compiled loop serves them all."""
    if isinstance(setting.domain, Simulator):
        is_traced = is_watched and setting.change in ("nothing", "longer") and not setting.domain.episodes
        return Recording(trajectory=is_traced, last_steps=last_steps(setting.domain, setting.steps))
    is_watched &= not any(isinstance(learner, Approximator) for learner in setting.learners.values())
    return Recording(visits=is_watched, q=is_watched and setting.change in _WATCHED)


def run_setting(
    setting: Setting,
    critics: Mapping[str, Critic],
    lifetimes: int | None,
    seed: int,
    jobs: int | None,
    watch: Callable[[Setting, str, Result], None] | None,
) -> Scores:
    """Score the critics under one setting.

    Args:
        setting: How to run them.
        critics: By label.
        lifetimes: For each. None leaves it to the scores.
        seed: Of every draw.
        jobs: Threads.
        watch: Is shown each critic's lifetimes with their visits and final Q, if the setting is one that is watched.
    """
    domain, first = setting.domain, first_lifetimes(setting, lifetimes)
    record = _recording(setting, bool(watch))
    at_once = max(1, _MOST_BYTES // max(1, first * kept_bytes(domain, setting.steps, record)))
    most = _MOST_AS_TUNED if setting.change == "nothing" else _MOST_TO_GROW
    may_grow = not lifetimes and at_once >= len(critics) and first * setting.steps * len(critics) <= most
    labels, fitness = list(critics), []
    for start in range(0, len(labels), at_once):
        some = {label: critics[label] for label in labels[start : start + at_once]}
        learners = {label: setting.learners[label] for label in some}
        comparison = Comparison(some, learners, setting.steps, seed, record, jobs, False)
        report = comparison.report(domain, first, _FURTHER_STEPS if may_grow else None, test=False)
        for label, result in report.results.items():
            fitness.append(result.fitness)
            if watch and (record.q or record.trajectory):
                watch(setting, label, result)
    return Scores(setting, labels, np.array(fitness), result.environment)


class Reversal(NamedTuple):
    """Two critics whose order depends on the setting.

    Attributes:
        first: One critic.
        second: The other.
        ahead_under: A setting under which the first is clearly better.
        ahead_by: Its paired difference from the second there.
        behind_under: A setting under which it is clearly worse.
        behind_by: Its paired difference there.
        by_learner: Whether the two settings differ only in the learner or its rates.
    """

    first: str
    second: str
    ahead_under: str
    ahead_by: Estimate
    behind_under: str
    behind_by: Estimate
    by_learner: bool


def reversals(runs: Sequence[Scores]) -> list[Reversal]:
    """The pairs whose order turns round, those that turn with the learner first, and then by their mean ranks.

    A difference counts only if it passes Bonferroni's correction for all the pairs and settings, so that chance alone
    seldom shows a reversal, however many critics there are.
    """
    labels = runs[0].labels
    by_rank = np.argsort([np.mean([run.rank(at) for run in runs]) for at in range(len(labels))], kind="stable")
    if not (pairs := list(itertools.combinations(by_rank[:_MOST_PAIRED].tolist(), 2))):
        return []
    first, second = np.array(pairs).T
    gaps = [run.estimates(run.fitness[first] - run.fitness[second]) for run in runs]
    level = 1 - 0.025 / (len(pairs) * len(runs))
    freedoms = [max(1, len(run.environment) - len(np.unique(run.environment))) for run in runs]
    with np.errstate(all="ignore"):
        clarity = np.array(
            [gap.mean / gap.standard_error / stdtrit(df, level) for gap, df in zip(gaps, freedoms, strict=True)]
        )
    clarity = np.nan_to_num(clarity)
    same_life = np.array([run.setting.change in ("nothing", "learner", "rate") for run in runs])
    found = []
    for pair in np.flatnonzero((clarity.max(axis=0) > 1) & (clarity.min(axis=0) < -1)).tolist():
        own = clarity[:, pair]
        by_learner = bool((own * same_life).max() > 1 and (own * same_life).min() < -1)
        own = own * same_life if by_learner else own
        ahead, behind = int((own > 1).argmax()), int((own < -1).argmax())
        names, settings = (labels[first[pair]], labels[second[pair]]), [run.setting.label for run in runs]
        wins, losses = (settings[ahead], gaps[ahead].at(pair)), (settings[behind], gaps[behind].at(pair))
        found.append(Reversal(*names, *wins, *losses, by_learner))
    return sorted(found, key=lambda reversal: not reversal.by_learner)
